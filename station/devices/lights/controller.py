"""A light controller, as the line sees it."""

from typing import Protocol

from station.config.lights import LightSetting


class LightController(Protocol):
    """For one thread at a time. A method that raises Fault leaves the controller fit only to be closed."""

    def set(self, channel: int, setting: LightSetting | None) -> None:
        """Set a channel, or switch it off, and read it back."""

    def verify(self) -> None:
        """Raise if the controller is gone, reports trouble, or no longer holds what was set."""

    def close(self) -> None: ...
