"""A camera, as the line sees it."""

from dataclasses import dataclass
from typing import Protocol

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.recipe.schema import View


@dataclass(frozen=True)
class Shot:
    """An 8-bit grey image, or the fault that spoiled it.

    `exposed_ms` is when the exposure (of a line scan, the first line) began, by the station's clock.
    `count` is for a wired trigger: the camera's count of the edges on that wire, this frame's included, from any
    start and modulo 65536. It is None where a damaged frame does not say.
    """

    image: Array | Fault
    exposed_ms: float
    count: int | None = None


class Camera(Protocol):
    """For one thread. A method that raises Fault leaves the camera fit only to be closed."""

    replays_files: bool
    """Whether it shows stored pictures, as pylon's emulator does. Only such a camera may repeat a frame."""

    def configure(self, view: View) -> None:
        """Take all of the view's settings, forget any frame on its way, and be ready for a trigger."""

    def adjust(self, view: View) -> None:
        """Take only the exposure and gain, between two shots."""

    def shoot(self, timeout_ms: int) -> Shot:
        """Trigger by software, and wait for that very frame. A wired camera then listens to its wire again."""

    def wait_for_edge(self, timeout_ms: int) -> Shot | None:
        """The next frame that the wire triggered, or None if none is complete yet."""

    def poll(self) -> None:
        """Raise if the camera is gone, and do any upkeep. Called after each part, and often while idle."""

    def close(self) -> None: ...
