"""Simulates a camera's sensor, clock and counters."""

from collections import Counter

import numpy as np

from station.domain import Array, as_8_bit, as_colour, as_grey, grey_level
from station.sim.cameras.models import CameraModel
from station.sim.cameras.nodes import SimulatedNodeMap
from station.sim.cameras.stream import ImageStream
from station.system import now_ms

_WRAP = 2**32
_UPTIME_MS = 86_400_000


class CameraCounters:
    """Simulates the counters and their chunks. SFNC 1 cameras have fixed counters, named after their chunks."""

    def __init__(self, nodes: SimulatedNodeMap) -> None:
        self._nodes = nodes
        self._numbered = nodes.table["CounterSelector"].choices if "CounterSelector" in nodes.table else ()
        self.values: Counter[str] = Counter()
        nodes.live["CounterValue"] = lambda: self.values[nodes.get("CounterSelector")]
        nodes.commands["CounterReset"] = lambda: self.values.pop(nodes.get("CounterSelector"), 0)

    def signal(self, event: str, times: int = 1) -> None:
        for counter in self._numbered:
            if self._nodes.get("CounterResetSource", counter) == event:
                self.values[counter] = 0
            duration = self._nodes.get("CounterDuration", counter) or _WRAP
            stopped = duration < _WRAP - 1 and self.values[counter] >= duration
            if self._nodes.get("CounterEventSource", counter) == event and not stopped:
                self.values[counter] += times

    def preset_triggers(self, wire: str, value: int) -> None:
        self.values["Triggerinputcounter"] = self.values["FrameTriggerCounter"] = value
        for counter in self._numbered:
            if self._nodes.get("CounterEventSource", counter) in (wire, "FrameTrigger"):
                self.values[counter] = value

    def chunks(self) -> dict[str, int]:
        """Returns the values of the chunks that are switched on."""
        nodes = self._nodes
        offered = nodes.table["ChunkSelector"].choices if nodes.get("ChunkModeActive") else ()
        enabled = [chunk for chunk in offered if nodes.get("ChunkEnable", chunk)]
        numbers = {f"Chunk{chunk}": self.values[chunk] % _WRAP for chunk in enabled if chunk != "CounterValue"}
        if "CounterValue" in enabled:
            numbers |= {counter: self.values[counter] % _WRAP for counter in self._numbered}
        return numbers


class AreaSensor:
    """Decides which triggers start an exposure, and sends the image. Callers must hold the stream's lock."""

    def __init__(self, model: CameraModel, stream: ImageStream) -> None:
        self.nodes = nodes = SimulatedNodeMap(model.nodes)
        self.counters = CameraCounters(nodes)
        self.triggers_to_ignore = 0
        self.busy_ms = (0.0, 0.0)
        self._model = model
        self._stream = stream
        self._powered_ms = now_ms() - _UPTIME_MS
        latched = "GevTimestampValue" if "GevTimestampValue" in nodes.table else "TimestampLatchValue"
        for latch in ("GevTimestampControlLatch", "TimestampLatch"):
            nodes.commands[latch] = lambda: nodes.put(latched, self.ticks(now_ms()))
        nodes.commands["UserSetLoad"] = nodes.restore_defaults

    def ticks(self, at_ms: float) -> int:
        return round((at_ms - self._powered_ms) * (1 + self._model.drift) * self._model.ticks_per_second / 1000)

    def start(self) -> None:
        self.nodes.grabbing = True
        self._stream.restart(self.nodes.get("MaxNumBuffer"))

    def stop(self) -> None:
        self.nodes.grabbing = False
        self._stream.restart(0)

    def delay_ms(self) -> float:
        return float(self.nodes.get("TriggerDelay") or self.nodes.get("TriggerDelayAbs") or 0) / 1000

    def trigger(self, source: str, at_ms: float, picture: Array) -> None:
        """Handles a pulse from an input or from software, whose exposure would begin at `at_ms`."""
        self.counters.signal(source)
        if not self._responds_to("FrameStart", source):
            return
        self.counters.signal("FrameTrigger")
        self.counters.values["Triggerinputcounter"] += source != "Software"
        if self._ignores() or self._triggers_on() != ["FrameStart"] or self.busy_ms[0] <= at_ms < self.busy_ms[1]:
            return
        self.busy_ms = max(self.busy_ms, (at_ms, at_ms + self._exposure_ms()))
        top = self.nodes.get("OffsetY")
        self.counters.signal("FrameStart")
        self._send(picture[top : top + self.nodes.get("Height")], at_ms, at_ms + self._exposure_ms())

    def _responds_to(self, trigger: str, source: str) -> bool:
        if not self.nodes.grabbing or trigger not in self._triggers_on():
            return False
        if source == "Software":
            is_connected = self.nodes.get("TriggerSelector") == trigger
        else:
            is_connected = self.nodes.get("LineMode", source) == "Input"
        return bool(is_connected and self.nodes.get("TriggerSource", trigger) == source)

    def _triggers_on(self) -> list[str]:
        triggers = self.nodes.table["TriggerSelector"].choices
        return [trigger for trigger in triggers if self.nodes.get("TriggerMode", trigger) == "On"]

    def _ignores(self) -> bool:
        ignores = self.triggers_to_ignore > 0
        self.triggers_to_ignore -= ignores
        return ignores

    def _exposure_ms(self) -> float:
        return float(self.nodes.get("ExposureTime") or self.nodes.get("ExposureTimeAbs")) / 1000

    def _send(self, rows: Array, at_ms: float, ready_ms: float) -> None:
        nodes = self.nodes
        rows = rows[:, ::-1] if nodes.get("ReverseX") else rows
        pixels = rows[:, nodes.get("OffsetX") : nodes.get("OffsetX") + nodes.get("Width")]
        if (nodes.get("TestPattern") or nodes.get("TestImageSelector")) != "Off":
            pixels = np.indices(pixels.shape[:2]).sum(axis=0).astype(np.uint8)
        pixels = _as_sent(pixels, nodes.get("PixelFormat"))
        self._stream.send(pixels, self.ticks(at_ms), self.counters.chunks(), ready_ms)


def _as_sent(picture: Array, pixel_format: str) -> Array:
    """The picture in the camera's pixel format. The simulated colour sensor has red in its first pixel."""
    if pixel_format.startswith("Mono"):
        pixels = as_grey(picture)
    elif pixel_format.startswith("Bayer"):
        blue, green, red = np.moveaxis(as_colour(picture), 2, 0)
        pixels = green.copy()
        pixels[::2, ::2], pixels[1::2, 1::2] = red[::2, ::2], blue[1::2, 1::2]
    else:
        pixels = as_colour(picture)[..., :: -1 if pixel_format.startswith("RGB") else 1]
    return pixels * np.uint16(257 // grey_level(pixels)) >> 4 if pixel_format.endswith("12") else as_8_bit(pixels)
