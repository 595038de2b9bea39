"""What the Line screen shows beside the line's status: the last part, the counts and the recent rejects."""

from collections import deque
from dataclasses import dataclass

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.domain.status import LineStatus, PartKey
from station.operations.parts.lookup import stored_part_for
from station.operations.production import line
from station.operations.production.counts import CurrentCounts, current_counts, recent_rejects
from station.store.records.stored_parts import StoredPart
from station.vision.defects.drawing import as_jpeg, draw_defects

_SIDE = 800
_REJECTS = 4
_PICTURES = 8


@dataclass(frozen=True)
class DashboardData:
    """`view` is the one in the picture, and None if the part had no shots."""

    part: StoredPart | None = None
    view: str | None = None
    tally: CurrentCounts | None = None
    rejects: tuple[StoredPart, ...] = ()
    problem: str = ""


class LastPartCache:
    """Pairs the line's last frames with their own record, which may reach the store a moment after them."""

    def __init__(self, context: StationContext) -> None:
        self._context = context
        self._shown: PartKey | None = None
        self._view: str | None = None
        self._waiting: line.LastPartImages | None = None
        self._pictures: deque[tuple[str, bytes]] = deque(maxlen=_PICTURES)

    def dashboard(self, status: LineStatus) -> DashboardData:
        try:
            self._follow(status.last_part)
            # Read again each time: the record of a verdict that came too late is corrected.
            part = stored_part_for(self._context, self._shown) if self._shown else None
            tally = current_counts(self._context, recipe=status.recipe.name)
            return DashboardData(part, self._view, tally, tuple(recent_rejects(self._context, _REJECTS)))
        except InputError as error:  # the line's fault and its remedy matter most when the records fail
            return DashboardData(problem=str(error))

    def picture(self, key: str) -> bytes | None:
        return dict(self._pictures.copy()).get(key)

    def _follow(self, newest: PartKey | None) -> None:
        waited, self._waiting = self._waiting, None
        if newest is None or (waited and not self._show(waited)):
            self._shown = None
        elif waited:
            return
        if newest not in (None, self._shown):
            last = line.read_last_part(self._context, _SIDE)
            if last is None:
                self._shown = None
            elif not self._show(last):
                self._waiting = last

    def _show(self, last: line.LastPartImages) -> bool:
        if not (part := stored_part_for(self._context, last.key)):
            return False
        candidates = [*(defect.view for defect in part.result.defects), *last.frames]
        view = next((view for view in candidates if view in last.frames), None)
        if view is not None:
            defects = [defect for defect in part.result.defects if defect.view == view]
            # A record holds boxes, and no outlines.
            picture = draw_defects(
                last.frames[view], defects, _SIDE, scale=last.scales[view], outlines=[[]] * len(defects)
            )
            self._pictures.append((part.key, as_jpeg(picture)))
        self._shown, self._view = last.key, view
        return True
