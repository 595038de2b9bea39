"""Sets up the two families of line-scan cameras, which differ in more than their node names."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from station.config import Encoder, LineScan, WiredTrigger
from station.devices.cameras.basler.families import RACER, RACER_2, Chunk, counter_chunk
from station.devices.cameras.basler.nodes import CameraNodes
from station.devices.cameras.basler.wiring import edge_of, set_trigger, source_of, start_counter


@dataclass(frozen=True)
class StripChunks:
    """Names the counters that each strip carries. Only a scan with `ends: signal` has an `index`."""

    serial: Chunk
    edges: Chunk | None = None
    index: Chunk | None = None
    first_index: int = 0
    missed: Chunk | None = None
    missed_adds_up: bool = False

    def all(self) -> tuple[Chunk, ...]:
        return tuple(chunk for chunk in (self.serial, self.edges, self.index, self.missed) if chunk)


class LineScanSetup(ABC):
    """Sets what triggers the scan lines and the parts, for one family of line-scan cameras."""

    def __init__(self, nodes: CameraNodes) -> None:
        self._nodes = nodes

    @abstractmethod
    def use_fixed_rate(self, rate_hz: float) -> None: ...

    @abstractmethod
    def rate_hz(self) -> float:
        """Returns the line rate that the exposure and the link allow."""

    @abstractmethod
    def use_encoder(self, encoder: Encoder) -> None: ...

    @abstractmethod
    def start_parts(self, scan: LineScan, trigger: WiredTrigger | None) -> StripChunks: ...

    def strips_made(self) -> int | None:
        """Returns the serial number of the latest strip, if the camera can tell it."""
        return None


class RacerSetup(LineScanSetup):
    """Sets up a Basler racer."""

    def use_fixed_rate(self, rate_hz: float) -> None:
        self._nodes.set_near("AcquisitionLineRateAbs", rate_hz, slack=0)

    def rate_hz(self) -> float:
        return float(self._nodes.get("ResultingLineRateAbs"))

    def use_encoder(self, encoder: Encoder) -> None:
        nodes = self._nodes
        for phase, line in (("PhaseA", encoder.line_a), ("PhaseB", encoder.line_b)):
            nodes.set_all(ShaftEncoderModuleLineSelector=phase, ShaftEncoderModuleLineSource=f"Line{line}")
        # After a roll back, no line is taken until the belt has made up the distance.
        nodes.set("ShaftEncoderModuleMode", "ForwardOnly")
        nodes.set("ShaftEncoderModuleReverseCounterMax", nodes["ShaftEncoderModuleReverseCounterMax"].GetMax())
        nodes.set("FrequencyConverterInputSource", "ShaftEncoderModuleOut")
        _set_frequency_converter(nodes, "FrequencyConverter", encoder)
        # If this stayed on, the camera would not report the scan lines that it misses.
        nodes.set_if_present(FrequencyConverterPreventOvertrigger=False)
        nodes.set_all(TriggerSelector="LineStart", TriggerMode="On", TriggerSource="FrequencyConverter")

    def start_parts(self, scan: LineScan, trigger: WiredTrigger | None) -> StripChunks:
        serial, missed = _fixed_chunk("Framecounter"), _fixed_chunk("LineTriggerIgnoredCounter")
        if trigger and scan.ends == "signal":
            set_trigger(self._nodes, RACER, "FrameStart", trigger, _level_of(trigger))
            self._nodes.set("TriggerPartialClosingFrame", True)
            edges, index = _fixed_chunk("FrameTriggerCounter"), _fixed_chunk("FramesPerTriggerCounter")
            return StripChunks(serial, edges, index, missed=missed)
        set_trigger(self._nodes, RACER, "AcquisitionStart", trigger)
        self._nodes.set("AcquisitionFrameCount", scan.strips)
        return StripChunks(serial, missed=missed)


class Racer2Setup(LineScanSetup):
    """Sets up a Basler racer 2, whose line rates are in kHz."""

    def use_fixed_rate(self, rate_hz: float) -> None:
        self._nodes.set("AcquisitionLineRateEnable", True)
        self._nodes.set_near("AcquisitionLineRate", rate_hz / 1000, slack=0)

    def rate_hz(self) -> float:
        return float(self._nodes.get("BslResultingAcquisitionLineRate")) * 1000

    def use_encoder(self, encoder: Encoder) -> None:
        nodes = self._nodes
        nodes.set_all(AcquisitionLineRateEnable=False, EncoderSelector="Encoder1", EncoderOutputMode="PositionUp")
        nodes.set_all(EncoderSourceA=f"Line{encoder.line_a}", EncoderSourceB=f"Line{encoder.line_b}")
        nodes.set("BslFrequencyConverterSignalSource", "Encoder1")
        _set_frequency_converter(nodes, "BslFrequencyConverter", encoder)
        nodes.set_all(TriggerSelector="LineStart", TriggerMode="On", TriggerSource="FrequencyConverter1")

    def start_parts(self, scan: LineScan, trigger: WiredTrigger | None) -> StripChunks:
        nodes, index, missed = self._nodes, None, None
        start_counter(nodes, "Counter2", "FrameStart")
        if not scan.rate_hz:
            start_counter(nodes, "Counter3", "LineTriggerMissed")
            missed = counter_chunk("Counter3")
        if trigger and scan.ends == "signal":
            start_counter(nodes, "Counter4", "FrameStart")
            nodes.set_all(CounterResetSource=source_of(trigger), CounterResetActivation=edge_of(trigger))
            index = counter_chunk("Counter4")
            set_trigger(nodes, RACER_2, "FrameBurstActive", trigger, _level_of(trigger))
        else:
            set_trigger(nodes, RACER_2, "FrameBurstStart", trigger)
            nodes.set("AcquisitionBurstFrameCount", scan.strips)
        edges = RACER_2.edges if trigger else None
        return StripChunks(counter_chunk("Counter2"), edges, index, first_index=1, missed=missed, missed_adds_up=True)

    def strips_made(self) -> int:
        self._nodes.set("CounterSelector", "Counter2")
        return int(self._nodes.get("CounterValue"))


def _set_frequency_converter(nodes: CameraNodes, converter: str, encoder: Encoder) -> None:
    nodes.set(f"{converter}PreDivider", encoder.pre_divider)
    nodes.set(f"{converter}Multiplier", encoder.multiplier)
    nodes.set(f"{converter}PostDivider", encoder.divider)


def _fixed_chunk(name: str) -> Chunk:
    return Chunk(name, f"Chunk{name}")


def _level_of(trigger: WiredTrigger) -> str:
    return "LevelHigh" if trigger.edge == "rising" else "LevelLow"
