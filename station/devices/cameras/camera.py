"""Defines what the line needs from a camera of any make."""

from dataclasses import dataclass
from typing import Protocol

from station.domain import Array, Fault
from station.recipe import View


@dataclass(frozen=True)
class Shot:
    """Holds a camera's answer to one trigger: an image in the view's layout, or the fault that prevented it.

    `exposed_ms` is the station's clock when the exposure began. For a line scan, that is the first scan line. `count`
    is the camera's count of the edges on its trigger wire, modulo 65536, including the edge of this shot. It is None
    for a software trigger, and for a damaged frame that has lost the count.
    """

    image: Array | Fault
    exposed_ms: float
    count: int | None = None


class CameraNotFound(Fault):
    """Reports that no connected camera has the serial number that the station file gives."""


class Camera(Protocol):
    """Takes images for the line, on one thread. After a method has raised Fault, the camera must be closed."""

    replays_files: bool
    """Whether it shows stored pictures, as pylon's emulator does. Only such a camera may repeat a frame."""

    def configure(self, view: View) -> None:
        """Applies all of the view's settings, drops any frame on its way, and gets ready for a trigger."""

    def adjust(self, view: View) -> None:
        """Applies only the view's exposure and gain, between two shots."""

    def shoot(self, timeout_ms: int) -> Shot:
        """Triggers by software and waits for that frame. A wired camera then uses its trigger wire again."""

    def wait_for_edge(self, timeout_ms: int) -> Shot | None:
        """Returns the next frame that the wire triggered, or None if no frame is complete yet."""

    def poll(self) -> None:
        """Raises Fault if the camera is gone. The line calls this after each part, and often while it is idle."""

    def close(self) -> None: ...
