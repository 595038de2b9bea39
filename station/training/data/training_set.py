"""Labelled images, cut by the recipe's own steps into what a network trains on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from station.datasets import Sample, words_of
from station.datasets.scores import part_key
from station.domain import GREY_8_BIT, Array, Fault, InputError, PixelLayout, Reason, image_size
from station.recipe import Region, View
from station.training.data.example import TrainingExample, mark_from_mask, mean_level, training_pixels, transform_marks
from station.vision import GOOD, ModelInput
from station.vision.calibration import ShadingCorrection, require_calibrated_size
from station.vision.checks import CheckedPicture, SeenPicture
from station.vision.decoding import resize_for_model
from station.vision.steps import cut_region
from station.vision.tasks import Task

_MAX_NAMES, _MAX_NOT_FOUND_NAMES = 3, 20
_NOT_FOUND = (Reason.NO_PART, Reason.PART_CUT_OFF, Reason.EXTRA_PART)


@dataclass
class TrainingSet:
    """The examples to train on. An image that cannot be used has no example, and `notes` says why.

    A frame with several parts has an example for each of them. Each has a copy of the sample, with its own label.
    """

    examples: dict[Sample, TrainingExample] = field(default_factory=dict)
    pictures: list[SeenPicture] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def with_positions(self, samples: Sequence[Sample]) -> frozenset[Sample]:
        """These samples, and the copies that stand for the parts in their frames."""
        images = {sample.image for sample in samples}
        return frozenset((*samples, *(sample for sample in self.examples if sample.image in images)))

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
    *,
    with_sorted: bool = False,
) -> TrainingSet:
    """Cut the region out of each image as the line would. The pixels are kept in a file under `scratch`.

    `layout` is that of the model, which may use less colour or depth than its `view` has. `with_sorted` keeps the
    defective images that have no outline or box, also for a task that learns from outlines or boxes.
    """
    training_set = TrainingSet()
    faults: list[str] = []
    not_found: list[str] = []
    unmarked: list[str] = []
    unplaced: list[str] = []

    def usable() -> Iterator[tuple[Sample, TrainingExample]]:
        for sample in samples:
            on_image()
            try:
                cuts = _cut_parts(sample, region, task, shading, view, layout)
            except Fault as fault:
                (not_found if fault.reason in _NOT_FOUND else faults).append(f"{sample.image.name} ({fault.detail})")
                continue
            if not sample.good and all(own.good for own in cuts):
                unplaced.append(sample.image.name)
                continue
            for own, (example, seen) in cuts.items():
                training_set.pictures += [seen] if seen else []
                training_set.sizes.append(image_size(example.image))
                if task.label_shape and not own.good and not example.marks and (own.marks or not with_sorted):
                    unmarked.append(sample.image.name)
                elif own.good or not task.good_parts_only:
                    yield own, example

    training_set.examples = _on_disk(usable(), scratch)
    if 2 * len(failed := not_found + faults) > len(samples):
        raise InputError(f"most of the images fail the recipe's steps or image checks: {_first_names(failed)}")
    if not_found:
        training_set.notes.append(
            f"The locator did not find one whole part in {len(not_found):,} of {len(samples):,} images. They are left "
            f"out of the training, and the line would reject them: {_first_names(not_found, _MAX_NOT_FOUND_NAMES)}."
        )
    left_out = {
        "they fail the steps or image checks": faults,
        "no label marks their defect in the region": unmarked,
        "no label marks which part in the frame is defective": [] if task.good_parts_only else unplaced,
    }
    training_set.notes += [
        f"Left out, because {why}: {_first_names(names)}." for why, names in left_out.items() if names
    ]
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


def _cut_parts(
    sample: Sample,
    region: Region,
    task: Task,
    shading: ShadingCorrection | None,
    view: View | None,
    layout: PixelLayout,
) -> dict[Sample, tuple[TrainingExample, SeenPicture | None]]:
    frame = view.pixels_of(sample.read(view.layout)) if view else sample.read()
    if shading:
        require_calibrated_size(shading.calibration, frame)
    parts = _parts_in(frame, sample, region, view, shading)
    return {part: _cut(frame, part, own, task, shading, layout) for part, own in parts.items()}


def _parts_in(
    frame: Array, sample: Sample, region: Region, view: View | None, shading: ShadingCorrection | None
) -> dict[Sample, Region]:
    """Each part of the frame whose label is known, with the region that cuts it out.

    Beside a part with a marked defect, the other parts count as good.
    """
    if view is None or not (view.nests or view.loose_parts):
        return {sample: region}
    regions = view.regions_in(frame, region, shading)
    if not regions:
        raise Fault(Reason.NO_PART, "no position holds a whole part")
    if not sample.marks:
        is_known = sample.good or (len(regions) == 1 and "empty" not in words_of(sample.label))
        return {replace(sample): own for own in regions.values() if is_known}
    parts = {}
    for position, own in regions.items():
        marks = tuple(mark for mark in sample.marks if position.depth_of(mark.centre) >= -min(mark.box[2:]) / 2)
        label = max(marks, key=lambda mark: mark.area).kind if marks else GOOD
        parts[replace(sample, label=label, marks=marks)] = own
    return parts


def _cut(
    frame: Array, sample: Sample, region: Region, task: Task, shading: ShadingCorrection | None, layout: PixelLayout
) -> tuple[TrainingExample, SeenPicture | None]:
    """The example, and what the image checks measured if the region has no limits for them yet."""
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
