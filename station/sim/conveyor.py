"""Putting one part after another in front of the demo's cameras.

Each view has a file, which the demo fills between parts. The station's process turns each camera to the file of the
view that it is about to shoot, in the camera's own thread, so no timing decides which picture a shot shows.
"""

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from station.core.arrays import Array
from station.core.camera_config import CameraConfig, Encoder
from station.core.config import Site
from station.core.images import encode_image
from station.core.recipe import Recipe, View
from station.core.yamlfile import fingerprint
from station.devices.basler.driver import BaslerCamera
from station.devices.basler.transport import EMULATED_SENSOR, connect
from station.sim.cameras.camera import SimulatedCamera
from station.sim.pictures import frame_or_none

_FOLDER = "in-view"


@dataclass(frozen=True)
class Conveyor:
    """In a station's folder."""

    station: Path

    def set_up(self, recipe: Recipe) -> dict[str, CameraConfig]:
        """Make the files, and return the cameras for the station file."""
        cameras = {}
        for n, name in enumerate(recipe.cameras):
            views, images = recipe.views_of(name), f"{_FOLDER}/camera{n}"
            (self.station / images).mkdir(parents=True)
            for view in views:
                self.file_of(view).touch()
            self.turn(self.station / images, views[0])
            encoder = Encoder() if views[0].line_scan else None
            cameras[name] = CameraConfig(transport="emulator", serial=f"0815-{n:04}", images=images, encoder=encoder)
        return cameras

    def file_of(self, view: View) -> Path:
        """Not under the view's own name, since some file systems take `Top` and `top` for one file."""
        return self.station / _FOLDER / f"{fingerprint(view.name)}.tiff"

    def present(self, recipe: Recipe, frames: Mapping[str, Array | None]) -> None:
        """A frame that is missing, or that the camera would crop or fill up, becomes a failed grab."""
        for view in recipe.views:
            frame = frames[view.name]
            data = encode_image(frame, ".tiff") if frame is not None and _fits(frame, view) else b""
            # Emptying the file first would make Linux flush it to disk, which holds up the station's next commit.
            with self.file_of(view).open("r+b") as file:
                file.write(data)
                file.truncate()

    def turn(self, images: Path, view: View) -> None:
        """The emulator rereads a folder's files for each frame, unless there is only one; so the file has two names."""
        for link in (images / "0.tiff", images / "1.tiff"):
            link.unlink(missing_ok=True)
            os.link(self.file_of(view), link)


def _fits(frame: Array, view: View) -> bool:
    if view.line_scan:
        return len(frame) == view.line_scan.lines and len(frame[0]) <= EMULATED_SENSOR
    return bool(max(frame.shape) <= EMULATED_SENSOR)


class _DemoCamera(BaslerCamera):
    """The real driver. pylon's emulator cannot scan lines, so a camera with an encoder is a simulated racer 2."""

    def __init__(self, config: CameraConfig, conveyor: Conveyor) -> None:
        self._conveyor, self._images = conveyor, Path(str(config.images))
        super().__init__(config, _line_scan_camera(config, self._images).connect if config.encoder else connect)

    def adjust(self, view: View) -> None:
        self._conveyor.turn(self._images, view)
        super().adjust(view)


def _line_scan_camera(config: CameraConfig, images: Path) -> SimulatedCamera:
    def scene(_at_ms: float) -> Array:
        if (frame := frame_or_none(images / "0.tiff")) is not None:
            return frame
        camera.fail_next_buffer()
        return np.zeros((1, 1), np.uint8)

    camera = SimulatedCamera("racer2", config.serial, scene, (EMULATED_SENSOR, 1))
    return camera


async def run_demo_station(folder: Path, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    """The body for a supervisor: the real line, with cameras that look at the conveyor."""
    from station.app.assembly import devices_of, run_line

    site = Site.load(folder)
    devices = replace(devices_of(site), camera=lambda name: _DemoCamera(site.camera(name), Conveyor(site.folder)))
    await run_line(site, devices, stop, on_started)
