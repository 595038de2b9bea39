"""Searching for inspected parts, and reading everything that is stored about one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from station.config import StationContext
from station.domain import Array, Defect, OperationError, Outline, PartKey, ReachedLimit, Reason
from station.operations.parts.position_boxes import draw_positions
from station.recipe import LoadedRecipe
from station.store.audit import VerdictMark, all_marks, marks_of
from station.store.images import StoredImages, read_stored_image, stored_images_of
from station.store.records import (
    PartSearch,
    StoredPart,
    deleted_records_hint,
    find_parts,
    part_by_id,
    part_by_number,
    parts_by_key,
    parts_in_frame,
)
from station.vision.defects import draw_defects

_PAGE = 500


def stored_parts_for(context: StationContext, key: PartKey) -> list[StoredPart]:
    """The records of a trigger that the line has reported, one for each position. Empty until they are written."""
    first = part_by_number(context, key.session, key.number)
    return parts_in_frame(context, first) if first else []


@dataclass(frozen=True)
class SearchPage:
    """One page of parts with their marks. If more parts match, `last` is the `after` for the next page."""

    parts: list[tuple[StoredPart, VerdictMark | None]]
    last: int | None


def search_parts(
    context: StationContext, wanted: PartSearch, count: int, after: int | None = None, *, only_marked: bool = False
) -> SearchPage:
    """One page of the parts that match, newest first."""
    previous = None if after is None else stored_part_by_id(context, after)
    found = _find_marked(context, wanted, previous) if only_marked else find_parts(context, wanted, count + 1, previous)
    marks = marks_of(context, page := found[:count])
    return SearchPage([(part, marks.get(part.key)) for part in page], page[-1].id if len(found) > count else None)


@dataclass
class PagedSearch:
    """Gives up to `limit` parts of a search, one page in memory at a time. Then `last` is set if older ones match."""

    context: StationContext
    wanted: PartSearch
    limit: int
    after: int | None = None
    only_marked: bool = False
    last: int | None = None

    def __iter__(self) -> Iterator[StoredPart]:
        self.last = self.after
        for done in range(0, self.limit, _PAGE):
            count = min(_PAGE, self.limit - done)
            found = search_parts(self.context, self.wanted, count, self.last, only_marked=self.only_marked)
            yield from (part for part, _ in found.parts)
            self.last = found.last
            if self.last is None:
                return


def _find_marked(context: StationContext, wanted: PartSearch, previous: StoredPart | None) -> list[StoredPart]:
    marked = parts_by_key(context, list(all_marks(context)))
    found = [part for part in marked if wanted.matches(part) and not (previous and part.id >= previous.id)]
    return sorted(found, key=lambda part: -part.id)


def stored_part_by_id(context: StationContext, record: int) -> StoredPart:
    if part := part_by_id(context, record):
        return part
    raise OperationError("no_such_part", f"There is no record {record}{deleted_records_hint(context)}")


def records_of_part(context: StationContext, text: str, count: int = 20) -> list[StoredPart]:
    """The newest records of a part ID or serial. A reworked part passes again, and a PLC may repeat its IDs.

    Of the parts in the newest frame, only one is given. Its details name the others.
    """
    if text.strip() and (found := find_parts(context, PartSearch(text.strip()), count)):
        return [found[0], *(part for part in found if part.frame_key != found[0].frame_key)]
    raise OperationError(
        "no_such_part", f"No record has the part ID or serial {text[:100]!r}{deleted_records_hint(context)}"
    )


def deadline_reading(part: StoredPart, loaded_recipe: LoadedRecipe | None) -> ReachedLimit | None:
    """The time taken and its limit, for a part whose inspection ended after its deadline."""
    if (
        part.sent_reason == Reason.DEADLINE
        and loaded_recipe
        and part.timings.get("total", 0) > loaded_recipe.recipe.deadline_ms
    ):
        return ReachedLimit("deadline_ms", part.timings["total"], loaded_recipe.recipe.deadline_ms)
    return None


def marked_part_as_json(part: StoredPart, mark: VerdictMark | None) -> dict[str, object]:
    return {**part.as_json(), "should_be": mark.as_json() if mark else None}


@dataclass(frozen=True)
class PartDetails:
    """Everything that is stored about one part: its record, its images and its mark.

    If its frame shows several parts, `positions` has the records of all of them.
    """

    part: StoredPart
    stored_images: StoredImages
    mark: VerdictMark | None
    positions: Sequence[StoredPart] = ()

    @property
    def views(self) -> list[str]:
        """The views that have a defect, or an image of the part. A view may show only some nests of a tray."""
        position = self.part.position
        shown = (view for view in self.stored_images.images if not position or view in position.boxes)
        return list(dict.fromkeys([*shown, *(defect.view for defect in self.part.result.defects)]))

    @property
    def worst_view(self) -> str:
        """The view that decided the verdict, or else the first with a defect or an image."""
        defects, decision = self.part.result.defects, self.part.result.decision
        if decision and decision.view in self.views:
            return decision.view
        return defects[0].view if defects else next(iter(self.views), "")

    def as_json(self) -> dict[str, object]:
        return {
            **marked_part_as_json(self.part, self.mark),
            "evidence": self.stored_images.frame_state,
            "compressed": bool(self.stored_images.compressed),
        }

    def defects_in(self, view: str) -> list[Defect]:
        return [defect for defect in self.part.result.defects if defect.view == view]

    def outlines_in(self, view: str) -> list[Outline]:
        """The outlines of this view's defects. There are none if the frames were stored before the result came."""
        outlines = self.stored_images.outlines
        if outlines and self.part.position:
            outlines = [outlines[index] for index in self.part.position.outlines if index < len(outlines)]
        pairs = zip(self.part.result.defects, outlines, strict=False)
        return [outline for defect, outline in pairs if defect.view == view]

    def frame(self, view: str) -> Array:
        """The view's lossless frame, or else its compressed image."""
        if view not in self.stored_images.images:
            raise OperationError("no_image", f"Record {self.part.id} has no image of view {view!r}")
        return read_stored_image(self.stored_images.images[view])

    def picture(self, view: str, longest_side: int) -> Array:
        frame = self.frame(view)
        picture = draw_defects(frame, self.defects_in(view), longest_side, outlines=self.outlines_in(view))
        draw_positions(picture, self.positions, view, picture.shape[1] / frame.shape[1], chosen=self.part.id)
        return picture


def part_details(context: StationContext, record: int) -> PartDetails:
    part = stored_part_by_id(context, record)
    positions = parts_in_frame(context, part) if part.position else []
    return PartDetails(part, stored_images_of(context, part.key), marks_of(context, [part]).get(part.key), positions)
