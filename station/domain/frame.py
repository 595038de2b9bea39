"""Frames: the pictures that a camera or a file delivers for a part."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from station.domain.arrays import Array, image_size
from station.domain.errors import Fault


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a part. Its pixels are shared between threads and never copied, so nobody may change them.

    The shape and the type of `pixels` show whether they are grey or colour, and have 8 or 16 bits: see `pixels.py`.
    `time_ms` is the time of the exposure on the station's clock. A frame from a file has no camera and no time.
    """

    pixels: Array
    camera: str = ""
    time_ms: float | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height in pixels."""
        return image_size(self.pixels)


def frames_from_pixels(pixels: Mapping[str, Array]) -> dict[str, Frame]:
    """Make a frame of each view's image, for images that were read from files or were rendered."""
    return {view: Frame(image) for view, image in pixels.items()}


@dataclass(frozen=True)
class CameraFrames:
    """What one camera delivers for one part: a frame for each of its views, or a fault.

    `first_ms` and `last_ms` are the times of the first and the last exposure on the station's clock.
    `count` is the camera's own count of the edges on its trigger wire, if it has one.
    """

    camera: str
    first_ms: float
    last_ms: float
    frames: Mapping[str, Frame] = field(default_factory=dict)
    fault: Fault | None = None
    count: int | None = None
