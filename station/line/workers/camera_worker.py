"""The thread that owns one camera, and takes each part's shots with it."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from station.devices.cameras.camera import Camera, Shot
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.frame import CameraFrames, Frame
from station.domain.reasons import Reason
from station.line.tracking.part import Part
from station.line.workers.device_worker import DeviceWorker
from station.line.workers.light_worker import LightWorker
from station.line.workers.repeated_frames import FrameHistory
from station.recipe.schema import Recipe, View
from station.system.clock import now_ms

_LISTEN_MS = 20


@dataclass(frozen=True)
class Outlets:
    """Where a camera's news goes: shots asked for by part, shots that the wire started, and its faults."""

    captured: Callable[[int, CameraFrames], object]
    edge: Callable[[CameraFrames], object]
    report: Callable[[str, Fault | None], object]


class CameraWorker(DeviceWorker):
    """Between parts, camera and lights stand ready for the first view. Further views follow by software trigger."""

    def __init__(
        self,
        name: str,
        open_camera: Callable[[], Camera],
        lamps: Sequence[LightWorker],
        outlets: Outlets,
        *,
        wired: bool,
    ) -> None:
        super().__init__(f"camera {name}", outlets.report)
        self._camera_name = name
        self._open_camera = open_camera
        self._lamps = lamps
        self._outlets = outlets
        self._wired = wired
        self._camera: Camera | None = None
        self._opened_ahead: Camera | None = None
        # It outlasts a reopening, since the camera may still be frozen afterwards.
        self._history = FrameHistory()
        self._first_view_since_ms = 0.0
        self._awaited: tuple[Future[Array], float] | None = None

    def expose(self, part: Part) -> None:
        self.submit(partial(self._expose, part))

    def sample(self, view: View) -> Future[Array]:
        """A frame for no part, with this view's exposure and lights. A wired line scan gives its next part's."""
        wanted: Future[Array] = Future()
        self.submit(partial(self._sample, view, wanted))
        return wanted

    def open_ahead(self) -> Future[None]:
        """For a recipe that is about to come. If it fails, so will that recipe's set-up."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()

        def job() -> None:
            with suppress(Fault):
                self._opened_ahead = self._opened_ahead or self._open_camera()
            done.set_result(None)

        self.submit(job)
        return done

    def set_up(self, recipe: Recipe) -> None:
        if views := recipe.views_of(self._camera_name):
            self._camera, self._opened_ahead = self._camera or self._opened_ahead or self._open_camera(), None
            self._camera.configure(views[0])
            self._first_view_since_ms, self._awaited = 0, None
        else:
            self.finish()

    def watch(self) -> None:
        if self._camera is None or self._recipe is None:
            return
        if not self._wired:
            self._camera.poll()
            return
        if shot := self._camera.wait_for_edge(_LISTEN_MS):
            shot = self._checked(self._camera, shot, self._recipe.views_of(self._camera_name)[0])
        if self._awaited:
            wanted, since_ms = self._awaited
            if shot and shot.exposed_ms >= since_ms:
                _hand_over(wanted, shot.image)
            if wanted.done():
                self._turn_back(self._camera, self._recipe)
        if shot:
            if shot.exposed_ms < self._first_view_since_ms:
                shot = replace(shot, image=Fault(Reason.OVERLOAD, "the edge came during the last part's shots"))
            self._complete(self._camera, self._recipe, shot, self._outlets.edge)

    def pause_s(self) -> float:
        return 0 if self._wired and self._camera else super().pause_s()

    def finish(self) -> None:
        for camera in (self._camera, self._opened_ahead):
            if camera:
                camera.close()
        self._camera = self._opened_ahead = None

    def _sample(self, view: View, wanted: Future[Array]) -> None:
        camera, recipe = self._camera, self._recipe
        if camera is None or recipe is None:
            _hand_over(wanted, Fault(Reason.CAMERA_LOST, f"{self.name} is not open"))
            return
        try:
            self._first_view_since_ms = math.inf
            fault = self._turn_to(camera, recipe, view)
            if self._wired and view.line_scan and not fault:
                self._awaited = wanted, now_ms()
                return
            image = fault or self._shoot(camera, recipe, view).image
            self._turn_back(camera, recipe)
        except Fault as lost:
            self.lose(image := lost)
        _hand_over(wanted, image)

    def _expose(self, part: Part) -> None:
        if part.offered:
            return
        recipe, deliver = part.loaded_recipe.exposed, partial(self._outlets.captured, part.number)
        try:
            if self._camera is None:
                raise Fault(Reason.CAMERA_LOST, f"{self.name} is not open")
            first = self._shoot(self._camera, recipe, recipe.views_of(self._camera_name)[0])
            self._complete(self._camera, recipe, first, deliver)
        except Fault as fault:
            # Reopening also discards a late frame, which the next part could take for its own.
            # A camera that is closed already keeps the fault that closed it, which is the one to show.
            if self._camera:
                self.lose(fault)
            deliver(CameraFrames(self._camera_name, part.triggered_ms, part.triggered_ms, fault=fault))
        else:
            self.idle()

    def _complete(self, camera: Camera, recipe: Recipe, first: Shot, deliver: Callable[[CameraFrames], object]) -> None:
        views, shots = recipe.views_of(self._camera_name), [first]
        has_more = len(views) > 1 and not isinstance(first.image, Fault)
        for view in views[1:] if has_more else ():
            fault = self._turn_to(camera, recipe, view)
            shots.append(Shot(fault, now_ms()) if fault else self._shoot(camera, recipe, view))
        frames = {
            view.name: Frame(shot.image, camera=self._camera_name, time_ms=shot.exposed_ms)
            for view, shot in zip(views, shots, strict=False)
            if not isinstance(shot.image, Fault)
        }
        fault = next((shot.image for shot in shots if isinstance(shot.image, Fault)), None)
        deliver(CameraFrames(self._camera_name, first.exposed_ms, shots[-1].exposed_ms, frames, fault, first.count))
        if fault and fault.reason == Reason.CAMERA_FROZEN:
            # Reopening gives the camera new buffers and its factory settings, which may cure it.
            self.lose(fault)
        elif has_more:
            self._turn_back(camera, recipe)

    def _shoot(self, camera: Camera, recipe: Recipe, view: View) -> Shot:
        return self._checked(camera, camera.shoot(recipe.deadline_ms), view)

    def _checked(self, camera: Camera, shot: Shot, view: View) -> Shot:
        """The shot, with a fault in place of its image if the camera has delivered that image before."""
        if camera.replays_files or isinstance(shot.image, Fault):
            return shot
        fault = self._history.add(shot.image, view)
        return replace(shot, image=fault) if fault else shot

    def _turn_back(self, camera: Camera, recipe: Recipe) -> None:
        self._turn_to(camera, recipe, recipe.views_of(self._camera_name)[0])
        self._first_view_since_ms, self._awaited = now_ms(), None

    def _turn_to(self, camera: Camera, recipe: Recipe, view: View) -> Fault | None:
        """A light's fault is returned, not raised: its own thread mends it, and the camera is sound."""
        camera.adjust(view)
        try:
            for lamp in self._lamps:
                lamp.show(recipe, view)
        except Fault as fault:
            return fault
        return None


def _hand_over(wanted: Future[Array], image: Array | Fault) -> None:
    if not wanted.set_running_or_notify_cancel():
        return
    if isinstance(image, Fault):
        wanted.set_exception(image)
    else:
        wanted.set_result(image)
