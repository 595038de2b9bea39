"""Watching the frames for a fading light, a lens out of focus and a part out of place. No I/O and no clock."""

import json
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from station.config import fingerprint
from station.domain import InspectionResult, Reason, Verdict
from station.recipe import DRIFT_WARNING_SHARE, MAX_DRIFT_WINDOW, DriftLimit, DriftMetric, drift_values, trimmed_mean

DRIFT_PARTS_IN_A_ROW = 8
_WINDOWS = (15, 30, 60, 150, MAX_DRIFT_WINDOW)
_WARNING_ENDS_AT = 0.8
"""A warning ends only at this share of the level that started it, so that it does not flicker."""
_NOT_FOUND = (Reason.NO_PART, Reason.PART_CUT_OFF, Reason.WRONG_PART)
_NAMES: dict[DriftMetric, str] = {
    "brightness": "brightness",
    "sharpness": "sharpness",
    "x": "position",
    "y": "position",
}


@dataclass(frozen=True)
class DriftAlarm:
    """A warning or a stop because of drift. `measure` is brightness, sharpness or position."""

    stop: bool
    measure: str
    detail: str


class DriftMonitor:
    """Compares the parts' image metrics with the limits of one release. Without limits, it never gives an alarm."""

    def __init__(self, limits: Sequence[DriftLimit]) -> None:
        self._limits = [limit for limit in limits if (limit.low, limit.high) != (None, None)]
        self._version = fingerprint(*(limit.version for limit in self._limits))
        self.reset()

    def reset(self) -> None:
        """Forget every part so far. If the cause remains, the stop comes back."""
        self._histories = [_MeasureHistory(limit) for limit in self._limits]
        self._not_found = 0
        self.drift: DriftAlarm | None = None

    def saved(self) -> str:
        """What `restore` needs after a restart."""
        tracks = [history.saved() for history in self._histories]
        return json.dumps({"limits": self._version, "unfound": self._not_found, "tracks": tracks}) if tracks else ""

    def restore(self, saved: str) -> None:
        """Continue from the parts before a restart, unless the limits have changed. The next part gives `drift`."""
        state = json.loads(saved or "{}")
        if state.get("limits") == self._version:
            self._not_found = state["unfound"]
            for history, values in zip(self._histories, state["tracks"], strict=True):
                history.restore(*values)

    def add(self, result: InspectionResult) -> DriftAlarm | None:
        """Add a production part, and return `drift`. A stop lasts until `reset`; a warning ends by itself."""
        if not self._histories or (self.drift and self.drift.stop):
            return self.drift
        parts = [position.result for position in result.positions if not position.is_empty] or [result]
        # Defects change a picture too, and a bad batch is no fault of the station's.
        typical = [part for part in parts if part.verdict == Verdict.ACCEPT or part.reason.is_fault]
        typical_values = drift_values(metrics for part in typical for metrics in part.image_metrics)
        values = typical_values if len(typical) == len(parts) else drift_values(result.image_metrics) | typical_values
        for history in self._histories:
            if (key := history.limit.key) in values:
                history.add(values[key], typical=key in typical_values)
        if all(part.reason in _NOT_FOUND for part in parts):
            self._not_found += 1
        elif values:
            self._not_found = 0
        alarms = [history.drift for history in self._histories if history.drift]
        if self._not_found >= DRIFT_PARTS_IN_A_ROW:
            alarms.append(
                DriftAlarm(
                    True, "position", f"{DRIFT_PARTS_IN_A_ROW} parts in a row were not found whole: {result.detail}"
                )
            )
        self.drift = max(alarms, key=lambda drift: drift.stop, default=None)
        return self.drift

    def review(self, result: InspectionResult) -> InspectionResult:
        """The result, or a fault in its place if the part would pass with a frame that the release did not cover.

        An average needs many parts, so it comes too late for a sudden change. This check needs only the part itself.
        """
        if self._limits and result.positions:
            reviewed = [replace(position, result=self.review(position.result)) for position in result.positions]
            return InspectionResult.of_positions(reviewed)
        if result.verdict == Verdict.REJECT or not self._limits:
            return result
        values = drift_values(result.image_metrics)
        for limit in self._limits:
            value = values.get(limit.key, limit.nominal)
            if abs(deviation := value - limit.nominal) > (room := limit.single_part_margin(deviation)):
                detail = _describe(limit, value, "for this part", limit.nominal + math.copysign(room, deviation))
                fault = InspectionResult(Verdict.REJECT, Reason.DRIFT, detail)
                return replace(fault, image_metrics=result.image_metrics, codes=result.codes)
        return result

    @property
    def shares(self) -> dict[str, float]:
        """For brightness, sharpness and position: the share of its limit that is used up, in the worst region."""
        shares: dict[str, float] = {}
        for history in self._histories:
            name = _NAMES[history.limit.measure]
            shares[name] = max(shares.get(name, 0), history.share)
        return shares


class _MeasureHistory:
    """One measure's recent values. A short window shows a large drift soon. A long one tells a small one from noise."""

    def __init__(self, limit: DriftLimit) -> None:
        self.limit = limit
        self.share = 0.0
        self.drift: DriftAlarm | None = None
        self._deviations: deque[float] = deque(maxlen=MAX_DRIFT_WINDOW)
        self._beyond: deque[float] = deque(maxlen=DRIFT_PARTS_IN_A_ROW)

    def add(self, value: float, *, typical: bool) -> None:
        deviation = value - self.limit.nominal
        if abs(deviation) <= max(self.limit.margin(deviation), self.limit.odd):
            self._beyond.clear()
        else:
            self._beyond.append(deviation)
        if len(self._beyond) == DRIFT_PARTS_IN_A_ROW:
            self.share = 1.0
            self._raise_alarm(trimmed_mean(self._beyond), DRIFT_PARTS_IN_A_ROW, stop=True)
        elif typical:
            self._deviations.appendleft(deviation)
            self._check_windows()

    def saved(self) -> list[list[float]]:
        return [[round(float(each), 4) for each in values] for values in (self._deviations, self._beyond)]

    def restore(self, deviations: Sequence[float], beyond: Sequence[float]) -> None:
        self._deviations.extend(deviations)
        self._beyond.extend(beyond)

    def _check_windows(self) -> None:
        hysteresis = _WARNING_ENDS_AT if self.drift else 1
        self.drift, self.share = None, 0.0
        for parts in (parts for parts in _WINDOWS if parts <= len(self._deviations)):
            level = trimmed_mean(islice(self._deviations, parts))
            room = self.limit.margin(level)
            self.share = max(self.share, abs(level) / max(room, self.limit.min_stop_deviation(parts)))
            if self.share >= 1:
                self._raise_alarm(level, parts, stop=True)
                return
            if not self.drift and abs(level) >= hysteresis * max(
                DRIFT_WARNING_SHARE * room, self.limit.chance_deviation(parts)
            ):
                self._raise_alarm(level, parts, stop=False)

    def _raise_alarm(self, level: float, parts: int, *, stop: bool) -> None:
        limit, when = self.limit, f"over the last {parts} parts"
        detail = _describe(limit, limit.nominal + level, when, limit.low if level < 0 else limit.high)
        self.drift = DriftAlarm(stop, _NAMES[limit.measure], detail)


def _describe(limit: DriftLimit, value: float, when: str, bound: float | None) -> str:
    name = _NAMES[limit.measure]
    what = name if name == limit.measure else f"{name} ({limit.measure})"
    return (
        f"{what} of {limit.view}/{limit.region} is {value:.4g} {when}; "
        f"it was released at {limit.nominal:.4g}, with a limit of {bound:.4g}"
    )
