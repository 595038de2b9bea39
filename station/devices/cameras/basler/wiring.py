"""Sets up the camera's I/O lines: the trigger input, the counter of its edges and the strobe output."""

from collections.abc import Iterable

from station.config import CameraConfig, Strobe, WiredTrigger
from station.devices.cameras.basler.families import EMULATOR, CameraFamily, Chunk
from station.devices.cameras.basler.nodes import CameraNodes
from station.domain import Fault, Reason


def set_up_io_lines(nodes: CameraNodes, family: CameraFamily, config: CameraConfig) -> None:
    """Runs only once after opening, so that a change of recipe does not reset the count of edges."""
    if config.trigger:
        if family is EMULATOR:
            raise Fault(Reason.CAMERA_SETTING, "trigger: the emulator has no trigger input. Remove this key")
        _set_input(nodes, family, config.trigger.line, config.trigger.debounce_us)
        if family.edges and family.edges.counter:
            event = family.edge_event or source_of(config.trigger)
            start_counter(nodes, family.edges.counter, event, edge_of(config.trigger))
    if config.encoder:
        if not family.is_line_scan:
            raise Fault(Reason.CAMERA_SETTING, f"encoder: the {family.name} is not a line-scan camera")
        for line in (config.encoder.line_a, config.encoder.line_b):
            _set_input(nodes, family, line, debounce_us=0)
    if config.strobe:
        _set_strobe(nodes, family, config.strobe)
    if config.trigger:
        # A strobe on the same line would have turned it into an output.
        nodes.set("LineSelector", source_of(config.trigger))
        if nodes.get("LineMode") != "Input":
            raise Fault(Reason.CAMERA_SETTING, f"trigger and strobe are both on line {config.trigger.line}")


def source_of(trigger: WiredTrigger | None) -> str:
    return f"Line{trigger.line}" if trigger else "Software"


def edge_of(trigger: WiredTrigger) -> str:
    return "RisingEdge" if trigger.edge == "rising" else "FallingEdge"


def _set_input(nodes: CameraNodes, family: CameraFamily, line: int, debounce_us: float) -> None:
    nodes.set_all(LineSelector=f"Line{line}", LineMode="Input")
    nodes.set_if_present(LineInverter=False, BslInputHoldOffTime=0.0)
    nodes.set_near(family.debounce, debounce_us, slack=1)


def set_trigger(
    nodes: CameraNodes, family: CameraFamily, selector: str, trigger: WiredTrigger | None, level: str = ""
) -> None:
    """Leaves that trigger selected, which is how a software trigger finds it."""
    nodes.set_all(TriggerSelector=selector, TriggerMode="On", TriggerSource=source_of(trigger))
    if trigger:
        nodes.set("TriggerActivation", level or edge_of(trigger))
    if trigger and trigger.delay_us:
        nodes.set_near(family.delay, trigger.delay_us, slack=1)
    else:
        nodes.set_if_present(**{family.delay: 0.0})


def start_counter(nodes: CameraNodes, counter: str, event: str, edge: str = "RisingEdge") -> None:
    nodes.set_all(CounterSelector=counter, CounterEventSource=event, CounterResetSource="Off")
    nodes.set_if_present(CounterEventActivation=edge, CounterTriggerSource="Off")
    if nodes["CounterDuration"].IsWritable():
        # A counter stops at its duration, and one without a trigger starts at a reset.
        nodes.set("CounterDuration", nodes["CounterDuration"].GetMax())
        if nodes["CounterReset"].IsWritable():
            nodes.run("CounterReset")


def enable_chunks(nodes: CameraNodes, chunks: Iterable[Chunk]) -> None:
    for chunk in chunks:
        nodes.set_all(ChunkModeActive=True, ChunkSelector=chunk.switch, ChunkEnable=True)


def _set_strobe(nodes: CameraNodes, family: CameraFamily, strobe: Strobe) -> None:
    line = family.outputs.get(strobe.line)
    nodes.set("LineSelector", line if line in nodes.choices("LineSelector") else f"Line{strobe.line}")
    nodes.set_all(LineMode="Output", LineSource="ExposureActive" if strobe.during == "exposure" else "FlashWindow")
    if strobe.inverted or nodes["LineInverter"].IsWritable():
        nodes.set("LineInverter", strobe.inverted)
