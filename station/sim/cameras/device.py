"""Stands in for an opened `pylon.InstantCamera`."""

import time
from typing import NoReturn

from pypylon import genicam, pylon

from station.sim.cameras.area_sensor import AreaSensor
from station.sim.cameras.models import CameraModel
from station.sim.cameras.nodes import SimulatedParameter
from station.sim.cameras.stream import ImageStream, SimulatedGrabResult
from station.system import now_ms


class SimulatedPylonDevice:
    """Offers pylon's methods to the driver. As in pylon, a camera that was unplugged must be opened again."""

    def __init__(self, model: CameraModel, sensor: AreaSensor, stream: ImageStream) -> None:
        self.removed = self.destroyed = False
        self._model, self._sensor, self._stream = model, sensor, stream

    def __getattr__(self, name: str) -> SimulatedParameter:
        return SimulatedParameter(self._sensor.nodes, name, self._require_connected)

    def GetDeviceInfo(self) -> CameraModel:
        return self._model

    def GetNodeMap(self) -> NoReturn:
        raise genicam.RuntimeException("a simulated camera takes no feature file")

    def IsCameraDeviceRemoved(self) -> bool:
        return self.removed

    def StartGrabbing(self, strategy: int) -> None:
        with self._stream.changed:
            self._require_connected()
            if self._sensor.nodes.grabbing or strategy != pylon.GrabStrategy_OneByOne:
                raise genicam.RuntimeException("already grabbing, or a strategy that is not simulated")
            self._sensor.start()

    def StopGrabbing(self) -> None:
        with self._stream.changed:
            if not self.removed and not self.destroyed:
                self._sensor.stop()

    def WaitForFrameTriggerReady(self, timeout_ms: int, handling: int) -> bool:
        self._require_connected()
        wait_ms = self._sensor.busy_ms[1] - now_ms()
        if wait_ms > 0:
            time.sleep(min(wait_ms, timeout_ms) / 1000)
        return self._sensor.nodes.grabbing and wait_ms <= timeout_ms

    def ExecuteSoftwareTrigger(self) -> None:
        self.TriggerSoftware.Execute()

    def RetrieveResult(self, timeout_ms: int, handling: int) -> SimulatedGrabResult:
        if self.removed or self.destroyed:
            time.sleep(timeout_ms / 1000)
            return SimulatedGrabResult()
        return self._stream.retrieve(timeout_ms)

    def DestroyDevice(self) -> None:
        with self._stream.changed:
            self.StopGrabbing()
            self.destroyed = True

    def _require_connected(self) -> None:
        if self.removed or self.destroyed:
            raise genicam.RuntimeException("the device has been removed or destroyed")
