"""Reading a folder of images that are labelled with masks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from station.core.arrays import Array
from station.core.errors import Fault, InputError
from station.core.images import find_images, read_frame, read_parts_file

GOOD = "good"
_GOOD_NAMES = {GOOD, "ok", "free"}
_MASK_ENDINGS = ("_mask.png", "_label.png", ".png")


@dataclass(frozen=True)
class Sample:
    """`part` names the physical part, and is None where the folder does not say."""

    image: Path
    mask: Path | None
    label: str
    part: str | None = None
    fold: str | None = None
    rendered: bool = False

    def read(self) -> tuple[Array, Array]:
        """The frame, and where it is defective."""
        frame = _read(self.image)
        if self.mask is None:
            return frame, np.zeros(frame.shape, bool)
        mask = _read(self.mask)
        if mask.shape != frame.shape:
            sizes = "{1}x{0} px, but its image is {3}x{2}".format(*mask.shape, *frame.shape)
            raise InputError(f"{self.mask}: the mask is {sizes}")
        defective = mask > mask.max() // 2
        if self.label == GOOD and defective.any():
            raise InputError(f"{self.mask}: the mask marks a defect, but the image is labelled good")
        return frame, defective


def read_samples(folder: Path) -> list[Sample]:
    """Labels come from `parts.csv`, or else from the name of the first folder below this one."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    rows = read_parts_file(folder)
    if rows is None:
        images = find_images([str(folder)])
        masks = {_mask_of(image) for image in images}
        rows = {image: {} for image in images if image not in masks}
    samples = [_sample(folder, image, row) for image, row in rows.items()]
    if problems := [
        f"{sample.image}: labelled {sample.label}, but has no mask (NAME.png or NAME_mask.png beside it)"
        for sample in samples
        if sample.label != GOOD and sample.mask is None
    ]:
        raise InputError(*problems)
    return samples


def _sample(folder: Path, image: Path, row: dict[str, str]) -> Sample:
    if not row.get("label") and image.parent == folder:
        raise InputError(f"{image}: has no label; move it to a folder named for its class, or list it in parts.csv")
    label = "_".join((row.get("label") or image.relative_to(folder).parts[0]).lower().split())
    label = GOOD if label in _GOOD_NAMES else label
    return Sample(
        image, _mask_of(image), label, row.get("part") or None, row.get("fold") or None, row.get("source") == "rendered"
    )


def _mask_of(image: Path) -> Path | None:
    candidates = (image.with_name(image.stem + ending) for ending in _MASK_ENDINGS)
    return next((path for path in candidates if path != image and path.is_file()), None)


def _read(path: Path) -> Array:
    try:
        return read_frame(path)
    except Fault as fault:
        raise InputError(f"{path}: {fault.detail}") from fault
