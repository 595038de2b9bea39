"""Describes one camera of each family. Nothing comes from the driver's table, so a wrong name in either is found."""

from dataclasses import dataclass, replace

from station.sim.cameras.nodes import NodeDefinition, choice

_MAX_32 = 2**32 - 1
_EDGES = "RisingEdge FallingEdge"

NodeTable = dict[str, NodeDefinition]


@dataclass(frozen=True)
class CameraModel:
    """A camera's name, its clock's rate and error, and its nodes. It also stands in for pylon's device info."""

    name: str
    device_class: str
    ticks_per_second: int
    drift: float
    nodes: NodeTable

    def GetModelName(self) -> str:
        return self.name

    def GetDeviceClass(self) -> str:
        return self.device_class


def _image_nodes(width: int, height: int | None) -> NodeTable:
    """A line-scan camera has no height of its own."""
    rows = {"OffsetY": NodeDefinition(0, high=height)} if height else {}
    return rows | {
        "Width": NodeDefinition(width, low=width % 2 or 2, high=width, step=2, locked=True),
        "Height": NodeDefinition(height or 512, low=1, high=height or 4096, locked=True),
        "OffsetX": NodeDefinition(0, high=width, step=2),
        "PixelFormat": choice("Mono8 Mono12", locked=True),
        "AcquisitionMode": choice("Continuous SingleFrame", locked=True),
        "ExposureMode": choice("Timed TriggerWidth"),
        "ExposureAuto": choice("Off Once Continuous"),
        "GainAuto": choice("Off Once Continuous"),
        "ReverseX": NodeDefinition(False),
        "UserSetSelector": choice("Default UserSet1"),
        "UserSetLoad": NodeDefinition(locked=True),
        "MaxNumBuffer": NodeDefinition(10, low=1, high=_MAX_32, locked=True),
    }


def _io_nodes(triggers: str, sources: str, lines: str, outputs: str, chunks: str, levels: str = "") -> NodeTable:
    opto = tuple(line for line in lines.split() if line in ("Line1", *outputs.split()))
    return {
        "TriggerSelector": choice(triggers),
        "TriggerMode": choice("Off On", selector="TriggerSelector"),
        "TriggerSource": choice(sources, selector="TriggerSelector"),
        "TriggerActivation": choice(f"{_EDGES} {levels}", selector="TriggerSelector"),
        "TriggerSoftware": NodeDefinition(),
        "LineSelector": choice(lines),
        "LineMode": choice(
            "Input Output", selector="LineSelector", fixed=opto, defaults=dict.fromkeys(outputs.split(), "Output")
        ),
        "LineSource": choice("UserOutput1 ExposureActive FlashWindow", selector="LineSelector", fixed=("Line1",)),
        "LineInverter": NodeDefinition(False, selector="LineSelector"),
        "LineStatus": NodeDefinition(False, read_only=True),
        "ChunkModeActive": NodeDefinition(False, locked=True),
        "ChunkSelector": choice(chunks),
        "ChunkEnable": NodeDefinition(False, selector="ChunkSelector", locked=True),
    }


def _counters(counters: str, events: str) -> NodeTable:
    return {
        "CounterSelector": choice(counters),
        "CounterEventSource": choice(events, selector="CounterSelector"),
        "CounterResetSource": choice("Off Software Line1 Line2 Line3", selector="CounterSelector"),
        "CounterReset": NodeDefinition(),
    }


