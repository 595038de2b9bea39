"""Simulates a Basler camera, with its wires and the faults that tests inject."""

from collections import deque
from collections.abc import Callable

import cv2
import numpy as np
from pypylon import genicam

from station.config import CameraConfig
from station.domain import Array, Fault, Reason, grey_level
from station.sim.cameras.area_sensor import AreaSensor
from station.sim.cameras.device import SimulatedPylonDevice
from station.sim.cameras.line_scan_sensor import LineScanSensor
from station.sim.cameras.models import MODELS, with_colour_sensor
from station.sim.cameras.stream import ImageStream
from station.system import now_ms

_TRIGGER_INPUT = "Line1"


class SimulatedCamera:
    """Stands in for one camera, and may be called from any thread. Its trigger wire is on input 1.

    `scene` returns what the camera sees at a time; for a line scan, that is the whole part. It is called without a
    lock, and its array must not be changed afterwards. A scene that repeats needs `with_noise`, or the line reports a
    frozen camera. Settings and counters are kept when the camera is closed, but not when it is unplugged.
    """

    def __init__(
        self, family: str, serial: str, scene: Callable[[float], Array], size: tuple[int, int], *, colour: bool = False
    ) -> None:
        self.serial = serial
        self.model = with_colour_sensor(MODELS[family](*size)) if colour else MODELS[family](*size)
        self._scene = scene
        self._stream = ImageStream(gige=self.model.device_class == "BaslerGigE")
        self._lock = self._stream.changed
        self._device: SimulatedPylonDevice | None = None
        self._plugged = True
        self._refusals = 0
        self._power_up()

    @property
    def is_held(self) -> bool:
        return self._device is not None and not self._device.destroyed

    def connect(self, config: CameraConfig) -> SimulatedPylonDevice:
        with self._lock:
            if not self._plugged or config.serial != self.serial:
                raise Fault(Reason.CAMERA_LOST, f"no {config.transport} camera has serial number {config.serial}")
            if self._refusals or self.is_held:
                self._refusals = max(0, self._refusals - 1)
                raise genicam.RuntimeException("The device is controlled by another application")
            self._device = SimulatedPylonDevice(self.model, self.sensor, self._stream)
            return self._device

    def edge(self, at_ms: float | None = None) -> None:
        """Sends one pulse on the trigger wire, now or at a time just past."""
        self._pulse(_TRIGGER_INPUT, now_ms() if at_ms is None else at_ms)

    def unplug(self) -> None:
        with self._lock:
            if self._device:
                self._device.removed = True
            self._device, self._plugged = None, False
            self.sensor.stop()

    def plug(self) -> None:
        with self._lock:
            if not self._plugged:
                self._plugged = True
                self._power_up()

    def refuse_opens(self, times: int) -> None:
        with self._lock:
            self._refusals = times

    def fail_next_buffer(self, after: int = 0) -> None:
        """Makes a buffer arrive at full size with the previous frame's pixels, after `after` normal frames."""
        with self._lock:
            self._stream.frame_faults.extend([""] * after + ["failed"])

    def lose_next_frame(self, after: int = 0) -> None:
        with self._lock:
            self._stream.frame_faults.extend([""] * after + ["lost"])

    def freeze(self, frames: int = 1) -> None:
        """Repeats the last few frames or strips, each time with a new timestamp and new counters."""
        with self._lock:
            self._stream.frozen_frames = deque(list(self._stream.latest)[-frames:])

    def unfreeze(self) -> None:
        with self._lock:
            self._stream.frozen_frames.clear()

    def ignore_next_trigger(self) -> None:
        with self._lock:
            self.sensor.triggers_to_ignore += 1

    def delay_frames(self, ms: float) -> None:
        with self._lock:
            self._stream.delay_ms = ms

    def hang(self, seconds: float) -> None:
        with self._lock:
            self._stream.hang_s = seconds

    def set_counter(self, value: int) -> None:
        """Sets the count of triggers. Call it after opening the camera, which may reset the count."""
        with self._lock:
            self.sensor.counters.preset_triggers(_TRIGGER_INPUT, value)

    def stop_belt(self, after_lines: int = 0) -> None:
        """Stops the belt after that many more scan lines."""
        with self._lock:
            self._line_scan_sensor.travel = after_lines
            self._line_scan_sensor.move()

    def start_belt(self) -> None:
        with self._lock:
            self._line_scan_sensor.travel = None
            self._line_scan_sensor.move()

    def lose_lines(self, lines: int) -> None:
        """The next strip reports that many line triggers that found the camera busy."""
        with self._lock:
            self._line_scan_sensor.lines_to_miss = lines

    @property
    def _line_scan_sensor(self) -> LineScanSensor:
        if not isinstance(self.sensor, LineScanSensor):
            raise TypeError(f"{self.model.name} is an area camera")
        return self.sensor

    def _power_up(self) -> None:
        scans = "LineStart" in self.model.nodes["TriggerSelector"].choices
        self.sensor: AreaSensor = (LineScanSensor if scans else AreaSensor)(self.model, self._stream)
        self.sensor.nodes.commands["TriggerSoftware"] = lambda: self._pulse("Software", now_ms())

    def _pulse(self, source: str, at_ms: float) -> None:
        at_ms += self.sensor.delay_ms()
        picture = self._scene(at_ms)
        with self._lock:
            self.sensor.trigger(source, at_ms, picture)


def with_noise(picture: Array) -> Array:
    """Returns a copy in which a random half of the pixels are one grey level off."""
    bits = np.frombuffer(np.random.default_rng().bytes(picture.size), np.uint8).reshape(picture.shape)
    noise = (bits & 1).view(np.int8) - (bits >> 7).view(np.int8)
    if picture.dtype == np.uint16:
        return cv2.add(picture, noise * np.int16(grey_level(picture)), dtype=cv2.CV_16U)
    return cv2.add(picture, noise, dtype=cv2.CV_8U)
