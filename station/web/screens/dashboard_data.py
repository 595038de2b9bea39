"""Collects what the Line screen shows beside the line's status: the last part, the counts and the rejects."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from station.config import StationContext
from station.domain import InputError, LineStatus, PartKey
from station.operations.parts import stored_part_for
from station.operations.production import CurrentCounts, LastPartImages, current_counts, read_last_part, recent_rejects
from station.store.records import StoredPart
from station.vision.defects import as_jpeg, draw_defects

_SIDE = 800
_REJECTS = 4
_PICTURES = 8


@dataclass(frozen=True)
class DashboardData:
    """The data of the Line screen. `view` is the view in the picture, or None if no picture was taken."""

    part: StoredPart | None = None
    view: str | None = None
    counts: CurrentCounts | None = None
    rejects: tuple[StoredPart, ...] = ()
    problem: str = ""


class LastPartCache:
    """Pairs the last part's frames with its record, which may be stored a moment later, and keeps its picture."""

    def __init__(self, context: StationContext) -> None:
        self._context = context
        self._shown: PartKey | None = None
        self._view: str | None = None
        self._pending: LastPartImages | None = None
        self._pictures: deque[tuple[str, bytes]] = deque(maxlen=_PICTURES)

    def dashboard(self, status: LineStatus) -> DashboardData:
        try:
            self._update(status.last_part)
            # The record is read each time, because it is corrected if the verdict came too late.
            part = stored_part_for(self._context, self._shown) if self._shown else None
            counts = current_counts(self._context, recipe=status.recipe.name)
            return DashboardData(part, self._view, counts, tuple(recent_rejects(self._context, _REJECTS)))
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
        if newest not in (None, self._shown):
            last = read_last_part(self._context, _SIDE)
            if last is None:
                self._shown = None
            elif not self._show(last):
                self._pending = last

    def _show(self, last: LastPartImages) -> bool:
        if not (part := stored_part_for(self._context, last.key)):
            return False
        candidates = [*(defect.view for defect in part.result.defects), *last.frames]
        view = next((view for view in candidates if view in last.frames), None)
        if view is not None:
            defects = [defect for defect in part.result.defects if defect.view == view]
            outlines: list[list[Any]] = [[]] * len(defects)  # a record holds only boxes
            picture = draw_defects(last.frames[view], defects, _SIDE, scale=last.scales[view], outlines=outlines)
            self._pictures.append((part.key, as_jpeg(picture)))
        self._shown, self._view = last.key, view
        return True
