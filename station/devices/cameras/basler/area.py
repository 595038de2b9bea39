"""Shots from an area camera: by wire, by software, or by software between two edges on the wire."""

import time
from collections import deque
from typing import Any

from pypylon import pylon

from station.config.cameras import CameraConfig
from station.devices.cameras.basler.buffer import COUNT_WRAP, GrabbedBuffer, RetrieveBuffer
from station.devices.cameras.basler.camera_clock import CameraClock
from station.devices.cameras.basler.families import CameraFamily, Chunk
from station.devices.cameras.basler.nodes import CameraNodes
from station.devices.cameras.basler.wiring import set_trigger, source_of
from station.devices.cameras.basler.zero_copy import MAX_ZERO_COPY_BUFFERS
from station.devices.cameras.camera import Shot
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.schema import View
from station.system.clock import now_ms

_BUFFERS = 4
_BUFFERS_WIRED = 16
_SETTLE_MS = 2000


class AreaAcquisition:
    def __init__(
        self,
        device: Any,
        family: CameraFamily,
        config: CameraConfig,
        timebase: CameraClock | None,
        retrieve: RetrieveBuffer,
    ) -> None:
        self._device = device
        self._nodes = CameraNodes(device)
        self._family = family
        self._wire = config.trigger
        self._timebase = timebase
        self._retrieve = retrieve
        self._held: deque[Shot] = deque(maxlen=_BUFFERS_WIRED)
        self._software_counted = 0
        self._may_be_busy = False

    def arm(self, view: View) -> tuple[Chunk, ...]:
        """Set the triggers, and name the chunks that frames must carry."""
        if view.line_scan:
            raise Fault(Reason.CAMERA_SETTING, f"line_scan: the {self._family.name} is not a line-scan camera")
        self._held.clear()
        set_trigger(self._nodes, self._family, "FrameStart", self._wire)
        self._nodes.set("MaxNumBuffer", MAX_ZERO_COPY_BUFFERS + (_BUFFERS_WIRED if self._wire else _BUFFERS))
        return (self._family.edges,) if self._wire and self._family.edges else ()

    def start(self) -> None:
        # Any other strategy drops frames that wait.
        self._device.StartGrabbing(pylon.GrabStrategy_OneByOne)
        self._await_ready(now_ms() + _SETTLE_MS)
        self._may_be_busy = False

    def settle(self) -> None:
        """Asking whether the camera is ready takes a millisecond, which is better spent between two parts."""
        if self._may_be_busy:
            self._may_be_busy = not self._device.WaitForFrameTriggerReady(1, pylon.TimeoutHandling_Return)

    def wait_for_edge(self, until_ms: float) -> Shot | None:
        if self._held:
            return self._held.popleft()
        frame = self._retrieve(until_ms)
        return self._wired_shot(frame) if frame else None

    def shoot(self, until_ms: float) -> Shot:
        if self._wire and self._timebase:
            return self._shoot_between_edges(self._timebase, self._wire.delay_us, until_ms)
        if self._may_be_busy:
            self._await_ready(until_ms)
        self._may_be_busy, sent_ms = True, now_ms()
        self._device.ExecuteSoftwareTrigger()
        frame = self._next_frame(until_ms)
        return Shot(frame.image, frame.exposed_ms or sent_ms)

    def _shoot_between_edges(self, timebase: CameraClock, delay_us: float, until_ms: float) -> Shot:
        """Frames of the wire may come before and after ours. Only ours was exposed while the wire was off."""
        sent_ms = now_ms()
        first, last = self._trigger_off_wire(timebase, delay_us, until_ms)
        while (frame := self._next_frame(until_ms)).ticks < first:
            self._held.append(self._wired_shot(frame))
        self._software_counted += self._family.counts_software
        if frame.ticks > last:
            self._held.append(self._wired_shot(frame))
            return Shot(Fault(Reason.FRAME_MISSING, "the software trigger's frame was lost"), sent_ms)
        return Shot(frame.image, frame.exposed_ms or sent_ms)

    def _trigger_off_wire(self, timebase: CameraClock, delay_us: float, until_ms: float) -> tuple[int, int]:
        """The camera's clock before the trigger, and after its exposure began."""
        self._nodes.set("TriggerSource", "Software")
        if delay_us:
            # An edge may still be waiting out its delay inside the camera.
            time.sleep(delay_us / 1e6)
            self._nodes.set(self._family.delay, 0.0)
        self._await_ready(until_ms)
        first = timebase.ticks()
        self._device.ExecuteSoftwareTrigger()
        self._await_ready(until_ms)
        last = timebase.ticks()
        if delay_us:
            self._nodes.set(self._family.delay, float(delay_us))
        self._nodes.set("TriggerSource", source_of(self._wire))
        return first, last

    def _wired_shot(self, frame: GrabbedBuffer) -> Shot:
        triggers = frame.numbers.get(self._family.edges) if self._family.edges else None
        count = None if triggers is None else (triggers - self._software_counted) % COUNT_WRAP
        # Only a spoiled frame lacks a timestamp.
        return Shot(frame.image, frame.exposed_ms or now_ms(), count)

    def _await_ready(self, until_ms: float) -> None:
        # A trigger that finds the camera busy is dropped without a word.
        timeout_ms = max(1, round(until_ms - now_ms()))
        if not self._device.WaitForFrameTriggerReady(timeout_ms, pylon.TimeoutHandling_Return):
            self._nodes.check_present()
            raise Fault(Reason.FRAME_MISSING, f"not ready for a trigger within {timeout_ms} ms")

    def _next_frame(self, until_ms: float) -> GrabbedBuffer:
        if frame := self._retrieve(until_ms):
            return frame
        raise Fault(Reason.FRAME_MISSING, "no frame came in time for the software trigger")
