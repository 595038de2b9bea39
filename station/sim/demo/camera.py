"""The demo's camera: the real driver, on an emulated camera that shows the demo's files."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from station.config import CameraConfig, StationContext
from station.devices.cameras import EMULATED_SENSOR, BaslerCamera, Shot, open_pylon_device
from station.domain import Array
from station.operations.production import read_line_status
from station.recipe import View
from station.sim.calibration_targets import Optics, target_frame
from station.sim.cameras.camera import SimulatedCamera, with_noise
from station.sim.demo.emulator_images import EmulatorImages
from station.sim.demo.part_frames import frame_or_none
from station.store import load_archived_recipe
from station.vision.calibration import CalibrationStep


class DemoCamera(BaslerCamera):
    """Shows the demo's files. pylon's emulator cannot scan lines, so a line-scan camera is a simulated racer 2.

    A calibration step takes its shots at once, before the belt can react. So this camera reads the line's status
    itself, and shows the target. It does so only after `adjust`, which no part's first shot follows.
    """

    def __init__(self, context: StationContext, name: str) -> None:
        config = context.camera(name)
        self._context, self._files, self._images = context, EmulatorImages(context.folder), Path(str(config.images))
        self._next_view: View | None = None
        self._optics: dict[tuple[str, str], Optics] = {}
        self._target = lru_cache(1)(target_frame)
        connect = _line_scan_camera(config, self._images).connect if config.encoder else open_pylon_device
        super().__init__(config, connect)

    def adjust(self, view: View) -> None:
        self._files.select_view(self._images, view)
        self._next_view = view
        super().adjust(view)

    def shoot(self, timeout_ms: int) -> Shot:
        view, self._next_view = self._next_view, None
        status = read_line_status(self._context) if view and self._context.config.web.enabled else None
        if not (view and status and status.calibrating):
            return super().shoot(timeout_ms)
        target = self._target_for(CalibrationStep(status.calibrating.step), status.recipe.version, view)
        with self._files.showing(self._images, view, target):
            return super().shoot(timeout_ms)

    def _target_for(self, step: CalibrationStep, version: str, view: View) -> Array:
        loaded_recipe = load_archived_recipe(self._context, version)
        written = next(each for each in loaded_recipe.recipe.views if each.name == view.name)
        # The first optics are kept, because a new calibration does not change the camera.
        optics = self._optics.setdefault((loaded_recipe.name, view.name), Optics.of(loaded_recipe, written))
        if (part := frame_or_none(self._files.file_of(view))) is not None:
            optics = replace(optics, size=(part.shape[1], part.shape[0]))
        return self._target(step, optics, view.exposure_us / written.exposure_us)


def _line_scan_camera(config: CameraConfig, images: Path) -> SimulatedCamera:
    def scene(_at_ms: float) -> Array:
        if (frame := frame_or_none(images / "0.tiff")) is not None:
            return with_noise(frame)
        camera.fail_next_buffer()
        return np.zeros((1, 1), np.uint8)

    camera = SimulatedCamera("racer2", config.serial, scene, (EMULATED_SENSOR, 1), colour=True)
    return camera
