"""What one camera delivers for one part."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from station.domain.arrays import Array
from station.domain.errors import Fault


@dataclass(frozen=True)
class CameraFrames:
    """Frames by view, and when the first and the last were exposed, by the station's clock.

    `count` is the camera's count of the edges on its trigger wire, where it has one.
    """

    camera: str
    first_ms: float
    last_ms: float
    frames: Mapping[str, Array] = field(default_factory=dict)
    fault: Fault | None = None
    count: int | None = None
