"""A camera's wiring, from the station file, and a line scan's settings, from a recipe."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.core.steps import Length, Position
from station.core.yamlfile import Name, Section, Text

IoLine = Annotated[int, Field(ge=1, le=8)]


class WiredTrigger(Section):
    line: IoLine = 1
    edge: Literal["rising", "falling"] = "rising"
    delay_us: Annotated[float, Field(ge=0, le=1_000_000)] = 0
    debounce_us: Annotated[float, Field(ge=0, le=20_000)] = 10


class LineScan(Section):
    lines: Length


class CameraConfig(Section):
    """Without a width or a height, the camera's whole sensor is used."""

    transport: Literal["gige", "usb", "emulator"]
    serial: Name
    width: Length | None = None
    height: Length | None = None
    offset_x: Position = 0
    offset_y: Position = 0
    trigger: WiredTrigger | None = None
    features: Text | None = None
    images: Text | None = None

    @model_validator(mode="after")
    def _images_are_emulated(self) -> Self:
        if self.images and not self.simulated:
            raise ValueError("only the emulator takes images")
        return self

    @property
    def simulated(self) -> bool:
        return self.transport == "emulator"
