"""Setting up the two line-scan families, which differ in more than names."""

from dataclasses import dataclass
from typing import Protocol

from station.config.cameras import Encoder, LineScan, WiredTrigger
from station.devices.cameras.basler.families import RACER, RACER_2, Chunk, counter_chunk
from station.devices.cameras.basler.nodes import CameraNodes
from station.devices.cameras.basler.wiring import edge_of, set_trigger, source_of, start_counter
from station.domain.errors import Fault
from station.domain.reasons import Reason


@dataclass(frozen=True)
class StripChunks:
    """What a strip says of itself. `index` is for parts that a signal ends, and starts at `first_index`."""

    serial: Chunk
    edges: Chunk | None = None
    index: Chunk | None = None
    first_index: int = 0
    missed: Chunk | None = None
    missed_adds_up: bool = False

    def all(self) -> tuple[Chunk, ...]:
        return tuple(chunk for chunk in (self.serial, self.edges, self.index, self.missed) if chunk)


class LineScanSetup(Protocol):
    def pace_by_rate(self, rate_hz: float) -> None: ...

    def rate_hz(self) -> float:
        """What the exposure and the link allow."""

    def pace_by_encoder(self, encoder: Encoder) -> None: ...

    def start_parts(self, scan: LineScan, wire: WiredTrigger | None) -> StripChunks: ...

    def strips_made(self) -> int | None:
        """The serial number of the latest strip, if the camera can be asked."""


class RacerSetup:
    def __init__(self, nodes: CameraNodes) -> None:
        self._nodes = nodes

    def pace_by_rate(self, rate_hz: float) -> None:
        self._nodes.set_near("AcquisitionLineRateAbs", rate_hz, slack=0)

    def rate_hz(self) -> float:
        return float(self._nodes.get("ResultingLineRateAbs"))

    def pace_by_encoder(self, encoder: Encoder) -> None:
        nodes = self._nodes
        for phase, line in (("PhaseA", encoder.line_a), ("PhaseB", encoder.line_b)):
            nodes.set_all(ShaftEncoderModuleLineSelector=phase, ShaftEncoderModuleLineSource=f"Line{line}")
        # After a roll back, no line is taken until the belt has made up the distance.
        nodes.set("ShaftEncoderModuleMode", "ForwardOnly")
        nodes.set("ShaftEncoderModuleReverseCounterMax", nodes["ShaftEncoderModuleReverseCounterMax"].GetMax())
        nodes.set("FrequencyConverterInputSource", "ShaftEncoderModuleOut")
        _convert(nodes, "FrequencyConverter", encoder)
        # Left on, it would hide the lines that the camera is too slow for.
        nodes.set_if_present(FrequencyConverterPreventOvertrigger=False)
        nodes.set_all(TriggerSelector="LineStart", TriggerMode="On", TriggerSource="FrequencyConverter")

    def start_parts(self, scan: LineScan, wire: WiredTrigger | None) -> StripChunks:
        serial, missed = _fixed_chunk("Framecounter"), _fixed_chunk("LineTriggerIgnoredCounter")
        if wire and scan.ends == "signal":
            set_trigger(self._nodes, RACER, "FrameStart", wire, _level_of(wire))
            self._nodes.set("TriggerPartialClosingFrame", True)
            edges, index = _fixed_chunk("FrameTriggerCounter"), _fixed_chunk("FramesPerTriggerCounter")
            return StripChunks(serial, edges, index, missed=missed)
        set_trigger(self._nodes, RACER, "AcquisitionStart", wire)
        self._nodes.set("AcquisitionFrameCount", scan.strips)
        return StripChunks(serial, missed=missed)

    def strips_made(self) -> None:
        return None


class Racer2Setup:
    """Its rates are in kHz."""

    def __init__(self, nodes: CameraNodes) -> None:
        self._nodes = nodes

    def pace_by_rate(self, rate_hz: float) -> None:
        self._nodes.set("AcquisitionLineRateEnable", True)
        self._nodes.set_near("AcquisitionLineRate", rate_hz / 1000, slack=0)

    def rate_hz(self) -> float:
        return float(self._nodes.get("BslResultingAcquisitionLineRate")) * 1000

    def pace_by_encoder(self, encoder: Encoder) -> None:
        nodes = self._nodes
        nodes.set_all(AcquisitionLineRateEnable=False, EncoderSelector="Encoder1", EncoderOutputMode="PositionUp")
        nodes.set_all(EncoderSourceA=f"Line{encoder.line_a}", EncoderSourceB=f"Line{encoder.line_b}")
        nodes.set("BslFrequencyConverterSignalSource", "Encoder1")
        _convert(nodes, "BslFrequencyConverter", encoder)
        nodes.set_all(TriggerSelector="LineStart", TriggerMode="On", TriggerSource="FrequencyConverter1")

    def start_parts(self, scan: LineScan, wire: WiredTrigger | None) -> StripChunks:
        nodes, index, missed = self._nodes, None, None
        start_counter(nodes, "Counter2", "FrameStart")
        if not scan.rate_hz:
            start_counter(nodes, "Counter3", "LineTriggerMissed")
            missed = counter_chunk("Counter3")
        if wire and scan.ends == "signal":
            start_counter(nodes, "Counter4", "FrameStart")
            nodes.set_all(CounterResetSource=source_of(wire), CounterResetActivation=edge_of(wire))
            index = counter_chunk("Counter4")
            set_trigger(nodes, RACER_2, "FrameBurstActive", wire, _level_of(wire))
        else:
            set_trigger(nodes, RACER_2, "FrameBurstStart", wire)
            nodes.set("AcquisitionBurstFrameCount", scan.strips)
        edges = RACER_2.edges if wire else None
        return StripChunks(counter_chunk("Counter2"), edges, index, first_index=1, missed=missed, missed_adds_up=True)

    def strips_made(self) -> int:
        self._nodes.set("CounterSelector", "Counter2")
        return int(self._nodes.get("CounterValue"))


def pace(racer: LineScanSetup, scan: LineScan, encoder: Encoder | None) -> None:
    if scan.rate_hz:
        racer.pace_by_rate(scan.rate_hz)
    elif encoder:
        racer.pace_by_encoder(encoder)
    else:
        raise Fault(Reason.CAMERA_SETTING, "line_scan: give rate_hz, or an encoder in the station file")


def _convert(nodes: CameraNodes, converter: str, encoder: Encoder) -> None:
    nodes.set(f"{converter}PreDivider", encoder.pre_divider)
    nodes.set(f"{converter}Multiplier", encoder.multiplier)
    nodes.set(f"{converter}PostDivider", encoder.divider)


def _fixed_chunk(name: str) -> Chunk:
    return Chunk(name, f"Chunk{name}")


def _level_of(wire: WiredTrigger) -> str:
    return "LevelHigh" if wire.edge == "rising" else "LevelLow"
