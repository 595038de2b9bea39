"""Lists the supported camera families, and the names that each family gives to the same settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from station.domain import Fault, Reason


@dataclass(frozen=True)
class Chunk:
    """Names a number that the camera appends to each frame. `switch` enables it, and `node` reads it."""

    switch: str
    node: str
    counter: str | None = None


def counter_chunk(counter: str) -> Chunk:
    return Chunk("CounterValue", "ChunkCounterValue", counter)


@dataclass(frozen=True)
class CameraFamily:
    """Holds the node names of one family of cameras. The defaults are those of the standard SFNC 2.

    `edges` counts the edges on the trigger wire, or else the event that `edge_event` names.
    """

    name: str
    exposure: str = "ExposureTime"
    gain_db: str | None = "Gain"
    gain_raw: str | None = None
    delay: str = "TriggerDelay"
    debounce: str = "BslInputFilterTime"
    latch: tuple[str, str] | None = ("TimestampLatch", "TimestampLatchValue")
    edges: Chunk | None = None
    edge_event: str | None = None
    outputs: Mapping[int, str] = field(default_factory=dict)
    is_line_scan: bool = False

    @property
    def counts_software(self) -> bool:
        return self.edge_event == "FrameTrigger"


ACE_GIGE = CameraFamily(
    "ace GigE",
    exposure="ExposureTimeAbs",
    gain_db=None,
    gain_raw="GainRaw",
    delay="TriggerDelayAbs",
    debounce="LineDebouncerTimeAbs",
    latch=("GevTimestampControlLatch", "GevTimestampValue"),
    edges=Chunk("Triggerinputcounter", "ChunkTriggerinputcounter"),
    outputs={2: "Out1"},
)
ACE_USB = CameraFamily(
    "ace USB", debounce="LineDebouncerTime", edges=counter_chunk("Counter2"), edge_event="FrameTrigger"
)
ACE_2 = CameraFamily("ace 2", edges=counter_chunk("Counter1"))
RACER = replace(ACE_GIGE, name="racer", edges=None, outputs={1: "Out1", 2: "Out2"}, is_line_scan=True)
RACER_2 = replace(ACE_2, name="racer 2", is_line_scan=True)
EMULATOR = CameraFamily("emulator", gain_raw="GainRaw", latch=None)

_BY_PREFIX_AND_CLASS = {
    ("acA", "BaslerGigE"): ACE_GIGE,
    ("acA", "BaslerUsb"): ACE_USB,
    ("a2A", "BaslerGigE"): ACE_2,
    ("a2A", "BaslerUsb"): ACE_2,
    ("raL", "BaslerGigE"): RACER,
    ("r2L", "BaslerGigE"): RACER_2,
}


def family_of(model: str, device_class: str) -> CameraFamily:
    if device_class == "BaslerCamEmu":
        return EMULATOR
    if family := _BY_PREFIX_AND_CLASS.get((model[:3], device_class)):
        return family
    known = ", ".join(dict.fromkeys(family.name for family in _BY_PREFIX_AND_CLASS.values()))
    raise Fault(Reason.CAMERA_SETTING, f"the camera {model} ({device_class}) is not supported. Use one of: {known}")
