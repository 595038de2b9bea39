"""Defines what the line needs from a light controller of any make."""

from typing import Protocol

from station.config import LightSetting


class LightController(Protocol):
    """Sets the lights, on one thread at a time. After a method has raised Fault, the controller must be closed."""

    def set(self, channel: int, setting: LightSetting | None) -> None:
        """Sets a channel, or switches it off, and reads the setting back."""

    def verify(self) -> None:
        """Raises Fault if the controller is gone, reports an error, or has lost a setting."""

    def close(self) -> None: ...
