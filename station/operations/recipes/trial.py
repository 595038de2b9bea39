"""Tries a version of a recipe on one stored image, for the recipe editor."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from station.config import InferenceConfig, StationContext
from station.domain import Array, Fault, InspectionResult, OperationError, Position, image_size
from station.inspection import OfflineRecipe, PartImages, reinspect
from station.operations.production import capture
from station.operations.production.capture import SortedFrame
from station.recipe import LoadedRecipe, Region, View
from station.store.images import parts_with_images, stored_images_of, view_tag
from station.store.records import StoredPart, StoredPosition, part_by_id
from station.vision.geometry import RegionImage, Shape, transform_points
from station.vision.positions import WHOLE_FRAME

_OFFERED = 30
# A trial must take neither the line's cores nor its GPU.
_ASIDE = InferenceConfig(device="cpu", threads=1)


@dataclass(frozen=True)
class TrialImage:
    """An image that a recipe can be tried on: of a recorded `part`, or a `frame` of a capture. `key` identifies it."""

    key: str
    view: str
    part: StoredPart | None = None
    capture: str = ""
    frame: SortedFrame | None = None


@dataclass(frozen=True)
class ShapeOverlay:
    """A shape to draw over the image. `key` is its place in the region, and `to_frame` maps it to the frame."""

    key: str
    kind: str
    shape: Shape
    to_frame: Array

    @property
    def outline(self) -> Array:
        return transform_points(self.shape.outline, self.to_frame)


@dataclass(frozen=True)
class RecipeTrial:
    """The outcome of a trial. `sizes` has the size before the first step, and after each step that succeeded."""

    result: InspectionResult
    figures: tuple[ShapeOverlay, ...]
    sizes: tuple[tuple[int, int], ...]
    frame_size: tuple[int, int]


def trial_images(context: StationContext, recipe: str, views: list[str]) -> list[TrialImage]:
    """The recipe's marked and newest parts, and the newest of each capture's piles."""
    found = [
        TrialImage(f"part/{kept.part.id}/{view}", view, kept.part)
        for kept in islice(parts_with_images(context, recipe), _OFFERED)
        for view in views
        if view in kept.files
    ]
    tags = {view_tag(view): view for view in views}
    for name in capture.capture_names(context):
        captured = capture.open_capture(context, name)
        found += [
            TrialImage(f"capture/{name}/{frame.file}", tags.get(frame.view, views[0]), capture=name, frame=frame)
            for pile in ("bad", "good", "unsorted")
            for frame in captured.pile(pile, _OFFERED)
        ]
    return found


def trial_image_file(context: StationContext, key: str) -> Path:
    return trial_source(context, key)[0]


def trial_source(context: StationContext, key: str) -> tuple[Path, StoredPart | None]:
    """The file of the image with this key, and the record that it belongs to."""
    match key.split("/", 2):
        case ["capture", name, file]:
            return capture.captured_frame_file(context, name, file), None
        case ["part", record, view] if record.isdecimal() and len(record) < 19:
            part = part_by_id(context, int(record))
            if part and (path := stored_images_of(context, part.key).images.get(view)):
                return path, part
    raise OperationError("no_image", f"The image {key[:200]!r} is not stored. Choose another image.")


def try_recipe(
    loaded_recipe: LoadedRecipe, view: str, region: Region, file: Path, part: StoredPart | None = None
) -> RecipeTrial:
    """The verdict is that of the whole view, and the shapes are those of one region.

    Among several parts in a frame, both are those of the recorded `part`, or else of the part with the worst verdict.
    """
    images = PartImages({view: file}, plc_serial=part.plc_serial if part else None)
    (tried,) = reinspect([images], OfflineRecipe(loaded_recipe.only_view(view), _ASIDE))
    if not tried.images:
        raise OperationError("no_image", f"{file}: {tried.result.detail}")
    shown = _shown_position(tried.result, part.position if part else None)
    region_images = _region_images(tried.images[view], loaded_recipe.view(view), region, shown.name if shown else "")
    figures = []
    for at, (step, region_image) in enumerate(zip(region.steps, region_images, strict=False)):
        if step.shape:
            kind = "crop" if step.effect.cuts_out else "ignored"
            figures.append(ShapeOverlay(f"steps.{at}", kind, step.shape, region_image.to_frame))
    if len(region_images) > len(region.steps):
        last = region_images[-1]
        figures.insert(0, ShapeOverlay("", "region", Shape(rectangle=(0, 0, *last.size)), last.to_frame))
        figures += [
            ShapeOverlay(f"zones.{at}", "zone", zone, last.to_frame) for at, zone in enumerate(region.zones.values())
        ]
    sizes = tuple(region_image.size for region_image in region_images)
    return RecipeTrial(shown.result if shown else tried.result, tuple(figures), sizes, image_size(tried.images[view]))


def _shown_position(result: InspectionResult, recorded: StoredPosition | None) -> Position | None:
    own = result.result_at(recorded.name, recorded.box) if recorded else None
    return max(
        result.positions, key=lambda each: (each.result is own, not each.is_empty, each.result.severity), default=None
    )


def _region_images(frame: Array, view: View, region: Region, position: str) -> list[RegionImage]:
    """The image that the first step is given, and the image after each step up to one that fails.

    The inspection result says why it failed.
    """
    region_images, added = [RegionImage(frame)], 0
    with suppress(Fault):
        found = next((each for each in view.find_positions(frame) if each.name == position), WHOLE_FRAME)
        steps = found.steps_for(region.steps)
        added = len(steps) - len(region.steps)
        for step in steps:
            # Without the symmetry, a crop that the part's outline does not allow can still be shown and moved.
            region_images.append(replace(step.apply(region_images[-1]), symmetry=None))
    return region_images[added:] or region_images
