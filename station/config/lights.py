"""A light controller's settings in the station file, and a light's settings in a recipe."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config.yaml_file import Name, Section, Text

LightProtocol = Literal["gardasoft_rt", "dollar"]


class LightConfig(Section):
    """One light controller on a serial port."""

    protocol: LightProtocol
    """`gardasoft_rt` is for Gardasoft RT controllers. `dollar` is for those with commands such as `$320381E`."""
    port: Text
    """The serial port, such as `COM3`. On Linux, use the `by-id` path, which stays the same after replugging."""
    channels: Annotated[int, Field(ge=1, le=8)] = 4
    """The number of channels that the controller has. All are switched off when the port is opened."""
    marker: Literal["$", "#"] = "$"
    """For the `dollar` protocol only: the first character of each command."""

    @model_validator(mode="after")
    def _marker_has_a_use(self) -> Self:
        if self.marker != "$" and self.protocol != "dollar":
            raise ValueError("Only the dollar protocol has a marker. Remove the key marker")
        return self


class LightSetting(Section):
    """How one channel of a light controller shines while a view is taken."""

    controller: Name
    """The controller's name in the station file."""
    channel: Annotated[int, Field(ge=1, le=16)]
    """The controller's channel, counted from 1."""
    intensity: Annotated[float, Field(gt=0, le=1000)]
    """The brightness, in percent of the light's rating. More than 100 needs a pulse."""
    pulse_us: Annotated[float, Field(gt=0)] | None = None
    """The length of the flash, in microseconds. Without it, the light is steady."""
    delay_us: Annotated[float, Field(ge=0)] = 0
    """The time from the camera's strobe signal to the flash, in microseconds."""
