"""The line's cameras and light controllers, taken together."""

import asyncio
from collections.abc import Callable

from station.config import StationContext
from station.devices.cameras import Camera
from station.devices.lights import LightController
from station.domain import Array, Fault, Reason
from station.line.workers.camera_worker import CameraWorker
from station.line.workers.event_queue import EventQueue
from station.line.workers.light_worker import LightWorker
from station.recipe import Recipe, View


class DeviceSet:
    """Holds one worker for each camera and each light controller of the station file."""

    def __init__(
        self,
        context: StationContext,
        open_camera: Callable[[str], Camera],
        open_light: Callable[[str], LightController],
        events: EventQueue,
    ) -> None:
        self.lights = {name: LightWorker(name, open_light, events) for name in context.config.lights}
        self.cameras = {
            name: CameraWorker(name, open_camera, [*self.lights.values()], events, wired=bool(camera.trigger))
            for name, camera in context.config.cameras.items()
        }
        self.workers = [*self.lights.values(), *self.cameras.values()]

    async def prepare(self, recipe: Recipe) -> list[Fault]:
        """Set all devices up for the recipe. A device that fails keeps the line from being ready, and tries again."""
        outcomes = [asyncio.wrap_future(worker.prepare(recipe)) for worker in self.workers]
        return [fault for fault in await asyncio.gather(*outcomes) if fault]

    async def open_cameras(self, cameras: set[str]) -> None:
        """Open cameras before a recipe switch, because opening one can take longer than the whole switch may."""
        await asyncio.gather(*(asyncio.wrap_future(self.cameras[name].open_early()) for name in cameras))

    async def take_frame(self, view: View, timeout_s: float) -> Array:
        """Take a frame that belongs to no part. Raises a Fault if that fails."""
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self.cameras[view.camera].take_sample(view)), timeout_s)
        except TimeoutError:
            raise Fault(Reason.FRAME_MISSING, f"camera {view.camera} gave no frame in {timeout_s:g} s") from None
