"""Reading and writing a camera's settings, with pylon's exceptions turned into faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pypylon import genicam

from station.domain.errors import Fault
from station.domain.reasons import Reason

_TOLERANCE = 0.05


class CameraNodes:
    """pylon answers to any name, so only a node's access mode tells whether the camera has it."""

    def __init__(self, device: Any) -> None:
        self._device = device

    def __getitem__(self, name: str) -> Any:
        return getattr(self._device, name)

    def get(self, name: str) -> Any:
        with self.refusal(name):
            return self[name].GetValue()

    def set(self, name: str, value: object) -> None:
        with self.refusal(f"{name} = {value}"):
            node = self[name]
            # Some nodes are fixed at the only value that makes sense, such as the direction of an opto-coupled line.
            if node.IsWritable() or not node.IsReadable() or node.GetValue() != value:
                node.SetValue(value)

    def set_all(self, **values: object) -> None:
        """In the order given, so a selector goes first."""
        for name, value in values.items():
            self.set(name, value)

    def set_near(self, name: str, value: float, slack: float) -> None:
        """A camera rounds to its own steps without a word."""
        self.set(name, float(value))
        taken = self.get(name)
        if abs(taken - value) > max(slack, _TOLERANCE * value):
            raise Fault(Reason.CAMERA_SETTING, f"{name} = {value:g}: the camera would use {taken:g}")

    def set_if_present(self, **values: object) -> None:
        for name, value in values.items():
            if self[name].IsWritable():
                self.set(name, value)

    def run(self, name: str) -> None:
        with self.refusal(name):
            self[name].Execute()

    def choices(self, name: str) -> tuple[str, ...]:
        with self.refusal(name):
            return tuple(self[name].GetSettableValues())

    def check_present(self) -> None:
        # IsOpen and IsGrabbing stay true for a camera that was unplugged.
        if self._device.IsCameraDeviceRemoved():
            raise Fault(Reason.CAMERA_LOST, "the camera was removed")

    @contextmanager
    def refusal(self, what: str) -> Iterator[None]:
        try:
            yield
        except genicam.GenericException as error:
            self.check_present()
            # A pulled GigE cable shows as timeouts for some seconds before pylon reports the removal.
            reason = Reason.CAMERA_LOST if isinstance(error, genicam.TimeoutException) else Reason.CAMERA_SETTING
            raise Fault(reason, f"{what}: {_cause(error)}") from error


@contextmanager
def lost_on_error() -> Iterator[None]:
    try:
        yield
    except genicam.GenericException as error:
        raise Fault(Reason.CAMERA_LOST, _cause(error)) from error


def _cause(error: Exception) -> str:
    """Without the place in pylon's source."""
    return str(error).partition(" : ")[0]
