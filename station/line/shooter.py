"""The thread that owns one camera: it takes a part's shots, and reopens the camera when it is lost."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from station.core.arrays import Array
from station.core.capture import Capture
from station.core.clock import now_ms
from station.core.errors import Fault
from station.core.reasons import Reason
from station.core.recipe import Recipe, View
from station.devices.camera import Camera
from station.line.part import Part
from station.line.worker import Worker

_RETRY_MS = 300


class Shooter(Worker):
    def __init__(
        self,
        name: str,
        open_camera: Callable[[], Camera],
        captured: Callable[[int, Capture], object],
        report: Callable[[Fault | None], object],
    ) -> None:
        super().__init__(f"camera {name}")
        self._camera_name = name
        self._open_camera = open_camera
        self._captured = captured
        self._report = report
        self._camera: Camera | None = None
        self._views: Sequence[View] = ()
        self._retry_at_ms = 0.0

    def prepare(self, recipe: Recipe) -> Future[Fault | None]:
        """Set the camera up for the recipe, once the shots already asked for are taken."""
        outcome: Future[Fault | None] = Future()
        outcome.set_running_or_notify_cancel()

        def job() -> None:
            self._views = recipe.views_of(self._camera_name)
            outcome.set_result(self._set_up())

        self.submit(job)
        return outcome

    def expose(self, part: Part) -> None:
        self.submit(partial(self._expose, part))

    def idle(self) -> None:
        if self._camera:
            try:
                self._camera.poll()
            except Fault as fault:
                self._lose(fault)
        elif self._views and now_ms() >= self._retry_at_ms:
            self._set_up()

    def finish(self) -> None:
        if self._camera:
            self._camera.close()
        self._camera = None

    def _set_up(self) -> Fault | None:
        try:
            if self._views:
                self._camera = self._camera or self._open_camera()
                self._camera.configure(self._views[0])
            else:
                self.finish()
        except Fault as fault:
            self._lose(fault)
            return fault
        self._report(None)
        return None

    def _expose(self, part: Part) -> None:
        if part.offered:
            return
        try:
            if self._camera is None:
                raise Fault(Reason.CAMERA_LOST, f"{self.name} is not open")
            capture = self._shoot(self._camera, part.product.recipe.deadline_ms)
        except Fault as fault:
            # Reopening also discards a late frame, which the next part could take for its own.
            self._lose(fault)
            capture = Capture(self._camera_name, part.triggered_ms, part.triggered_ms, fault=fault)
        self._captured(part.number, capture)

    def _shoot(self, camera: Camera, timeout_ms: int) -> Capture:
        frames: dict[str, Array] = {}
        times: list[float] = []
        for view in self._views:
            if len(self._views) > 1:
                camera.adjust(view)
            shot = camera.shoot(timeout_ms)
            times.append(shot.exposed_ms)
            if isinstance(shot.image, Fault):
                return Capture(self._camera_name, times[0], times[-1], fault=shot.image)
            frames[view.name] = shot.image
        return Capture(self._camera_name, times[0], times[-1], frames)

    def _lose(self, fault: Fault) -> None:
        self._report(fault)
        self.finish()
        self._retry_at_ms = now_ms() + _RETRY_MS
