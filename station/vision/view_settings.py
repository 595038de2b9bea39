"""How one view of a part is shot."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config import Exposure, LightSetting, LineScan, Name, Section, Text
from station.domain import Array, Fault, PixelLayout, Reason

PixelFormat = Literal[
    "Mono8", "Mono12",
    "BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8",
    "BayerRG12", "BayerBG12", "BayerGR12", "BayerGB12",
    "RGB8", "BGR8",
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
    """The format that the camera sends. A 12-bit format keeps its depth. The views of one camera must share it."""
    colour: bool = False
    """Whether the view is inspected and stored in colour. This needs a Bayer or an RGB `pixel_format`."""
    line_scan: LineScan | None = None
    """The settings of a line-scan camera."""
    lights: Annotated[tuple[LightSetting, ...], Field(max_length=16)] = ()
    """The lights that are switched on for this view."""
    calibration: Text | None = None
    """The name or the path of a calibration. Without it, the view uses the one that was measured for its camera."""

    @model_validator(mode="after")
    def _check_colour(self) -> Self:
        if self.colour and not self.has_colour_camera:
            raise ValueError(
                f"colour: true needs a colour camera, but pixel_format is {self.pixel_format}. "
                "Set pixel_format to the camera's colour format, such as BayerRG8 or RGB8"
            )
        return self

    @property
    def has_colour_camera(self) -> bool:
        return not self.pixel_format.startswith("Mono")

    @property
    def layout(self) -> PixelLayout:
        return PixelLayout(self.colour, deep=self.pixel_format.endswith("12"))

    def unused_colour_note(self, fact: str) -> str:
        """Tells a person that colour is thrown away. `fact` says where the colour is."""
        remedy = "colour: true" if self.has_colour_camera else "colour: true and a colour pixel_format"
        return f"{fact}, but view {self.name} is grey, so the colour is not used. To use it, give the view {remedy}."

    def pixels_of(self, image: Array) -> Array:
        """The image as this view inspects it. In a grey image, a colour view would miss what it was made to see."""
        if self.colour and image.ndim == 2:
            raise Fault(Reason.FRAME_MISMATCH, f"The image is grey, but view {self.name} inspects in colour.")
        return self.layout.reduce(image)
