"""Implements `Camera` for Basler's area and line-scan cameras."""

import math
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pypylon import genicam, pylon

from station.config import CameraConfig
from station.devices.cameras.basler import settings, wiring
from station.devices.cameras.basler.area import AreaAcquisition
from station.devices.cameras.basler.buffer import GrabbedBuffer, ZeroCopyBuffers, convert_pixels, read_chunks
from station.devices.cameras.basler.camera_clock import MAX_CLOCK_ERROR_MS, CameraClock
from station.devices.cameras.basler.colour_processing import ColourProcessing
from station.devices.cameras.basler.families import EMULATOR, Chunk, family_of
from station.devices.cameras.basler.line_scan import LineScanAcquisition
from station.devices.cameras.basler.nodes import CameraNodes, lost_on_error
from station.devices.cameras.basler.transport import open_pylon_device
from station.devices.cameras.camera import Shot
from station.domain import Array, Fault, Reason
from station.recipe import View
from station.system import now_ms


class BaslerCamera:
    """Drives one Basler camera. A simulation passes its own `connect`, to stand in for pylon's device."""

    def __init__(self, config: CameraConfig, connect: Callable[[CameraConfig], Any] = open_pylon_device) -> None:
        self._config = config
        self._chunks: tuple[Chunk, ...] = ()
        self._zero_copy = ZeroCopyBuffers()
        with lost_on_error():
            # pylon's camera object holds a thread and 34 file descriptors until Python frees it. All other references
            # are weak, so that close() frees it at once.
            self._owned = connect(config)
            self._device = weakref.proxy(self._owned)
            try:
                self._set_up()
            except BaseException:
                self.close()
                raise

    def configure(self, view: View) -> None:
        with lost_on_error():
            self._device.StopGrabbing()
            settings.disable_automatic_features(self._nodes, self._family)
            self._chunks = self._acquisition.set_triggers(view)
            wiring.enable_chunks(self._nodes, self._chunks)
            self._colour_processing.restore()
            settings.set_window(self._nodes, self._config, view)
            if view.colour:
                self._colour_processing.switch_off()
            self._configured_view = view
            self.adjust(view)
            self._acquisition.start()

    def adjust(self, view: View) -> None:
        with lost_on_error():
            settings.set_exposure(self._nodes, self._family, view)
            if isinstance(self._acquisition, LineScanAcquisition):
                self._acquisition.check_line_rate()

    def shoot(self, timeout_ms: int) -> Shot:
        with lost_on_error():
            return self._acquisition.shoot(now_ms() + timeout_ms)

    def wait_for_edge(self, timeout_ms: int) -> Shot | None:
        self.poll()
        with lost_on_error():
            return self._acquisition.wait_for_edge(now_ms() + timeout_ms)

    def poll(self) -> None:
        with lost_on_error():
            self._nodes.check_present()
            self._zero_copy.release_unused()
            if self._clock:
                self._clock.refresh()
            if isinstance(self._acquisition, AreaAcquisition):
                self._acquisition.refresh_readiness()

    def close(self) -> None:
        device, self._owned = self._owned, None
        if device is not None:
            with suppress(genicam.GenericException):
                device.DestroyDevice()

    def _set_up(self) -> None:
        info = self._device.GetDeviceInfo()
        self._family = family = family_of(info.GetModelName(), info.GetDeviceClass())
        self.replays_files = family is EMULATOR
        self._nodes = CameraNodes(self._device)
        settings.reset_settings(self._device, family, self._config)
        self._colour_processing = ColourProcessing(self._nodes)
        wiring.set_up_io_lines(self._nodes, family, self._config)
        self._clock = CameraClock(self._nodes, *family.latch) if family.latch else None
        self._acquisition: AreaAcquisition | LineScanAcquisition
        if family.is_line_scan:
            self._acquisition = LineScanAcquisition(self._device, family, self._config, self._retrieve)
        else:
            self._acquisition = AreaAcquisition(self._device, family, self._config, self._clock, self._retrieve)

    def _retrieve(self, until_ms: float) -> GrabbedBuffer | None:
        result = self._device.RetrieveResult(max(0, math.ceil(until_ms - now_ms())), pylon.TimeoutHandling_Return)
        if not result.IsValid():
            self._nodes.check_present()
            return None
        wrapped = None
        try:
            # A scan's strips are copied as they are joined, and other formats as they are converted.
            if (
                self._configured_view.pixel_format == "Mono8"
                and not self._family.is_line_scan
                and self._is_complete(result)
            ):
                wrapped = self._zero_copy.wrap(result)
            return self._unpack(result, wrapped)
        finally:
            if wrapped is None:
                result.Release()

    def _unpack(self, result: Any, wrapped: Array | None) -> GrabbedBuffer:
        exposed_ms = self._exposed_ms(result)
        origin = result.GetTimeStamp(), exposed_ms, result.GetBlockID()
        if not self._is_complete(result):
            problem = result.GetErrorDescription() or "the camera delivered an incomplete image"
        elif self._clock and (exposed_ms is None or exposed_ms > now_ms() + MAX_CLOCK_ERROR_MS):
            problem = "the frame's timestamp is missing or lies in the future"
        elif (numbers := read_chunks(result, self._chunks)) is None:
            problem = "the frame arrived without the camera's counters"
        else:
            return GrabbedBuffer(
                convert_pixels(result.GetArray(), self._configured_view) if wrapped is None else wrapped,
                *origin,
                numbers,
            )
        return GrabbedBuffer(Fault(Reason.GRAB_FAILED, problem), *origin)

    def _is_complete(self, result: Any) -> bool:
        # A failed buffer still holds a full-size array, and its error code can be 0.
        return bool(result.GrabSucceeded())

    def _exposed_ms(self, result: Any) -> float | None:
        ticks = result.GetTimeStamp()
        return self._clock.to_station_ms(ticks) if self._clock and ticks else None
