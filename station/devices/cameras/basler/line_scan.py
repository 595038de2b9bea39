"""Takes images with a line-scan camera."""

from collections import deque
from typing import Any

from pypylon import pylon

from station.config import CameraConfig
from station.devices.cameras.basler.buffer import GrabbedBuffer, RetrieveBuffer
from station.devices.cameras.basler.families import RACER, CameraFamily, Chunk
from station.devices.cameras.basler.line_scan_setup import Racer2Setup, RacerSetup
from station.devices.cameras.basler.nodes import CameraNodes
from station.devices.cameras.basler.strips import StripJoiner, StripReader
from station.devices.cameras.basler.wiring import source_of
from station.devices.cameras.camera import Shot
from station.domain import Fault, Reason
from station.recipe import View
from station.system import now_ms

_POLL_MS = 20
_RATE_TOLERANCE = 0.01


class LineScanAcquisition:
    """Collects each part's strips. It grabs without pause, as a restart for each part can freeze the camera."""

    def __init__(self, device: Any, family: CameraFamily, config: CameraConfig, retrieve: RetrieveBuffer) -> None:
        self._device = device
        self._nodes = CameraNodes(device)
        self._setup = RacerSetup(self._nodes) if family is RACER else Racer2Setup(self._nodes)
        self._encoder = config.encoder
        self._trigger = config.trigger
        self._retrieve = retrieve
        self._shots: deque[Shot] = deque()
        self._parts = 0
        self._strip_ms = 0.0

    def set_triggers(self, view: View) -> tuple[Chunk, ...]:
        if view.line_scan is None:
            raise Fault(Reason.CAMERA_SETTING, f"view {view.name} needs line_scan, as it uses a line-scan camera")
        if view.line_scan.ends == "signal" and not self._trigger:
            raise Fault(Reason.CAMERA_SETTING, "line_scan: 'ends: signal' needs a trigger in the station file")
        self._scan = scan = view.line_scan
        if scan.rate_hz:
            self._setup.use_fixed_rate(scan.rate_hz)
        elif self._encoder:
            self._setup.use_encoder(self._encoder)
        else:
            raise Fault(Reason.CAMERA_SETTING, "line_scan: give rate_hz, or an encoder in the station file")
        self._chunks = self._setup.start_parts(scan, self._trigger)
        self._nodes.set("MaxNumBuffer", min(max(16, 2 * scan.strips), 256))
        return self._chunks.all()

    def check_line_rate(self) -> None:
        # A camera that cannot keep the rate takes a slower one, which would squash the part.
        wanted = self._scan.rate_hz
        if wanted and abs((rate := self._setup.rate_hz()) - wanted) > _RATE_TOLERANCE * wanted:
            raise Fault(Reason.CAMERA_SETTING, f"rate_hz = {wanted:g}: the camera would use {rate:g}")

    def start(self) -> None:
        self._shots.clear()
        self._joiner = StripJoiner(self._scan)
        self._reader = StripReader(self._scan, self._chunks, bool(self._trigger), self._parts)
        self._device.StartGrabbing(pylon.GrabStrategy_OneByOne)
        self._began_in_a_part = self._scan.ends == "signal" and self._part_is_present()

    def wait_for_edge(self, until_ms: float) -> Shot | None:
        while not self._shots:
            if buffer := self._retrieve(min(until_ms, now_ms() + _POLL_MS)):
                self._add_strip(buffer)
            else:
                self._shots += self._check_missing_strip()
            if now_ms() >= until_ms:
                break
        return self._shots.popleft() if self._shots else None

    def shoot(self, until_ms: float) -> Shot:
        if self._trigger:
            raise Fault(
                Reason.CAMERA_SETTING, "a line-scan camera with a trigger wire can take only one view of a part"
            )
        sent_ms = now_ms()
        self._device.ExecuteSoftwareTrigger()
        shot = self.wait_for_edge(until_ms) or self._timed_out(sent_ms)
        if isinstance(shot.image, Fault):
            # The camera may be in the middle of this part, and would then ignore the next trigger.
            self._device.StopGrabbing()
            self._setup.start_parts(self._scan, None)
            self.start()
        return shot

    def _add_strip(self, buffer: GrabbedBuffer) -> None:
        self._strip_ms = now_ms()
        exposed_ms = buffer.exposed_ms or self._strip_ms
        if isinstance(buffer.image, Fault):
            # A damaged strip has no counters. If it was a wired part's first, that part's next strip shows the gap.
            fault = Fault(Reason.LINES_LOST, f"a strip is damaged: {buffer.image.detail}")
            self._shots += (
                self._joiner.fail_part(fault.reason, fault.detail) if self._trigger else [Shot(fault, exposed_ms)]
            )
            return
        shots = self._joiner.add(self._reader.read(buffer, buffer.image, exposed_ms))
        self._parts = self._reader.parts
        if self._began_in_a_part:
            self._began_in_a_part = False
            fault = Fault(Reason.LINES_LOST, "the part was in view before the camera was ready")
            shots += self._joiner.fail_part(fault.reason, fault.detail)
            shots = [Shot(fault, shot.exposed_ms, shot.count) for shot in shots]
        self._shots += shots

    def _check_missing_strip(self) -> list[Shot]:
        if self._joiner.last is None:
            return []
        stalled = now_ms() - self._strip_ms > self._scan.stall_ms
        if self._scan.ends == "count" or self._part_is_present():
            detail = f"no strip arrived for {self._scan.stall_ms} ms after scan line {self._joiner.lines}"
            return self._joiner.fail_part(Reason.BELT_STOPPED, detail) if stalled else []
        made = self._setup.strips_made()
        if made is not None and (shots := self._joiner.end(self._reader.serial_of(made))):
            return shots
        detail = "the last strip is missing" if made is not None else "the last strip is missing, or exactly full"
        return self._joiner.fail_part(Reason.LINES_LOST, detail) if stalled else []

    def _timed_out(self, sent_ms: float) -> Shot:
        if self._scan.rate_hz and self._joiner.last is None:
            raise Fault(Reason.FRAME_MISSING, "no strip arrived in time after the software trigger")
        return Shot(Fault(Reason.BELT_STOPPED, f"only {self._joiner.lines} scan lines arrived in time"), sent_ms)

    def _part_is_present(self) -> bool:
        self._nodes.set("LineSelector", source_of(self._trigger))
        return bool(self._trigger and self._nodes.get("LineStatus") == (self._trigger.edge == "rising"))
