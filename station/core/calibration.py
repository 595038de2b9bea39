"""A calibration: what one camera's pixels measure."""

from typing import Annotated, Literal

from pydantic import Field

from station.core.steps import Length
from station.core.yamlfile import Name, Section

Scale = Annotated[float, Field(gt=0, le=100)]


class Calibration(Section):
    """Holds for the camera with this serial number, at this frame size. The scale is x, then y."""

    format: Literal[1] = 1
    serial: Name
    width: Length
    height: Length | None = None
    mm_per_pixel: tuple[Scale, Scale]