_SFNC_1 = {
    "ExposureTimeAbs": NodeDefinition(3000.0, low=10.0, high=1e6, step=5.0),
    "GainRaw": NodeDefinition(300, low=136, high=542),
    "TriggerDelayAbs": NodeDefinition(0.0, high=1e6, selector="TriggerSelector"),
    "LineDebouncerTimeAbs": NodeDefinition(0.0, high=20_000.0, step=0.5, selector="LineSelector"),
    "TestImageSelector": choice("Off Testimage1 Testimage2"),
    "GevTimestampControlLatch": NodeDefinition(),
    "GevTimestampValue": NodeDefinition(0, read_only=True),
    "GevTimestampTickFrequency": NodeDefinition(125_000_000, read_only=True),
}
_SFNC_2 = {
    "ExposureTime": NodeDefinition(5000.0, low=2.0, high=1e7),
    "Gain": NodeDefinition(0.0, high=24.0, step=0.1),
    "TriggerDelay": NodeDefinition(0.0, high=1e6, selector="TriggerSelector"),
    "TimestampLatch": NodeDefinition(),
    "TimestampLatchValue": NodeDefinition(0, read_only=True),
}
_SECOND_GENERATION = _SFNC_2 | {
    "BslInputFilterTime": NodeDefinition(0.0, high=20_000.0, step=0.01, selector="LineSelector"),
    "TestPattern": choice("Off Testimage1 Testimage2"),
    "CounterEventActivation": choice(f"{_EDGES} AnyEdge", selector="CounterSelector"),
    "CounterResetActivation": choice(f"{_EDGES} AnyEdge", selector="CounterSelector"),
    "CounterTriggerSource": choice("Off Line1", selector="CounterSelector"),
    "CounterDuration": NodeDefinition(1, high=_MAX_32, selector="CounterSelector"),
    "CounterValue": NodeDefinition(0, read_only=True),
}


def _ace_gige(width: int, height: int) -> CameraModel:
    io = _io_nodes(
        "AcquisitionStart FrameStart", "Line1 Line3 Software", "Line1 Line3 Out1", "Out1", "Triggerinputcounter"
    )
    return CameraModel("acA1920-40gm", "BaslerGigE", 125_000_000, 40e-6, _image_nodes(width, height) | _SFNC_1 | io)


def _ace_usb(width: int, height: int) -> CameraModel:
    lines = "Line1 Line2 Line3 Line4"
    nodes = _image_nodes(width, height) | _SFNC_2 | _counters("Counter1 Counter2", "FrameStart FrameTrigger")
    nodes |= _io_nodes("FrameBurstStart FrameStart", "Line1 Line3 Line4 Software", lines, "Line2", "CounterValue")
    nodes["LineDebouncerTime"] = NodeDefinition(0.0, high=20_000.0, selector="LineSelector")
    nodes["TestImageSelector"] = choice("Off Testimage1 Testimage2")
    return CameraModel("acA2440-35um", "BaslerUsb", 10**9, -30e-6, nodes)


def _ace_2(width: int, height: int) -> CameraModel:
    lines = "Line1 Line2 Line3"
    nodes = (
        _image_nodes(width, height) | _SECOND_GENERATION | _counters("Counter1 Counter2", f"Off ExposureActive {lines}")
    )
    nodes |= _io_nodes(
        "FrameBurstStart FrameStart ExposureStart", f"Software {lines}", lines, "", "FrameID CounterValue"
    )
    return CameraModel("a2A2448-75umBAS", "BaslerUsb", 10**9, 25e-6, nodes)


def _converter(name: str) -> NodeTable:
    highest = {"PreDivider": 128, "Multiplier": 32, "PostDivider": 128}
    return {f"{name}{stage}": NodeDefinition(1, low=1, high=high) for stage, high in highest.items()}


