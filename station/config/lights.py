"""A light controller, from the station file, and a channel's setting, from a recipe."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config.yaml_file import Name, Section, Text

LightProtocol = Literal["gardasoft_rt", "dollar"]


class LightConfig(Section):
    """The station owns channels 1 to `channels`. `marker` is the first byte of the dollar protocol's frames."""

    protocol: LightProtocol
    port: Text
    channels: Annotated[int, Field(ge=1, le=8)] = 4
    marker: Literal["$", "#"] = "$"

    @model_validator(mode="after")
    def _marker_has_a_use(self) -> Self:
        if self.marker != "$" and self.protocol != "dollar":
            raise ValueError("only the dollar protocol has a marker")
        return self


class LightSetting(Section):
    """`intensity` is in percent of the light's rating. Without a pulse, the light is steady."""

    controller: Name
    channel: Annotated[int, Field(ge=1, le=16)]
    intensity: Annotated[float, Field(gt=0, le=1000)]
    pulse_us: Annotated[float, Field(gt=0)] | None = None
    delay_us: Annotated[float, Field(ge=0)] = 0
