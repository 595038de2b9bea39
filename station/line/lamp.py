"""The thread that owns one light controller."""

import threading
from collections.abc import Callable, Mapping

from station.core.errors import Fault
from station.core.light_config import LightSetting
from station.core.reasons import Reason
from station.core.recipe import Recipe, View
from station.devices.light import LightController
from station.line.keeper import Keeper

_VERIFY_S = 0.3


class Lamp(Keeper):
    """Cameras call `show` from their own threads, between the shots of a part."""

    def __init__(
        self, name: str, open_light: Callable[[], LightController], report: Callable[[str, Fault | None], object]
    ) -> None:
        super().__init__(f"light {name}", report)
        self._controller_name = name
        self._open_light = open_light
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

    def set_up(self, recipe: Recipe) -> None:
        with self._lock:
            used = {channel for view in recipe.views for channel in self._settings(view)}
            if used and self._controller is None:
                self._controller = self._open_light()
            if self._controller:
                self._set(self._controller, dict.fromkeys(self._held.keys() - used))
            for camera in recipe.cameras:
                self.show(recipe, recipe.views_of(camera)[0])
            if not used:
                self.finish()

    def watch(self) -> None:
        with self._lock:
            if self._controller:
                self._controller.verify()

    def pause_s(self) -> float:
        return _VERIFY_S

    def finish(self) -> None:
        with self._lock:
            if self._controller:
                self._controller.close()
            self._controller, self._held = None, {}

    def _settings(self, view: View) -> dict[int, LightSetting]:
        return {light.channel: light for light in view.lights if light.controller == self._controller_name}

    def _set(self, controller: LightController, settings: Mapping[int, LightSetting | None]) -> None:
        for channel, setting in settings.items():
            if channel not in self._held or self._held[channel] != setting:
                controller.set(channel, setting)
                self._held[channel] = setting
