"""Converts the camera's timestamps to the station's clock."""

from dataclasses import dataclass

from station.devices.cameras.basler.nodes import CameraNodes
from station.domain import Fault, Reason
from station.system import now_ms

MAX_CLOCK_ERROR_MS = 5.0

_REFRESH_MS = 1000
_GOOD_HALF_TRIP_MS = 0.4
_DRIFT = 1e-4  # the largest difference between the speeds of two ordinary quartz clocks


@dataclass(frozen=True)
class _ClockReading:
    """Holds both clocks at one instant, which lies somewhere in the round trip of the latch command."""

    ticks: int
    at_ms: float
    half_trip_ms: float

    def max_error_ms(self, at_ms: float) -> float:
        return self.half_trip_ms + _DRIFT * abs(at_ms - self.at_ms)


class CameraClock:
    """Keeps track of the offset between the two clocks, and raises Fault when it is no longer known well enough."""

    def __init__(self, nodes: CameraNodes, latch: str, latched: str) -> None:
        self._nodes = nodes
        self._latch = latch
        self._latched = latched
        rate = nodes["GevTimestampTickFrequency"]
        self._ticks_per_ms: float = (rate.GetValue() if rate.IsReadable() else 1e9) / 1000
        self._use(self._best_of(20))

    def to_station_ms(self, ticks: int) -> float:
        return self._reading.at_ms + (ticks - self._reading.ticks) / self._ticks_per_ms

    def ticks(self) -> int:
        return self._read().ticks

    def refresh(self) -> None:
        if now_ms() < self._due_ms:
            return
        old, new = self._reading, self._best_of(3)
        jump_ms = self.to_station_ms(new.ticks) - new.at_ms
        if abs(jump_ms) > MAX_CLOCK_ERROR_MS + old.max_error_ms(new.at_ms) + new.half_trip_ms:
            raise Fault(Reason.CAMERA_LOST, f"the camera's clock jumped by {jump_ms:.0f} ms")
        # A reading delayed by a busy PC or link is worse than a good one from a few seconds ago.
        self._use(min(new, old, key=lambda reading: reading.max_error_ms(new.at_ms)))

    def _use(self, reading: _ClockReading) -> None:
        if reading.max_error_ms(now_ms()) > MAX_CLOCK_ERROR_MS:
            raise Fault(
                Reason.CAMERA_LOST, f"the camera answers too slowly to time frames within {MAX_CLOCK_ERROR_MS:g} ms"
            )
        self._reading = reading
        self._due_ms = now_ms() + _REFRESH_MS

    def _best_of(self, tries: int) -> _ClockReading:
        readings = [self._read()]
        while len(readings) < tries and readings[-1].half_trip_ms > _GOOD_HALF_TRIP_MS:
            readings.append(self._read())
        return min(readings, key=lambda reading: reading.half_trip_ms)

    def _read(self) -> _ClockReading:
        latch = self._nodes[self._latch]
        before = now_ms()
        latch.Execute()
        after = now_ms()
        return _ClockReading(self._nodes[self._latched].GetValue(), (before + after) / 2, (after - before) / 2)
