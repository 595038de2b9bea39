"""Exporting the images of wrong verdicts as Labelme files, with only the labels that a person has given."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from station.config import StationContext
from station.datasets import class_name
from station.domain import Actor, Array, Defect, Fault, OperationError, Outline, Verdict
from station.operations.parts.lookup import PartDetails
from station.operations.parts.marking import loaded_recipe_of, task_of
from station.operations.parts.zip_stream import stream_zip
from station.recipe import LoadedRecipe
from station.store.audit import VerdictMark, all_marks, marked_recipes, write_audit_entry
from station.store.images import with_stored_images
from station.store.records import StoredPart, first_pass_key, parts_by_key
from station.system import PARTS_FILE, csv_lines, display_time, encode_image, require_empty
from station.vision import GOOD
from station.vision.calibration import ShadingCorrection
from station.vision.tasks import Task

Shape = dict[str, Any]
EXPORT_COLUMNS = ("file", "label", "part", "source", "view", "time")
_LABELME_VERSION = "5.5.0"
_LEFT_OUT_FILE = "left-out.md"
_LEFT_OUT = """Marked parts that are exported: {0:,}. Left out, as they have no image: {1:,}.

已导出 {0:,} 件误判。另有 {1:,} 件没有图像而未导出。
"""


@dataclass(frozen=True)
class LabelledView:
    """One view of one marked part. A bad one without `shapes` has its class as a flag, so it is never read as good."""

    details: PartDetails
    view: str
    label: str
    shapes: list[Shape] = field(default_factory=list)

    def picture_and_shapes(self, context: StationContext) -> tuple[Array, list[Shape]]:
        """The other parts in the frame are removed, because the label says nothing about them.

        Teaching needs a whole frame. The part is cut out only if its recipe cannot separate it from the others.
        """
        frame, position = self.details.frame(self.view), self.details.part.position
        if position is None:
            return frame, self.shapes
        if loaded_recipe := loaded_recipe_of(context, self.details.part):
            view = loaded_recipe.view(self.view)
            with suppress(Fault):
                shading = ShadingCorrection.of(loaded_recipe.calibration_of(view), view)
                return view.with_only_position(frame, position.name, shading), self.shapes
        x, y, width, height = position.boxes[self.view]
        left, top = max(0, x), max(0, y)
        moved = [{**each, "points": [[px - left, py - top] for px, py in each["points"]]} for each in self.shapes]
        return frame[top : y + height, left : x + width], moved

    def files(self, context: StationContext) -> Iterator[tuple[str, bytes]]:
        """The label comes first, so that an interrupted export leaves no image that would be read as good."""
        frame, shapes = self.picture_and_shapes(context)
        labelme = {
            "version": _LABELME_VERSION,
            "flags": {self.label: True},
            "shapes": shapes,
            "imagePath": f"{self.stem}.png",
            "imageData": None,
            "imageHeight": frame.shape[0],
            "imageWidth": frame.shape[1],
        }
        yield f"{self.stem}.json", json.dumps(labelme).encode()
        yield f"{self.stem}.png", encode_image(frame, ".png")

    @property
    def stem(self) -> str:
        part = self.details.part
        return f"{part.time.astimezone():%Y%m%d-%H%M%S}-r{part.id}-v{self.details.views.index(self.view) + 1}"


@dataclass(frozen=True)
class MarkedPartsExport:
    """The images to export. `without_image` counts the marked parts whose images are not stored."""

    recipe: str
    images: list[LabelledView]
    without_image: int

    def as_json(self) -> dict[str, object]:
        bad = [image for image in self.images if image.label != GOOD]
        return {
            "recipe": self.recipe,
            "images": len(self.images),
            "good": len(self.images) - len(bad),
            "defective": len(bad),
            "to_outline": sum(not image.shapes for image in bad),
            "compressed": sum(not image.details.stored_images.files for image in self.images),
            "without_image": self.without_image,
        }


def exportable_counts(context: StationContext) -> dict[str, tuple[int, int]]:
    """For each recipe, the number of marked parts that have an image, and of those that have none."""
    kept = {
        recipe: (len(with_image(context, all_marks(context, recipe))), count)
        for recipe, count in marked_recipes(context).items()
    }
    return {recipe: (ready, count - ready) for recipe, (ready, count) in kept.items()}


def export_marked_to_folder(
    context: StationContext, actor: Actor, folder: Path, recipe: str | None = None, view: str | None = None
) -> MarkedPartsExport:
    """The folder must be new or empty, so that labels that somebody has corrected are not overwritten."""
    require_empty(folder)
    export = _gather(context, recipe, view)
    folder.mkdir(parents=True, exist_ok=True)
    write_audit_entry(
        context, actor, "images_exported", export.recipe, None, {**export.as_json(), "to": folder.resolve()}
    )
    for name, data in _files(context, export):
        (folder / name).write_bytes(data)
    return export


def export_marked_as_zip(
    context: StationContext, actor: Actor, recipe: str | None = None, view: str | None = None
) -> Iterator[bytes]:
    """Raises any refusal at once. The ZIP file is then made with one image in memory at a time."""
    export = _gather(context, recipe, view)
    write_audit_entry(context, actor, "images_exported", export.recipe, None, export.as_json())
    return stream_zip(_files(context, export))


def _gather(context: StationContext, recipe: str | None, only_view: str | None) -> MarkedPartsExport:
    recipes = list(marked_recipes(context))
    if recipe is None and len(recipes) > 1:
        raise OperationError(
            "which_recipe", f"An export holds one recipe's parts. Name the recipe: {', '.join(recipes)}"
        )
    recipe = recipe or next(iter(recipes), "")
    marks = all_marks(context, recipe)
    if not marks:
        raise OperationError(
            "nothing_to_export", "No verdict is marked as wrong" + (f" for {recipe!r}" if recipe else "")
        )
    kept = with_image(context, marks)
    images = [
        image for details in kept for image in labelled_views(context, details) if only_view in (None, image.view)
    ]
    if not images:
        of_view = f" of view {only_view!r}" if only_view else ""
        raise OperationError(
            "nothing_to_export", f"None of the {len(marks):,} marked parts has a labelled image{of_view}"
        )
    return MarkedPartsExport(recipe, images, len(marks) - len(kept))


def with_image(context: StationContext, marks: dict[str, VerdictMark]) -> list[PartDetails]:
    """A bad part needs the image of the view that shows its defect."""
    marked = with_stored_images(context, parts_by_key(context, list(marks)))
    found = ((part, stored, marks[part.key]) for part, stored in marked)
    return [
        PartDetails(part, stored, mark)
        for part, stored, mark in found
        if mark.view in stored.images or (stored.images and mark.verdict == Verdict.ACCEPT)
    ]


def labelled_views(context: StationContext, details: PartDetails) -> list[LabelledView]:
    """A bad part's other views are left out, because nobody has said whether they show the defect."""
    assert details.mark is not None
    mark = details.mark
    if mark.verdict == Verdict.ACCEPT:
        return [LabelledView(details, view, GOOD) for view in details.stored_images.images if view in details.views]
    loaded_recipe = loaded_recipe_of(context, details.part) if mark.outlined else None
    return [LabelledView(details, mark.view, mark.kind, _shapes(details, mark, loaded_recipe) if loaded_recipe else [])]


