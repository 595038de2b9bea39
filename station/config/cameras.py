"""A camera's wiring, from the station file, and a line scan's settings, from a recipe."""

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
    line: IoLine = 1
    edge: Literal["rising", "falling"] = "rising"
    delay_us: Annotated[float, Field(ge=0, le=1_000_000)] = 0
    debounce_us: Annotated[float, Field(ge=0, le=20_000)] = 10


class Strobe(Section):
    """The output that fires the light. A rolling shutter needs the flash window, in which all rows are open."""

    line: IoLine = 2
    during: Literal["exposure", "flash_window"] = "exposure"
    inverted: bool = False


class Encoder(Section):
    """A quadrature encoder on the belt. Lines per step are `multiplier / (pre_divider * divider)`."""

    line_a: IoLine = 2
    line_b: IoLine = 3
    pre_divider: Annotated[int, Field(ge=1, le=128)] = 1
    multiplier: Annotated[int, Field(ge=1, le=32)] = 1
    divider: Annotated[int, Field(ge=1, le=128)] = 1


class LineScan(Section):
    """`lines` is the part's length, or its limit where a signal ends it. Without a rate, the encoder sets the pace.

    `turn_lines` is for a part that turns under the camera: the lines after which its surface must come round again.
    """

    lines: Length
    ends: Literal["count", "signal"] = "count"
    rate_hz: Annotated[float, Field(ge=1, le=1_000_000)] | None = None
    strip_lines: Annotated[int, Field(ge=16, le=4096)] = 256
    stall_ms: Annotated[int, Field(ge=10, le=60_000)] = 500
    turn_lines: Annotated[int, Field(ge=LEAST_OVERLAP_LINES)] | None = None

    @model_validator(mode="after")
    def _strips_keep_coming(self) -> Self:
        if self.rate_hz and (strip_ms := 1000 * self.strip_lines / self.rate_hz) >= self.stall_ms:
            raise ValueError(f"stall_ms ({self.stall_ms}) must exceed the {strip_ms:.0f} ms that a strip takes")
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
    """Without a width or a height, the camera's whole sensor is used."""

    transport: Literal["gige", "usb", "emulator"]
    serial: Name
    width: Length | None = None
    height: Length | None = None
    offset_x: Position = 0
    offset_y: Position = 0
    trigger: WiredTrigger | None = None
    strobe: Strobe | None = None
    encoder: Encoder | None = None
    features: Text | None = None
    images: Text | None = None

    @model_validator(mode="after")
    def _images_are_emulated(self) -> Self:
        if self.images and not self.simulated:
            raise ValueError("only the emulator takes images")
        return self

    @model_validator(mode="after")
    def _inputs_differ(self) -> Self:
        inputs = [self.trigger.line] if self.trigger else []
        inputs += [self.encoder.line_a, self.encoder.line_b] if self.encoder else []
        if len(set(inputs)) < len(inputs):
            raise ValueError("the trigger and the encoder's two phases each need a line of their own")
        return self

    @property
    def simulated(self) -> bool:
        return self.transport == "emulator"
