"""The thread that owns one camera, and takes each part's frames with it."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from station.devices.cameras import Camera, Shot
from station.domain import Array, CameraFrames, Fault, Frame, Reason
from station.line.tracking.events import FramesCaptured, WiredFramesCaptured
from station.line.tracking.part import Part
from station.line.workers.device_worker import DeviceWorker
from station.line.workers.event_queue import EventQueue
from station.line.workers.light_worker import LightWorker
from station.line.workers.repeated_frames import FrameHistory
from station.recipe import Recipe, View
from station.system import now_ms

_WIRED_WAIT_MS = 20


class CameraWorker(DeviceWorker):
    """Takes one camera's frames for each part.

    Between parts, the camera and its lights are set for the first view. Further views follow by software trigger.
    """

    def __init__(
        self,
        name: str,
        open_camera: Callable[[str], Camera],
        lights: Sequence[LightWorker],
        events: EventQueue,
        *,
        wired: bool,
    ) -> None:
        super().__init__(f"camera {name}", events)
        self._camera_name, self._open_camera, self._lights, self._is_wired = name, open_camera, lights, wired
        self._camera: Camera | None = None
        self._opened_early: Camera | None = None
        # The history is kept when the camera is opened again, because the camera may still be frozen then.
        self._history = FrameHistory()
        self._first_view_since_ms = 0.0
        self._awaited_sample: tuple[Future[Array], float] | None = None

    def take_frames(self, part: Part) -> None:
        self.submit(partial(self._take_frames, part))

    def take_sample(self, view: View) -> Future[Array]:
        """A frame for no part, with this view's exposure and lights. A wired line scan gives its next part's frame."""
        sample: Future[Array] = Future()
        self.submit(partial(self._take_sample, view, sample))
        return sample

    def open_early(self) -> Future[None]:
        """Open the camera for the next recipe. A failure is ignored here, because that recipe's set-up reports it."""
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()

        def job() -> None:
            with suppress(Fault):
                self._opened_early = self._opened_early or self._open_camera(self._camera_name)
            done.set_result(None)

        self.submit(job)
        return done

    def set_up(self, recipe: Recipe) -> None:
        if views := recipe.views_of(self._camera_name):
            self._camera = self._camera or self._opened_early or self._open_camera(self._camera_name)
            self._opened_early = None
            self._camera.configure(views[0])
            self._first_view_since_ms, self._awaited_sample = 0, None
        else:
            self.finish()

    def poll(self) -> None:
        camera, recipe = self._camera, self._recipe
        if camera is None or recipe is None:
            return
        if not self._is_wired:
            camera.poll()
            return
        if shot := camera.wait_for_edge(_WIRED_WAIT_MS):
            shot = self._fault_if_repeated(camera, shot, recipe.views_of(self._camera_name)[0])
        if self._awaited_sample:
            sample, since_ms = self._awaited_sample
            if shot and shot.exposed_ms >= since_ms:
                _resolve(sample, shot.image)
            if sample.done():
                self._select_first_view(camera, recipe)
        if shot:
            if shot.exposed_ms < self._first_view_since_ms:
                fault = Fault(Reason.OVERLOAD, "the trigger came while the camera was busy with the previous part")
                shot = replace(shot, image=fault)
            self._take_other_views(camera, recipe, shot, part=None)

    def pause_s(self) -> float:
        return 0 if self._is_wired and self._camera else super().pause_s()

    def finish(self) -> None:
        for camera in filter(None, (self._camera, self._opened_early)):
            camera.close()
        self._camera = self._opened_early = None

    def _take_frames(self, part: Part) -> None:
        if part.is_finished:
            return
        recipe = part.loaded_recipe.with_calibrated_exposures
        try:
            if self._camera is None:
                raise Fault(Reason.CAMERA_LOST, f"{self.name} is not open")
            first = self._shoot(self._camera, recipe, recipe.views_of(self._camera_name)[0])
            self._take_other_views(self._camera, recipe, first, part)
        except Fault as fault:
            # Opening the camera again also discards a late frame, which the next part could take for its own.
            # A camera that is already closed keeps the fault that closed it, because that is the one to show.
            if self._camera:
                self.close_after(fault)
            failed = CameraFrames(self._camera_name, part.triggered_ms, part.triggered_ms, fault=fault)
            self._events.put(FramesCaptured(part.number, failed))
        else:
            self.idle()

    def _take_other_views(self, camera: Camera, recipe: Recipe, first: Shot, part: Part | None) -> None:
        """Take the views after the first one, and deliver all frames. After a wired trigger, the part is not known."""
        views, shots = recipe.views_of(self._camera_name), [first]
        other_views = () if isinstance(first.image, Fault) else views[1:]
        for view in other_views:
            fault = self._select_view(camera, recipe, view)
            shots.append(Shot(fault, now_ms()) if fault else self._shoot(camera, recipe, view))
        frames = {
            view.name: Frame(shot.image, camera=self._camera_name, time_ms=shot.exposed_ms)
            for view, shot in zip(views, shots, strict=False)
            if not isinstance(shot.image, Fault)
        }
        fault = next((shot.image for shot in shots if isinstance(shot.image, Fault)), None)
        capture = CameraFrames(self._camera_name, first.exposed_ms, shots[-1].exposed_ms, frames, fault, first.count)
        self._events.put(FramesCaptured(part.number, capture) if part else WiredFramesCaptured(capture))
        if fault and fault.reason == Reason.CAMERA_FROZEN:
            # Opening the camera again gives it new buffers and its factory settings, which may repair it.
            self.close_after(fault)
        elif other_views:
            self._select_first_view(camera, recipe)

    def _take_sample(self, view: View, sample: Future[Array]) -> None:
        camera, recipe = self._camera, self._recipe
        if camera is None or recipe is None:
            _resolve(sample, Fault(Reason.CAMERA_LOST, f"{self.name} is not open"))
            return
        try:
            self._first_view_since_ms = math.inf
            light_fault = self._select_view(camera, recipe, view)
            if self._is_wired and view.line_scan and not light_fault:
                self._awaited_sample = sample, now_ms()
                return
            image = light_fault or self._shoot(camera, recipe, view).image
            self._select_first_view(camera, recipe)
        except Fault as fault:
            self.close_after(image := fault)
        _resolve(sample, image)

    def _shoot(self, camera: Camera, recipe: Recipe, view: View) -> Shot:
        return self._fault_if_repeated(camera, camera.shoot(recipe.deadline_ms), view)

    def _fault_if_repeated(self, camera: Camera, shot: Shot, view: View) -> Shot:
        """The shot, with a fault in place of its image if the camera has delivered that image before."""
        if camera.replays_files or isinstance(shot.image, Fault):
            return shot
        fault = self._history.add(shot.image, view)
        return replace(shot, image=fault) if fault else shot

    def _select_first_view(self, camera: Camera, recipe: Recipe) -> None:
        self._select_view(camera, recipe, recipe.views_of(self._camera_name)[0])
        self._first_view_since_ms, self._awaited_sample = now_ms(), None

    def _select_view(self, camera: Camera, recipe: Recipe, view: View) -> Fault | None:
        """A light's fault is returned and not raised, because the camera works and must stay open."""
        camera.adjust(view)
        try:
            for light in self._lights:
                light.select_view(recipe, view)
        except Fault as fault:
            return fault
        return None


def _resolve(sample: Future[Array], image: Array | Fault) -> None:
    if not sample.set_running_or_notify_cancel():
        return
    if isinstance(image, Fault):
        sample.set_exception(image)
    else:
        sample.set_result(image)
