"""A camera's settings in the station file, and a line scan's settings in a recipe."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config.yaml_file import Name, Section, Text

MAX_SIDE = 32768

Position = Annotated[int, Field(ge=0, le=MAX_SIDE)]
Length = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Exposure = Annotated[float, Field(gt=0, le=10_000_000)]
IoLine = Annotated[int, Field(ge=1, le=8)]
LEAST_OVERLAP_LINES = 32


class WiredTrigger(Section):
    """A wire on one of the camera's inputs triggers each frame."""

    line: IoLine = 1
    """The number of the camera's input that the wire is connected to."""
    edge: Literal["rising", "falling"] = "rising"
    """The edge of the signal that triggers the camera."""
    delay_us: Annotated[float, Field(ge=0, le=1_000_000)] = 0
    """The time from the edge to the start of the exposure, in microseconds."""
    debounce_us: Annotated[float, Field(ge=0, le=20_000)] = 10
    """The camera ignores pulses that are shorter than this, in microseconds."""


class Strobe(Section):
    """One of the camera's outputs fires the light."""

    line: IoLine = 2
    """The number of the camera's output that the light controller is connected to."""
    during: Literal["exposure", "flash_window"] = "exposure"
    """When the output is active. A rolling shutter needs `flash_window`, in which all rows are exposed."""
    inverted: bool = False
    """Whether the output is low, and not high, while it is active."""


class Encoder(Section):
    """A quadrature encoder on the belt. Each step gives `multiplier / (pre_divider * divider)` scan lines."""

    line_a: IoLine = 2
    """The number of the camera's input for the encoder's phase A."""
    line_b: IoLine = 3
    """The number of the camera's input for the encoder's phase B."""
    pre_divider: Annotated[int, Field(ge=1, le=128)] = 1
    """The camera first divides the encoder's pulses by this number."""
    multiplier: Annotated[int, Field(ge=1, le=32)] = 1
    """The camera then multiplies the pulses by this number."""
    divider: Annotated[int, Field(ge=1, le=128)] = 1
    """The camera finally divides the pulses by this number."""


class LineScan(Section):
    """How a line scan camera builds the frame of one part from scan lines."""

    lines: Length
    """The height of the frame in scan lines. With `ends: signal`, it is the greatest height allowed."""
    ends: Literal["count", "signal"] = "count"
    """With `count`, a part has `lines` scan lines. With `signal`, it lasts while the trigger input is active."""
    rate_hz: Annotated[float, Field(ge=1, le=1_000_000)] | None = None
    """A fixed number of scan lines per second. Without it, the encoder triggers each scan line."""
    strip_lines: Annotated[int, Field(ge=16, le=4096)] = 256
    """The number of scan lines that the camera sends in one transfer, which is called a strip."""
    stall_ms: Annotated[int, Field(ge=10, le=60_000)] = 500
    """The longest wait for the next strip of a part, in milliseconds."""
    turn_lines: Annotated[int, Field(ge=LEAST_OVERLAP_LINES)] | None = None
    """For a part that turns under the camera: the number of scan lines in one full turn."""

    @model_validator(mode="after")
    def _strips_keep_coming(self) -> Self:
        if self.rate_hz and (strip_ms := 1000 * self.strip_lines / self.rate_hz) >= self.stall_ms:
            raise ValueError(f"stall_ms ({self.stall_ms}) must exceed the {strip_ms:.0f} ms that one strip takes")
        return self

    @model_validator(mode="after")
    def _scans_more_than_a_turn(self) -> Self:
        if self.turn_lines and self.lines < self.turn_lines + LEAST_OVERLAP_LINES:
            raise ValueError(f"lines ({self.lines}) must be at least {LEAST_OVERLAP_LINES} more than turn_lines")
        return self

    @property
    def strips(self) -> int:
        return -(-self.lines // self.strip_lines)


class CameraConfig(Section):
    """One camera: how it is connected, which area of its sensor is used, and how it is wired."""

    transport: Literal["gige", "usb", "emulator"]
    """How the camera is connected. The station looks for it only there."""
    serial: Name
    """The camera's serial number."""
    width: Length | None = None
    """The width of the sensor area that is used, in pixels. Without it, the whole width is used."""
    height: Length | None = None
    """The height of the sensor area that is used, in pixels. Without it, the whole height is used."""
    offset_x: Position = 0
    """The distance of that area from the left edge of the sensor, in pixels."""
    offset_y: Position = 0
    """The distance of that area from the top edge of the sensor, in pixels."""
    trigger: WiredTrigger | None = None
    """The wired trigger. Without it, the station triggers the camera by software."""
    strobe: Strobe | None = None
    """The output that fires the light, if the light is pulsed."""
    encoder: Encoder | None = None
    """The belt's encoder, for a line scan camera."""
    features: Text | None = None
    """A `.pfs` file saved by pylon Viewer, with further settings such as packet size, gamma or binning."""
    images: Text | None = None
    """For the emulator only: the images that it shows instead of a test pattern."""

    @model_validator(mode="after")
    def _images_are_emulated(self) -> Self:
        if self.images and not self.simulated:
            raise ValueError("The key images is only for the emulator. Remove it, or set transport to emulator")
        return self

    @model_validator(mode="after")
    def _inputs_differ(self) -> Self:
        inputs = [self.trigger.line] if self.trigger else []
        inputs += [self.encoder.line_a, self.encoder.line_b] if self.encoder else []
        if len(set(inputs)) < len(inputs):
            raise ValueError("The trigger and the encoder's two phases each need an input line of their own")
        return self

    @property
    def simulated(self) -> bool:
        return self.transport == "emulator"
