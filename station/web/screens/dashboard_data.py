"""Collects what the Line screen shows beside the line's status: the last part, the counts and the rejects."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from station.config import StationContext, fingerprint
from station.domain import InputError, LineStatus, PartKey
from station.operations.parts import draw_positions, stored_parts_for
from station.operations.production import CurrentCounts, LastPartImages, current_counts, read_last_part, recent_rejects
from station.store.records import StoredPart, worst_part
from station.vision.defects import as_jpeg, draw_defects

_SIDE = 800
_REJECTS = 4
_PICTURES = 8


@dataclass(frozen=True)
class DashboardData:
    """The data of the Line screen. `view` is the view in the picture, or None if no picture was taken.

    `parts` are the records of the last trigger, one for each position. `picture` is the key of their picture.
    """

    parts: tuple[StoredPart, ...] = ()
    view: str | None = None
    picture: str = ""
    counts: CurrentCounts | None = None
    rejects: tuple[StoredPart, ...] = ()
    problem: str = ""

    @property
    def part(self) -> StoredPart | None:
        """The part that decided the trigger's verdict."""
        return worst_part(self.parts) if self.parts else None


class LastPartCache:
    """Pairs the last part's frames with its record, which may be stored a moment later, and keeps its picture."""

    def __init__(self, context: StationContext) -> None:
        self._context = context
        self._shown: LastPartImages | None = None
        self._pending: LastPartImages | None = None
        self._pictures: deque[tuple[str, bytes]] = deque(maxlen=_PICTURES)

    def dashboard(self, status: LineStatus) -> DashboardData:
        try:
            self._update(status.last_part)
            # The records are read each time, because they are corrected if the verdict came too late.
            parts = stored_parts_for(self._context, self._shown.key) if self._shown else []
            view, picture = self._draw(self._shown, parts) if self._shown and parts else (None, "")
            counts = current_counts(self._context, recipe=status.recipe.name)
            return DashboardData(tuple(parts), view, picture, counts, tuple(recent_rejects(self._context, _REJECTS)))
        except InputError as error:  # the screen must still show the line's fault when the records fail
            return DashboardData(problem=str(error))

    def picture(self, key: str) -> bytes | None:
        return dict(self._pictures.copy()).get(key)

    def _update(self, newest: PartKey | None) -> None:
        """Move on to the newest part that has a record. Frames without a record wait for one more call."""
        pending, self._pending = self._pending, None
        if newest is None or (pending and not self._show(pending)):
            self._shown = None
        elif pending:
            return
        if newest not in (None, self._shown and self._shown.key):
            last = read_last_part(self._context, _SIDE)
            if last is None:
                self._shown = None
            elif not self._show(last):
                self._pending = last

    def _show(self, last: LastPartImages) -> bool:
        if has_record := bool(stored_parts_for(self._context, last.key)):
            self._shown = last
        return has_record

    def _draw(self, last: LastPartImages, parts: Sequence[StoredPart]) -> tuple[str | None, str]:
        """The view to show, and the key of its picture. The picture has verdicts, so it changes with the records."""
        worst = worst_part(parts)
        decision, boxes = worst.result.decision, worst.position.boxes if worst.position else {}
        candidates = [*(each.view for each in (decision, *worst.result.defects) if each), *boxes, *last.frames]
        view = next((view for view in candidates if view in last.frames), None)
        key = fingerprint(repr(parts))
        if view is not None and self.picture(key) is None:
            frame, scale = last.frames[view], last.scales[view]
            defects = [defect for part in parts for defect in part.result.defects if defect.view == view]
            outlines: list[list[Any]] = [[]] * len(defects)  # a record holds only boxes
            picture = draw_defects(frame, defects, _SIDE, scale=scale, outlines=outlines)
            draw_positions(picture, parts, view, scale * picture.shape[1] / frame.shape[1])
            self._pictures.append((key, as_jpeg(picture)))
        return view, key
