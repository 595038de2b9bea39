"""Labelled images, cut by the recipe's own steps into what a network trains on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from station.datasets import Sample
from station.datasets.scores import part_key
from station.domain import GREY_8_BIT, Fault, InputError, PixelLayout, Reason, image_size
from station.recipe import Region, View
from station.training.data.example import TrainingExample, mark_from_mask, mean_level, training_pixels, transform_marks
from station.vision import ModelInput
from station.vision.calibration import ShadingCorrection, require_calibrated_size
from station.vision.checks import CheckedPicture, SeenPicture
from station.vision.decoding import resize_for_model
from station.vision.steps import cut_region
from station.vision.tasks import Task

_MAX_NAMES, _MAX_NOT_FOUND_NAMES = 3, 20
_NOT_FOUND = (Reason.NO_PART, Reason.PART_CUT_OFF, Reason.EXTRA_PART)


@dataclass
class TrainingSet:
    """The examples to train on. An image that cannot be used has no example, and `notes` says why."""

    examples: dict[Sample, TrainingExample] = field(default_factory=dict)
    pictures: list[SeenPicture] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def resize(self, spec: ModelInput, scratch: Path) -> None:
        if spec.size or spec.scale != 1:
            self.examples = _on_disk(((s, _resized(example, spec)) for s, example in self.examples.items()), scratch)


def build_training_set(
    samples: Sequence[Sample],
    region: Region,
    task: Task,
    scratch: Path,
    on_image: Callable[[], None],
    shading: ShadingCorrection | None = None,
    view: View | None = None,
    layout: PixelLayout = GREY_8_BIT,
) -> TrainingSet:
    """Cut the region out of each image as the line would. The pixels are kept in a file under `scratch`.

    `layout` is that of the model, which may use less colour or depth than its `view` has.
    """
    training_set = TrainingSet()
    faults: list[str] = []
    not_found: list[str] = []
    unmarked: list[str] = []

    def usable() -> Iterator[tuple[Sample, TrainingExample]]:
        for sample in samples:
            on_image()
            try:
                example, seen = _cut(sample, region, task, shading, view, layout)
            except Fault as fault:
                (not_found if fault.reason in _NOT_FOUND else faults).append(f"{sample.image.name} ({fault.detail})")
                continue
            training_set.pictures += [seen] if seen else []
            training_set.sizes.append(image_size(example.image))
            if task.label_shape and not sample.good and not example.marks:
                unmarked.append(sample.image.name)
            elif sample.good or not task.good_parts_only:
                yield sample, example

    training_set.examples = _on_disk(usable(), scratch)
    if 2 * len(failed := not_found + faults) > len(samples):
        raise InputError(f"most of the images fail the recipe's steps or image checks: {_first_names(failed)}")
    if not_found:
        training_set.notes.append(
            f"The locator did not find one whole part in {len(not_found):,} of {len(samples):,} images. They are left "
            f"out of the training, and the line would reject them: {_first_names(not_found, _MAX_NOT_FOUND_NAMES)}."
        )
    if faults:
        training_set.notes.append(f"Left out, because they fail the steps or image checks: {_first_names(faults)}.")
    if unmarked:
        training_set.notes.append(
            f"Left out, because no label marks their defect in the region: {_first_names(unmarked)}."
        )
    return training_set


def _on_disk(examples: Iterable[tuple[Sample, TrainingExample]], scratch: Path) -> dict[Sample, TrainingExample]:
    """Move the pixels to a file under `scratch`, because those of a large set would not fit into memory."""
    places = []
    with TemporaryFile(dir=scratch) as file:
        for sample, example in examples:
            image = example.image
            file.write(bytes(-file.tell() % image.itemsize))
            places.append((sample, replace(example, image=np.empty(0)), (image.shape, image.dtype, file.tell())))
            file.write(image.tobytes())
        file.flush()
        pixels = np.asarray(np.memmap(file, np.uint8, "r")) if places else np.empty(0)
    return {
        sample: replace(example, image=np.ndarray(shape, dtype, pixels, start))
        for sample, example, (shape, dtype, start) in places
    }


def _resized(example: TrainingExample, spec: ModelInput) -> TrainingExample:
    resized = resize_for_model(example.image, spec)
    to_model, size = np.linalg.inv(resized.to_region), image_size(resized.image)
    marks, ignored = transform_marks(example.marks, to_model, size), transform_marks(example.ignored, to_model, size)
    # The network takes the mean of its whole input, with a letterbox's bars.
    mean = mean_level(resized.image) if spec.fit == "letterbox" else example.mean
    return replace(example, image=resized.image, mean=mean, marks=marks, ignored=ignored)


def _cut(
    sample: Sample,
    region: Region,
    task: Task,
    shading: ShadingCorrection | None,
    view: View | None,
    layout: PixelLayout,
) -> tuple[TrainingExample, SeenPicture | None]:
    """The example, and what the image checks measured if the region has no limits for them yet."""
    frame = view.pixels_of(sample.read(view.layout)) if view else sample.read()
    if shading:
        require_calibrated_size(shading.calibration, frame)
    region_image, as_shot = cut_region(frame, region.steps, shading)
    picture, seen = CheckedPicture.of(frame, region_image, as_shot), None
    if "gates" in region.model_fields_set:
        picture.require(region.gates, has_model=True)
    else:
        seen = SeenPicture.of(picture)
    image = training_pixels(layout.reduce(task.input_image(region_image)))
    marks = transform_marks(sample.marks, np.linalg.inv(region_image.to_frame), region_image.size)
    ignored = region_image.excluded_mask(region_image.size) > 0
    if area := mark_from_mask("", ignored):
        marks = tuple(mark for mark in marks if not ignored[mark.window][... if mark.mask is None else mark.mask].all())
    example = TrainingExample(
        image, max(1, mean_level(image)), sample.label, part_key(sample), marks, (area,) if area else ()
    )
    return example, seen


def _first_names(images: Sequence[str], most: int = _MAX_NAMES) -> str:
    more = f" and {len(images) - most:,} more" if len(images) > most else ""
    return ", ".join(images[:most]) + more
