"""Watching the pictures for a fading lamp, a lens out of focus and a part out of place. No I/O and no clock."""

import json
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from station.config.yaml_file import fingerprint
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.recipe.drift_limits import DRIFT_WARNING_SHARE, MAX_DRIFT_WINDOW, DriftLimit, DriftMetric, trimmed_mean

DRIFT_PARTS_IN_A_ROW = 8
_WINDOWS = (15, 30, 60, 150, MAX_DRIFT_WINDOW)
_WARNING_ENDS_AT = 0.8
"""Of the level that raised it, so that it does not flicker."""
_UNFOUND = (Reason.NO_PART, Reason.PART_CUT_OFF)
_NAMES: dict[DriftMetric, str] = {
    "brightness": "brightness",
    "sharpness": "sharpness",
    "x": "position",
    "y": "position",
}


@dataclass(frozen=True)
class DriftAlarm:
    """`measure` is brightness, sharpness or position."""

    stop: bool
    measure: str
    detail: str


class DriftMonitor:
    """For one release's limits. With none, as for a recipe that has no release, it never says anything."""

    def __init__(self, limits: Sequence[DriftLimit]) -> None:
        self._limits = [limit for limit in limits if (limit.low, limit.high) != (None, None)]
        self._version = fingerprint(*(limit.version for limit in self._limits))
        self.reset()

    def reset(self) -> None:
        """Forget every part so far. If the cause remains, the stop comes back."""
        self._tracks = [_MeasureHistory(limit) for limit in self._limits]
        self._unfound = 0
        self.drift: DriftAlarm | None = None

    def saved(self) -> str:
        """What `take_up` needs after a restart."""
        tracks = [track.saved() for track in self._tracks]
        return json.dumps({"limits": self._version, "unfound": self._unfound, "tracks": tracks}) if tracks else ""

    def restore(self, saved: str) -> None:
        """Go on from the parts before a restart, unless the limits have changed. The next part gives `drift`."""
        state = json.loads(saved or "{}")
        if state.get("limits") == self._version:
            self._unfound = state["unfound"]
            for track, values in zip(self._tracks, state["tracks"], strict=True):
                track.restore(*values)

    def add(self, result: InspectionResult) -> DriftAlarm | None:
        """Take a production part, and return `drift`. A stop lasts until `reset`; a warning ends by itself."""
        if not self._tracks or (self.drift and self.drift.stop):
            return self.drift
        image_metrics = {(look.view, look.region): look for look in result.image_metrics}
        # Defects change a picture too, and a bad batch is no fault of the station's.
        typical = result.verdict == Verdict.ACCEPT or result.reason.is_fault
        for track in self._tracks:
            if look := image_metrics.get((track.limit.view, track.limit.region)):
                track.add(getattr(look, track.limit.measure), typical=typical)
        if result.reason in _UNFOUND:
            self._unfound += 1
        elif image_metrics:
            self._unfound = 0
        found = [track.drift for track in self._tracks if track.drift]
        if self._unfound >= DRIFT_PARTS_IN_A_ROW:
            found.append(
                DriftAlarm(
                    True, "position", f"{DRIFT_PARTS_IN_A_ROW} parts in a row were not found whole: {result.detail}"
                )
            )
        self.drift = max(found, key=lambda drift: drift.stop, default=None)
        return self.drift

    def review(self, result: InspectionResult) -> InspectionResult:
        """The judgement, or a fault in its place if the part would pass on a picture that the release did not cover.

        A level needs many parts, so it comes too late for a sudden change. This test needs only the part itself.
        """
        if result.verdict == Verdict.REJECT:
            return result
        image_metrics = {(look.view, look.region): look for look in result.image_metrics}
        for limit in self._limits:
            if look := image_metrics.get((limit.view, limit.region)):
                value = getattr(look, limit.measure)
                if abs(deviation := value - limit.nominal) > (room := limit.room_for_one(deviation)):
                    detail = _described(limit, value, "for this part", limit.nominal + math.copysign(room, deviation))
                    return InspectionResult(Verdict.REJECT, Reason.DRIFT, detail, image_metrics=result.image_metrics)
        return result

    @property
    def shares(self) -> dict[str, float]:
        """For brightness, sharpness and position: how far it is on the way to a stop, in the furthest region."""
        shares: dict[str, float] = {}
        for track in self._tracks:
            name = _NAMES[track.limit.measure]
            shares[name] = max(shares.get(name, 0), track.share)
        return shares


class _MeasureHistory:
    """A short window shows a large drift soon, and a long one tells a small drift from chance."""

    def __init__(self, limit: DriftLimit) -> None:
        self.limit = limit
        self.share = 0.0
        self.drift: DriftAlarm | None = None
        self._deviations: deque[float] = deque(maxlen=MAX_DRIFT_WINDOW)
        self._beyond: deque[float] = deque(maxlen=DRIFT_PARTS_IN_A_ROW)

    def add(self, value: float, *, typical: bool) -> None:
        deviation = value - self.limit.nominal
        if abs(deviation) <= max(self.limit.room(deviation), self.limit.odd):
            self._beyond.clear()
        else:
            self._beyond.append(deviation)
        if len(self._beyond) == DRIFT_PARTS_IN_A_ROW:
            self.share = 1.0
            self._found(trimmed_mean(self._beyond), DRIFT_PARTS_IN_A_ROW, stop=True)
        elif typical:
            self._deviations.appendleft(deviation)
            self._weigh()

    def saved(self) -> list[list[float]]:
        return [[round(float(each), 4) for each in values] for values in (self._deviations, self._beyond)]

    def restore(self, deviations: Sequence[float], beyond: Sequence[float]) -> None:
        self._deviations.extend(deviations)
        self._beyond.extend(beyond)

    def _weigh(self) -> None:
        easing, self.drift, self.share = _WARNING_ENDS_AT if self.drift else 1, None, 0.0
        for parts in (parts for parts in _WINDOWS if parts <= len(self._deviations)):
            level = trimmed_mean(islice(self._deviations, parts))
            room = self.limit.room(level)
            self.share = max(self.share, abs(level) / max(room, self.limit.beyond_chance(parts)))
            if self.share >= 1:
                self._found(level, parts, stop=True)
                return
            if not self.drift and abs(level) >= easing * max(DRIFT_WARNING_SHARE * room, self.limit.chance(parts)):
                self._found(level, parts, stop=False)

    def _found(self, level: float, parts: int, *, stop: bool) -> None:
        limit, when = self.limit, f"over the last {parts} parts"
        detail = _described(limit, limit.nominal + level, when, limit.low if level < 0 else limit.high)
        self.drift = DriftAlarm(stop, _NAMES[limit.measure], detail)


def _described(limit: DriftLimit, value: float, when: str, bound: float | None) -> str:
    name = _NAMES[limit.measure]
    what = name if name == limit.measure else f"{name} ({limit.measure})"
    return (
        f"{what} of {limit.view}/{limit.region} is {value:.4g} {when}; "
        f"it was released at {limit.nominal:.4g}, with a limit of {bound:.4g}"
    )
