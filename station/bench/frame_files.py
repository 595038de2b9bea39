"""Every frame in a file beforehand, and cameras that show the part which the PLC's side points at.

So a part costs the rig four bytes and a few links, and no frame is rendered or written while the station is timed.
"""

import asyncio
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from station.config.station_file import StationContext
from station.config.yaml_file import fingerprint
from station.devices.cameras.basler.driver import BaslerCamera
from station.devices.cameras.basler.transport import EMULATED_SENSOR, open_pylon_device
from station.devices.cameras.camera import Shot
from station.domain.arrays import Array
from station.recipe.schema import View
from station.sim.cameras.camera import SimulatedCamera
from station.sim.demo.emulator_images import link_for_emulator
from station.system.image_files import encode_image, read_frame

_IN_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class FrameFiles:
    folder: Path

    @cached_property
    def pointer(self) -> Array:
        """The number of the part in view, shared between the processes."""
        return np.memmap(self.folder / "pointer", np.uint32, "r+")

    def file_of(self, part: int, view: str) -> Path:
        return self.folder / f"{part}-{fingerprint(view)}.tiff"


@contextmanager
def frame_files_of(parts: Sequence[dict[str, Array]]) -> Iterator[FrameFiles]:
    """In memory where there is room, since changes of links on a disk would hold up the station's commits."""
    size = sum(frame.nbytes for frames in parts for frame in frames.values())
    has_room = _IN_MEMORY.is_dir() and shutil.disk_usage(_IN_MEMORY).free > 2 * size
    with TemporaryDirectory(
        prefix="station-bench-", dir=_IN_MEMORY if has_room else None, ignore_cleanup_errors=True
    ) as folder:
        stock = FrameFiles(Path(folder))
        (stock.folder / "pointer").write_bytes(bytes(4))
        for part, frames in enumerate(parts):
            for view, frame in frames.items():
                stock.file_of(part, view).write_bytes(encode_image(frame, ".tiff"))
        yield stock


class _FrameFileCamera(BaslerCamera):
    """pylon's emulator, or for a line scan a simulated racer 2, which holds the frames in the line's memory."""

    def __init__(self, context: StationContext, name: str, stock: FrameFiles) -> None:
        self._stock, self._images, self._view = stock, stock.folder / fingerprint(name), ""
        self._images.mkdir(exist_ok=True)
        link_for_emulator(self._images, next(stock.folder.glob("*.tiff")))
        config = context.camera(name).model_copy(update={"images": str(self._images)})
        read = cache(read_frame)
        scanner = SimulatedCamera("racer2", config.serial, lambda _: read(self._in_view()), (EMULATED_SENSOR, 1))
        super().__init__(config, scanner.connect if config.encoder else open_pylon_device)
        # Also for a line scan: noise would change the score, by which the bench tells whose picture was judged.
        self.replays_files = True

    def adjust(self, view: View) -> None:
        self._view = view.name
        super().adjust(view)

    def shoot(self, timeout_ms: int) -> Shot:
        link_for_emulator(self._images, self._in_view())
        return super().shoot(timeout_ms)

    def _in_view(self) -> Path:
        return self._stock.file_of(int(self._stock.pointer[0]), self._view)


async def run_line_on_frame_files(
    stock: Path, folder: Path, stop: asyncio.Event, on_started: Callable[[], None]
) -> None:
    """With `stock` given, the body for a supervisor."""
    from station.app.line_process import create_devices, run_line

    context = StationContext.load(folder)
    devices = replace(create_devices(context), camera=lambda name: _FrameFileCamera(context, name, FrameFiles(stock)))
    await run_line(context, devices, stop, on_started)
