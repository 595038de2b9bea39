"""A light controller, from the station file, and a channel's setting, from a recipe."""

from typing import Annotated, Literal

from pydantic import Field

from station.core.yamlfile import Name, Section, Text


class LightConfig(Section):
    protocol: Literal["gardasoft_rt", "dollar"]
    port: Text


class LightSetting(Section):
    """`intensity` is in percent of the light's rating. Without a pulse, the light is steady."""

    controller: Name
    channel: Annotated[int, Field(ge=1, le=16)]
    intensity: Annotated[float, Field(gt=0, le=1000)]
    pulse_us: Annotated[float, Field(gt=0)] | None = None
    delay_us: Annotated[float, Field(ge=0)] = 0
