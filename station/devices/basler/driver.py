"""The driver for Basler cameras."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pypylon import genicam, pylon

from station.core.camera_config import CameraConfig
from station.core.clock import now_ms
from station.core.errors import Fault
from station.core.reasons import Reason
from station.core.recipe import View
from station.devices.basler.pixels import to_grey
from station.devices.basler.transport import connect
from station.devices.camera import Shot

_BUFFERS = 4


class BaslerCamera:
    def __init__(self, config: CameraConfig, connect: Callable[[CameraConfig], Any] = connect) -> None:
        self._config = config
        self._pixel_format = ""
        with _lost_on_error():
            self._device = connect(config)

    def configure(self, view: View) -> None:
        with _lost_on_error():
            self._device.StopGrabbing()
            self._set("PixelFormat", view.pixel_format)
            self._pixel_format = view.pixel_format
            for offset, side, start, length in (
                ("OffsetX", "Width", self._config.offset_x, self._config.width),
                ("OffsetY", "Height", self._config.offset_y, self._config.height),
            ):
                self._set(offset, 0)
                self._set(side, length or getattr(self._device, side).GetMax() - start)
                self._set(offset, start)
            self._set("TriggerSelector", "FrameStart")
            self._set("TriggerMode", "On")
            self._set("TriggerSource", "Software")
            for automatic in ("ExposureAuto", "GainAuto"):
                getattr(self._device, automatic).TrySetValue("Off")
            self.adjust(view)
            self._set("MaxNumBuffer", _BUFFERS)
            self._device.StartGrabbing(pylon.GrabStrategy_OneByOne)

    def adjust(self, view: View) -> None:
        self._set("ExposureTime", view.exposure_us)
        self._set("Gain", view.gain_db)

    def shoot(self, timeout_ms: int) -> Shot:
        with _lost_on_error():
            self.poll()
            # A trigger sent while the camera is busy would be dropped without a word.
            if not self._device.WaitForFrameTriggerReady(timeout_ms, pylon.TimeoutHandling_Return):
                raise Fault(Reason.FRAME_MISSING, f"not ready for a trigger within {timeout_ms} ms")
            exposed_ms = now_ms()
            self._device.ExecuteSoftwareTrigger()
            result = self._device.RetrieveResult(timeout_ms, pylon.TimeoutHandling_Return)
            if not result.IsValid():
                raise Fault(Reason.FRAME_MISSING, f"no frame within {timeout_ms} ms of the trigger")
            try:
                # A failed buffer still holds a full-size array, and its error code can be 0.
                if not result.GrabSucceeded():
                    return Shot(Fault(Reason.GRAB_FAILED, result.GetErrorDescription() or "failed buffer"), exposed_ms)
                return Shot(to_grey(result.GetArray(), self._pixel_format), exposed_ms)
            finally:
                result.Release()

    def poll(self) -> None:
        # IsOpen and IsGrabbing stay true for a camera that was unplugged.
        if self._device.IsCameraDeviceRemoved():
            raise Fault(Reason.CAMERA_LOST, f"camera {self._config.serial} was removed")

    def close(self) -> None:
        with suppress(genicam.GenericException):
            self._device.DestroyDevice()

    def _set(self, node: str, value: object) -> None:
        try:
            getattr(self._device, node).SetValue(value)
        except genicam.GenericException as error:
            self.poll()
            raise Fault(Reason.CAMERA_SETTING, f"{node} = {value}: {_cause(error)}") from error


@contextmanager
def _lost_on_error() -> Iterator[None]:
    try:
        yield
    except genicam.GenericException as error:
        raise Fault(Reason.CAMERA_LOST, _cause(error)) from error


def _cause(error: Exception) -> str:
    """Without the place in pylon's source."""
    return str(error).partition(" : ")[0]
