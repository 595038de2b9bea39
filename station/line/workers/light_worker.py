"""The thread that owns one light controller."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

from station.config import LightSetting
from station.devices.lights import LightController
from station.domain import Fault, Reason
from station.line.tracking.events import LightChecked
from station.line.tracking.part import Part
from station.line.workers.device_worker import DeviceWorker
from station.line.workers.event_queue import EventQueue
from station.recipe import Recipe, View
from station.system import now_ms

_VERIFY_S = 0.3


class LightWorker(DeviceWorker):
    """Sets one light controller, and reads it back. Cameras call `select_view` from their own threads."""

    def __init__(self, name: str, open_light: Callable[[str], LightController], events: EventQueue) -> None:
        super().__init__(f"light {name}", events)
        self._controller_name, self._open_light = name, open_light
        self._set_up_ms = self._verified_ms = 0.0
        self._controller: LightController | None = None
        self._lock = threading.RLock()
        self._channels: dict[int, LightSetting | None] = {}

    def select_view(self, recipe: Recipe, view: View) -> None:
        """Switch on this view's lights, and switch off those of the camera's other views."""
        channels = {channel: None for other in recipe.views_of(view.camera) for channel in self._settings(other)}
        if not channels:
            return
        with self._lock:
            if self._controller is None:
                raise Fault(Reason.LIGHT_LOST, f"{self.name} is not open")
            try:
                self._set(self._controller, channels | self._settings(view))
            except Fault as fault:
                self.close_after(fault)
                raise

    def check(self, part: Part) -> None:
        """After a power cut, a controller may shine at another level. The image checks might not notice that."""
        self.submit(partial(self._check, part, now_ms()))

    def set_up(self, recipe: Recipe) -> None:
        with self._lock:
            used = {channel for view in recipe.views for channel in self._settings(view)}
            # A controller that the recipe does not use is opened too, because it could come on and spoil the frame.
            self._controller = self._controller or self._open_light(self._controller_name)
            self._set(self._controller, dict.fromkeys(self._channels.keys() - used))
            for camera in recipe.cameras:
                self.select_view(recipe, recipe.views_of(camera)[0])
            self._set_up_ms = now_ms()

    def poll(self) -> None:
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
            self._controller, self._channels = None, {}

    def _check(self, part: Part, frames_taken_ms: float) -> None:
        if self._verified_ms < frames_taken_ms:
            self.idle()
        held = self._controller and self._set_up_ms <= part.started_ms and self._verified_ms >= frames_taken_ms
        fault = Fault(Reason.LIGHT_SETTING, f"{self.name} did not hold its settings during the frames")
        self._events.put(LightChecked(part.number, self._controller_name, None if held else fault))

    def _settings(self, view: View) -> dict[int, LightSetting]:
        return {light.channel: light for light in view.lights if light.controller == self._controller_name}

    def _set(self, controller: LightController, settings: Mapping[int, LightSetting | None]) -> None:
        for channel, setting in settings.items():
            if channel not in self._channels or self._channels[channel] != setting:
                controller.set(channel, setting)
                self._channels[channel] = setting