def _shapes(details: PartDetails, mark: VerdictMark, loaded_recipe: LoadedRecipe) -> list[Shape]:
    """If the station found the wrong class, its outlines get the class that the person gave."""
    found = list(zip(details.defects_in(mark.view), details.outlines_in(mark.view), strict=False))
    had_the_class = any(class_name(defect.kind) == mark.kind for defect, _ in found)
    return [
        {"label": defect.kind if had_the_class else mark.kind, "group_id": None, "flags": {}, **shape}
        for number, (defect, outline) in enumerate(found, 1)
        for shape in _pieces(defect, outline, task_of(loaded_recipe, defect), number)
    ]


def _pieces(defect: Defect, outline: Outline, task: Task, number: int) -> list[Shape]:
    """The shapes from which training would choose the same task again. A heat map is not a label."""
    x, y, width, height = defect.box
    if task.label_shape == "box":
        return [{"shape_type": "rectangle", "points": [[x, y], [x + width, y + height]]}]
    if task.label_shape is None:
        return []
    group = number if task.separates_defects else None
    return [{"shape_type": "polygon", "points": _polygon(piece), "group_id": group} for piece in outline]


def _polygon(piece: list[list[int]]) -> list[list[int]]:
    """A polygon ends at its furthest corner, so that corner is put after the last pixel. It needs three corners."""
    right, bottom = map(max, zip(*piece, strict=True))
    corners = [[x + (x == right), y + (y == bottom)] for x, y in piece]
    left, top = map(min, zip(*piece, strict=True))
    if left == right or top == bottom:
        return [[left, top], [left, bottom + 1], [right + 1, bottom + 1], [right + 1, top]]
    return corners if len(corners) >= 3 else [*corners, corners[-1]]


def _files(context: StationContext, export: MarkedPartsExport) -> Iterator[tuple[str, bytes]]:
    rows = [EXPORT_COLUMNS, *(export_row(context, image) for image in export.images)]
    yield PARTS_FILE, "".join(csv_lines(rows)).encode()
    if export.without_image:
        exported = len({image.details.part.key for image in export.images})
        yield _LEFT_OUT_FILE, _LEFT_OUT.format(exported, export.without_image).encode()
    for image in export.images:
        yield from image.files(context)


def export_row(context: StationContext, image: LabelledView) -> tuple[str, ...]:
    part = image.details.part
    source = "rendered" if part.simulated else ""
    return (
        f"{image.stem}.png",
        image.label,
        _physical_part_name(context, part),
        source,
        image.view,
        display_time(part.time),
    )


def _physical_part_name(context: StationContext, part: StoredPart) -> str:
    """Names the physical part, so that its two passes stay in one fold. A PLC's part IDs repeat, so they cannot."""
    if not part.serial:
        return f"record {first_pass_key(context, part)}"
    # All parts in a frame have the PLC's serial.
    return f"serial {part.serial}" + (f" {part.position.name}" if part.position and not part.result.serial else "")
