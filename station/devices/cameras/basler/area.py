"""Takes images with an area camera, triggered by wire, by software, or by software between two wired triggers."""

import time
from collections import deque
from typing import Any

from pypylon import pylon

from station.config import CameraConfig
from station.devices.cameras.basler.buffer import COUNT_WRAP, MAX_ZERO_COPY_BUFFERS, GrabbedBuffer, RetrieveBuffer
from station.devices.cameras.basler.camera_clock import CameraClock
from station.devices.cameras.basler.families import CameraFamily, Chunk
from station.devices.cameras.basler.nodes import CameraNodes
from station.devices.cameras.basler.wiring import set_trigger, source_of
from station.devices.cameras.camera import Shot
from station.domain import Fault, Reason
from station.recipe import View
from station.system import now_ms

_BUFFERS = 4
_BUFFERS_WIRED = 16
_START_TIMEOUT_MS = 2000


class AreaAcquisition:
    """Triggers an area camera, and matches each frame to the trigger that caused it."""

    def __init__(
        self,
        device: Any,
        family: CameraFamily,
        config: CameraConfig,
        clock: CameraClock | None,
        retrieve: RetrieveBuffer,
    ) -> None:
        self._device = device
        self._nodes = CameraNodes(device)
        self._family = family
        self._trigger = config.trigger
        self._clock = clock
        self._retrieve = retrieve
        self._waiting_shots: deque[Shot] = deque(maxlen=_BUFFERS_WIRED)
        self._software_counted = 0
        self._may_be_busy = False

    def set_triggers(self, view: View) -> tuple[Chunk, ...]:
        """Sets up the triggers, and returns the chunks that each frame must carry."""
        if view.line_scan:
            raise Fault(Reason.CAMERA_SETTING, f"line_scan: the {self._family.name} is not a line-scan camera")
        self._waiting_shots.clear()
        set_trigger(self._nodes, self._family, "FrameStart", self._trigger)
        self._nodes.set("MaxNumBuffer", MAX_ZERO_COPY_BUFFERS + (_BUFFERS_WIRED if self._trigger else _BUFFERS))
        return (self._family.edges,) if self._trigger and self._family.edges else ()

    def start(self) -> None:
        # Any other strategy drops frames that wait.
        self._device.StartGrabbing(pylon.GrabStrategy_OneByOne)
        self._await_ready(now_ms() + _START_TIMEOUT_MS)
        self._may_be_busy = False

    def refresh_readiness(self) -> None:
        """Asking whether the camera is ready takes a millisecond, which is better spent between two parts."""
        if self._may_be_busy:
            self._may_be_busy = not self._device.WaitForFrameTriggerReady(1, pylon.TimeoutHandling_Return)

    def wait_for_edge(self, until_ms: float) -> Shot | None:
        if self._waiting_shots:
            return self._waiting_shots.popleft()
        buffer = self._retrieve(until_ms)
        return self._wired_shot(buffer) if buffer else None

    def shoot(self, until_ms: float) -> Shot:
        if self._trigger and self._clock:
            return self._shoot_between_edges(self._clock, self._trigger.delay_us, until_ms)
        if self._may_be_busy:
            self._await_ready(until_ms)
        self._may_be_busy, sent_ms = True, now_ms()
        self._device.ExecuteSoftwareTrigger()
        buffer = self._next_buffer(until_ms)
        return Shot(buffer.image, buffer.exposed_ms or sent_ms)

    def _shoot_between_edges(self, clock: CameraClock, delay_us: float, until_ms: float) -> Shot:
        """Frames from the wire may arrive before and after ours. The timestamps show which frame is ours."""
        sent_ms = now_ms()
        first, last = self._trigger_with_wire_disabled(clock, delay_us, until_ms)
        while (buffer := self._next_buffer(until_ms)).ticks < first:
            self._waiting_shots.append(self._wired_shot(buffer))
        self._software_counted += self._family.counts_software
        if buffer.ticks > last:
            self._waiting_shots.append(self._wired_shot(buffer))
            return Shot(Fault(Reason.FRAME_MISSING, "the software trigger's frame was lost"), sent_ms)
        return Shot(buffer.image, buffer.exposed_ms or sent_ms)

    def _trigger_with_wire_disabled(self, clock: CameraClock, delay_us: float, until_ms: float) -> tuple[int, int]:
        """Returns the camera's clock just before the software trigger, and after its exposure began."""
        self._nodes.set("TriggerSource", "Software")
        if delay_us:
            # An edge may still be waiting out its delay inside the camera.
            time.sleep(delay_us / 1e6)
            self._nodes.set(self._family.delay, 0.0)
        self._await_ready(until_ms)
        first = clock.ticks()
        self._device.ExecuteSoftwareTrigger()
        self._await_ready(until_ms)
        last = clock.ticks()
        if delay_us:
            self._nodes.set(self._family.delay, float(delay_us))
        self._nodes.set("TriggerSource", source_of(self._trigger))
        return first, last

    def _wired_shot(self, buffer: GrabbedBuffer) -> Shot:
        triggers = buffer.numbers.get(self._family.edges) if self._family.edges else None
        count = None if triggers is None else (triggers - self._software_counted) % COUNT_WRAP
        # Only a damaged frame lacks a timestamp.
        return Shot(buffer.image, buffer.exposed_ms or now_ms(), count)

    def _await_ready(self, until_ms: float) -> None:
        # A busy camera drops a trigger and reports no error.
        timeout_ms = max(1, round(until_ms - now_ms()))
        if not self._device.WaitForFrameTriggerReady(timeout_ms, pylon.TimeoutHandling_Return):
            self._nodes.check_present()
            raise Fault(Reason.FRAME_MISSING, f"the camera was not ready for a trigger within {timeout_ms} ms")

    def _next_buffer(self, until_ms: float) -> GrabbedBuffer:
        if buffer := self._retrieve(until_ms):
            return buffer
        raise Fault(Reason.FRAME_MISSING, "no frame arrived in time after the software trigger")
