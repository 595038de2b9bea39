"""A camera, as the line sees it."""

from dataclasses import dataclass
from typing import Protocol

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.recipe import View


@dataclass(frozen=True)
class Shot:
    """An 8-bit grey image, or the fault that spoiled it. `exposed_ms` is by the station's clock."""

    image: Array | Fault
    exposed_ms: float


class Camera(Protocol):
    """For one thread. A method that raises Fault leaves the camera fit only to be closed."""

    def configure(self, view: View) -> None:
        """Take all of the view's settings, forget any frame on its way, and be ready for a trigger."""

    def adjust(self, view: View) -> None:
        """Take only the exposure and gain, between two shots."""

    def shoot(self, timeout_ms: int) -> Shot:
        """Trigger by software, and wait for that very frame."""

    def poll(self) -> None:
        """Raise if the camera is gone."""

    def close(self) -> None: ...
