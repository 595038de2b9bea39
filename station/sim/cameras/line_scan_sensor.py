"""Simulates a line-scan sensor over a belt. A running belt delivers all of a part's scan lines at once."""

from dataclasses import dataclass

import numpy as np

from station.domain import Array
from station.sim.cameras.area_sensor import AreaSensor
from station.sim.cameras.models import CameraModel
from station.sim.cameras.stream import ImageStream
from station.system import now_ms

_BURSTS = {"AcquisitionStart": "AcquisitionFrameCount", "FrameBurstStart": "AcquisitionBurstFrameCount"}
_ENCODER_CHAINS = (
    {
        ("TriggerSource", "LineStart"): "FrequencyConverter",
        ("FrequencyConverterInputSource", None): "ShaftEncoderModuleOut",
        ("ShaftEncoderModuleLineSource", "PhaseA"): "Line2",
        ("ShaftEncoderModuleLineSource", "PhaseB"): "Line3",
    },
    {
        ("TriggerSource", "LineStart"): "FrequencyConverter1",
        ("BslFrequencyConverterSignalSource", None): "Encoder1",
        ("EncoderSourceA", None): "Line2",
        ("EncoderSourceB", None): "Line3",
        ("EncoderOutputMode", None): "PositionUp",
    },
)


@dataclass
class _ScannedPart:
    """A part under the camera. Past the picture's end, the belt is black."""

    picture: Array
    lines: int
    began_ms: float
    moved: int = 0
    sent: int = 0


class LineScanSensor(AreaSensor):
    """Scans parts in strips, with the encoder on inputs 2 and 3. `travel` limits how many more rows the belt moves."""

    def __init__(self, model: CameraModel, stream: ImageStream) -> None:
        super().__init__(model, stream)
        self.travel: int | None = None
        self.lines_to_miss = 0
        self.part_present = False
        self._part: _ScannedPart | None = None
        self.nodes.live |= {
            "LineStatus": lambda: self.part_present and self.nodes.get("LineSelector") == self._signal_line(),
            "ResultingLineRateAbs": lambda: min(self.nodes.get("AcquisitionLineRateAbs"), self._top_rate_hz()),
            "BslResultingAcquisitionLineRate": self._rate_khz,
        }

    def stop(self) -> None:
        super().stop()
        self._part = None

    def trigger(self, source: str, at_ms: float, picture: Array) -> None:
        """Where a signal ends the part, the signal lasts for as many lines as the picture has."""
        self.counters.signal(source)
        starters = [trigger for trigger in self._triggers_on() if trigger != "LineStart"]
        if len(starters) != 1 or not self._responds_to(starters[0], source) or self._part:
            return
        by_signal = self.nodes.get("TriggerActivation", starters[0]) == "LevelHigh"
        self.counters.values["FrameTriggerCounter"] += by_signal
        if self._ignores():
            return
        strips = self.nodes.get(_BURSTS.get(starters[0], "")) or 1
        self._part = _ScannedPart(picture, len(picture) if by_signal else strips * self.nodes.get("Height"), at_ms)
        self.part_present = by_signal
        self.move(at_ms)

    def move(self, at_ms: float | None = None) -> None:
        part, height = self._part, self.nodes.get("Height")
        if part is None or not self._gets_line_triggers():
            return
        lines = part.lines - part.moved if self.travel is None else min(self.travel, part.lines - part.moved)
        self.travel = None if self.travel is None else self.travel - lines
        part.moved += lines
        while part.moved - part.sent >= height or part.sent < part.moved == part.lines:
            short_allowed = self.nodes.get("TriggerPartialClosingFrame") is not False
            self._send_strip(part, min(height, part.lines - part.sent) if short_allowed else height, at_ms or now_ms())
        if part.moved == part.lines:
            self._part, self.part_present = None, False

    def _send_strip(self, part: _ScannedPart, lines: int, at_ms: float) -> None:
        rows = part.picture[part.sent : part.sent + lines]
        rows = np.pad(rows, [(0, lines - len(rows))] + [(0, 0)] * (rows.ndim - 1)) if len(rows) < lines else rows
        missed, self.lines_to_miss = self.lines_to_miss, 0
        self.counters.signal("FrameStart")
        self.counters.signal("LineTriggerMissed", missed)
        values = self.counters.values
        values["LineTriggerIgnoredCounter"] = missed
        values["FramesPerTriggerCounter"] = part.sent // self.nodes.get("Height")
        self._send(rows, at_ms if part.sent else part.began_ms, at_ms)
        values["Framecounter"] += 1
        part.sent += lines

    def _gets_line_triggers(self) -> bool:
        return "LineStart" not in self._triggers_on() or any(
            all(self.nodes.get(*node) == value for node, value in chain.items()) for chain in _ENCODER_CHAINS
        )

    def _signal_line(self) -> str | None:
        levels = (name for name in self._triggers_on() if self.nodes.get("TriggerActivation", name) == "LevelHigh")
        return next((self.nodes.get("TriggerSource", name) for name in levels), None)

    def _top_rate_hz(self) -> float:
        return 1000 / (self._exposure_ms() + 0.005)

    def _rate_khz(self) -> float:
        top = self._top_rate_hz() / 1000
        return min(self.nodes.get("AcquisitionLineRate"), top) if self.nodes.get("AcquisitionLineRateEnable") else top
