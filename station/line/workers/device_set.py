"""The line's cameras and light controllers, taken together."""

import asyncio
from collections.abc import Callable
from functools import partial

from station.config.station_file import StationContext
from station.devices.cameras.camera import Camera
from station.devices.lights.controller import LightController
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.line.workers.camera_worker import CameraWorker, Outlets
from station.line.workers.light_worker import LightWorker
from station.recipe.schema import Recipe, View


class DeviceSet:
    def __init__(
        self,
        context: StationContext,
        openers: tuple[Callable[[str], Camera], Callable[[str], LightController]],
        outlets: Outlets,
        lit: Callable[[int, str, Fault | None], object],
    ) -> None:
        open_camera, open_light = openers
        self.lamps = {
            name: LightWorker(name, partial(open_light, name), lit, outlets.report) for name in context.config.lights
        }
        lamps = list(self.lamps.values())
        self.shooters = {
            name: CameraWorker(name, partial(open_camera, name), lamps, outlets, wired=bool(camera.trigger))
            for name, camera in context.config.cameras.items()
        }
        self.workers = [*lamps, *self.shooters.values()]

    async def prepare(self, recipe: Recipe) -> list[Fault]:
        """A device that fails keeps the line from being ready, and goes on trying."""
        outcomes = [asyncio.wrap_future(keeper.prepare(recipe)) for keeper in self.workers]
        return [fault for fault in await asyncio.gather(*outcomes) if fault]

    async def open_cameras(self, cameras: set[str]) -> None:
        """Opening a camera can take longer than a whole switch may."""
        await asyncio.gather(*(asyncio.wrap_future(self.shooters[name].open_ahead()) for name in cameras))

    async def take_frame(self, view: View, patience_s: float) -> Array:
        """Outside any part. Raises a Fault."""
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self.shooters[view.camera].sample(view)), patience_s)
        except TimeoutError:
            raise Fault(Reason.FRAME_MISSING, f"camera {view.camera} gave no frame in {patience_s:g} s") from None
