"""The thread that owns one light controller."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

from station.config.lights import LightSetting
from station.devices.lights.controller import LightController
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.line.tracking.part import Part
from station.line.workers.device_worker import DeviceWorker
from station.recipe.schema import Recipe, View
from station.system.clock import now_ms

_VERIFY_S = 0.3


class LightWorker(DeviceWorker):
    """Cameras call `show` from their own threads, between the shots of a part."""

    def __init__(
        self,
        name: str,
        open_light: Callable[[], LightController],
        lit: Callable[[int, str, Fault | None], object],
        report: Callable[[str, Fault | None], object],
    ) -> None:
        super().__init__(f"light {name}", report)
        self._controller_name = name
        self._open_light = open_light
        self._lit = lit
        self._set_up_ms = self._verified_ms = 0.0
        self._controller: LightController | None = None
        self._lock = threading.RLock()
        self._held: dict[int, LightSetting | None] = {}

    def show(self, recipe: Recipe, view: View) -> None:
        """Light this view, and put out what the camera's other views use."""
        channels = {channel: None for other in recipe.views_of(view.camera) for channel in self._settings(other)}
        if not channels:
            return
        with self._lock:
            if self._controller is None:
                raise Fault(Reason.LIGHT_LOST, f"{self.name} is not open")
            try:
                self._set(self._controller, channels | self._settings(view))
            except Fault as fault:
                self.lose(fault)
                raise

    def confirm(self, part: Part) -> None:
        """After a power cut a controller may shine on at some other level, which no gate need notice."""
        self.submit(partial(self._confirm, part, now_ms()))

    def set_up(self, recipe: Recipe) -> None:
        with self._lock:
            used = {channel for view in recipe.views for channel in self._settings(view)}
            # One that the recipe does not use is kept too: left alone, it could come on and spoil the picture.
            self._controller = self._controller or self._open_light()
            self._set(self._controller, dict.fromkeys(self._held.keys() - used))
            for camera in recipe.cameras:
                self.show(recipe, recipe.views_of(camera)[0])
            self._set_up_ms = now_ms()

    def watch(self) -> None:
        with self._lock:
            if self._controller:
                started_ms = now_ms()
                self._controller.verify()
                self._verified_ms = started_ms

    def pause_s(self) -> float:
        return _VERIFY_S

    def finish(self) -> None:
        with self._lock:
            if self._controller:
                self._controller.close()
            self._controller, self._held = None, {}

    def _confirm(self, part: Part, shot_by_ms: float) -> None:
        if self._verified_ms < shot_by_ms:
            self.idle()
        held = self._controller is not None and self._set_up_ms <= part.started_ms and self._verified_ms >= shot_by_ms
        fault = Fault(Reason.LIGHT_SETTING, f"{self.name} did not hold its settings through the shots")
        self._lit(part.number, self._controller_name, None if held else fault)

    def _settings(self, view: View) -> dict[int, LightSetting]:
        return {light.channel: light for light in view.lights if light.controller == self._controller_name}

    def _set(self, controller: LightController, settings: Mapping[int, LightSetting | None]) -> None:
        for channel, setting in settings.items():
            if channel not in self._held or self._held[channel] != setting:
                controller.set(channel, setting)
                self._held[channel] = setting