def _racer(width: int, height: int) -> CameraModel:
    inputs = "Line1 Line2 Line3"
    nodes = _image_nodes(width, None) | _SFNC_1 | _converter("FrequencyConverter")
    nodes |= _io_nodes(
        triggers="AcquisitionStart FrameStart LineStart",
        sources=f"{inputs} Software ShaftEncoderModuleOut FrequencyConverter",
        lines=f"{inputs} Out1 Out2",
        outputs="Out1 Out2",
        chunks="Framecounter LineTriggerIgnoredCounter FrameTriggerCounter FramesPerTriggerCounter",
        levels="LevelHigh LevelLow",
    )
    nodes |= {
        "AcquisitionFrameCount": NodeDefinition(1, low=1, high=255),
        "TriggerPartialClosingFrame": NodeDefinition(False),
        "AcquisitionLineRateAbs": NodeDefinition(10_000.0, low=100.0, high=80_000.0),
        "ResultingLineRateAbs": NodeDefinition(0.0, read_only=True),
        "ShaftEncoderModuleLineSelector": choice("PhaseA PhaseB"),
        "ShaftEncoderModuleLineSource": choice(inputs, selector="ShaftEncoderModuleLineSelector"),
        "ShaftEncoderModuleMode": choice("AnyDirection ForwardOnly"),
        "ShaftEncoderModuleReverseCounterMax": NodeDefinition(0, high=32767),
        "FrequencyConverterInputSource": choice(f"{inputs} ShaftEncoderModuleOut"),
        "FrequencyConverterPreventOvertrigger": NodeDefinition(True),
    }
    return CameraModel("raL2048-48gm", "BaslerGigE", 125_000_000, -45e-6, nodes)


def _racer_2(width: int, height: int) -> CameraModel:
    lines = "Line1 Line2 Line3"
    nodes = _image_nodes(width, None) | _SECOND_GENERATION | _converter("BslFrequencyConverter")
    nodes |= _counters("Counter1 Counter2 Counter3 Counter4", f"Off FrameStart LineTriggerMissed {lines}")
    nodes |= _io_nodes(
        triggers="FrameBurstStart FrameBurstActive FrameStart LineStart",
        sources=f"Software {lines} Encoder1 FrequencyConverter1",
        lines=f"{lines} Line4",
        outputs="Line4",
        chunks="FrameID CounterValue",
        levels="LevelHigh LevelLow",
    )
    nodes |= {
        "GevTimestampTickFrequency": NodeDefinition(10**9, read_only=True),
        "AcquisitionBurstFrameCount": NodeDefinition(1, low=1, high=1023),
        "AcquisitionLineRateEnable": NodeDefinition(False),
        "AcquisitionLineRate": NodeDefinition(10.0, low=0.1, high=200.0, step=0.001),
        "BslResultingAcquisitionLineRate": NodeDefinition(0.0, read_only=True),
        "EncoderSelector": choice("Encoder1"),
        "EncoderSourceA": choice(f"Off {lines}"),
        "EncoderSourceB": choice(f"Off {lines}"),
        "EncoderOutputMode": choice("Off PositionUp PositionDown DirectionUp DirectionDown Motion"),
        "BslFrequencyConverterSignalSource": choice(f"{lines} Encoder1"),
    }
    return CameraModel("r2L2048-62g5m", "BaslerGigE", 10**9, 15e-6, nodes)


def with_colour_sensor(model: CameraModel) -> CameraModel:
    """The colour version of a camera. It starts with its own colour processing switched on."""
    if "ExposureTimeAbs" in model.nodes:
        rgb, ratio, preset = "RGB8Packed BGR8Packed", "BalanceRatioAbs", {"LightSourceSelector": choice("Daylight Off")}
    elif "BslInputFilterTime" in model.nodes:
        rgb, ratio = "RGB8 BGR8", "BalanceRatio"
        preset = {"BslLightSourcePreset": choice("Daylight5000K Off"), "BslColorSpace": choice("sRgb Off")}
    else:
        rgb, ratio, preset = "RGB8 BGR8", "BalanceRatio", {"LightSourcePreset": choice("Daylight5000K Off")}
    nodes = {
        "PixelFormat": choice(f"BayerRG8 BayerRG12 Mono8 Mono12 {rgb}", locked=True),
        "BalanceWhiteAuto": choice("Continuous Once Off"),
        "BalanceRatioSelector": choice("Red Green Blue"),
        ratio: NodeDefinition(1.5, high=15.0, step=1 / 64, selector="BalanceRatioSelector"),
    }
    return replace(model, nodes=model.nodes | nodes | preset)


MODELS = {"ace_gige": _ace_gige, "ace_usb": _ace_usb, "ace2": _ace_2, "racer": _racer, "racer2": _racer_2}
