"""Reads and writes a camera's settings, and turns pylon's exceptions into faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pypylon import genicam

from station.domain import Fault, Reason

_TOLERANCE = 0.05


class CameraNodes:
    """Accesses a camera's GenICam nodes. pylon accepts any name, so only the access mode shows if a node exists."""

    def __init__(self, device: Any) -> None:
        self._device = device

    def __getitem__(self, name: str) -> Any:
        return getattr(self._device, name)

    def get(self, name: str) -> Any:
        with self.faults_for(name):
            return self[name].GetValue()

    def set(self, name: str, value: object) -> None:
        with self.faults_for(f"{name} = {value}"):
            node = self[name]
            # Some nodes are fixed at the only value that makes sense, such as the direction of an opto-coupled line.
            if node.IsWritable() or not node.IsReadable() or node.GetValue() != value:
                node.SetValue(value)

    def set_all(self, **values: object) -> None:
        """Sets the nodes in the order given, so a selector must come first."""
        for name, value in values.items():
            self.set(name, value)

    def set_near(self, name: str, value: float, slack: float) -> None:
        """Sets a value and reads it back, because a camera rounds to its own steps and reports no error."""
        self.set(name, float(value))
        taken = self.get(name)
        if abs(taken - value) > max(slack, _TOLERANCE * value):
            raise Fault(Reason.CAMERA_SETTING, f"{name} = {value:g}: the camera would use {taken:g}")

    def set_if_present(self, **values: object) -> None:
        for name, value in values.items():
            if self[name].IsWritable():
                self.set(name, value)

    def run(self, name: str) -> None:
        with self.faults_for(name):
            self[name].Execute()

    def choices(self, name: str) -> tuple[str, ...]:
        with self.faults_for(name):
            return tuple(self[name].GetSettableValues())

    def check_present(self) -> None:
        # IsOpen and IsGrabbing stay true for a camera that was unplugged.
        if self._device.IsCameraDeviceRemoved():
            raise Fault(Reason.CAMERA_LOST, "the camera was removed")

    @contextmanager
    def faults_for(self, what: str) -> Iterator[None]:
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
    """Returns pylon's message without the place in pylon's source code."""
    return str(error).partition(" : ")[0]
