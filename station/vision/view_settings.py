"""How one view of a part is shot."""

from typing import Annotated, Literal

from pydantic import Field

from station.config import Exposure, LightSetting, LineScan, Name, Section, Text

PixelFormat = Literal[
    "Mono8", "Mono12",
    "BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8",
    "BayerRG12", "BayerBG12", "BayerGR12", "BayerGB12",
]  # fmt: skip


class ViewSettings(Section):
    """The camera, the lights and the calibration of a view. The recipe's `View` adds the regions to them."""

    name: Name
    """The name of the view in records and messages."""
    camera: Name
    """The name of a camera in the station file."""
    exposure_us: Exposure
    """The exposure time, in microseconds."""
    gain_db: Annotated[float, Field(ge=0, le=48)] = 0
    """The gain, for a camera that takes decibels. On other cameras, 0 means the lowest gain."""
    gain_raw: Annotated[int, Field(ge=0, le=65535)] | None = None
    """The gain in the camera's own steps, for ace GigE and racer cameras."""
    pixel_format: PixelFormat = "Mono8"
    """The format that the camera sends. Each format becomes 8-bit grey. The views of one camera must share it."""
    colour: bool = False
    """Whether the view is inspected and stored in colour. This needs a Bayer or an RGB `pixel_format`."""
    line_scan: LineScan | None = None
    """The settings of a line-scan camera."""
    lights: Annotated[tuple[LightSetting, ...], Field(max_length=16)] = ()
    """The lights that are switched on for this view."""
    calibration: Text | None = None
    """The name or the path of a calibration. Without it, the view uses the one that was measured for its camera."""
