"""Puts every frame in a file before the timing, so that no frame is rendered or written during it."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from station.config import StationContext, fingerprint
from station.devices.cameras import EMULATED_SENSOR, BaslerCamera, Shot, open_pylon_device
from station.domain import ALL_PIXEL_DATA, Array
from station.recipe import View
from station.sim.cameras import SimulatedCamera
from station.sim.demo import link_for_emulator
from station.system import encode_image, read_frame

_IN_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class FrameFiles:
    """The files of the workload's frames, which the simulated PLC and the line's cameras share."""

    folder: Path

    @cached_property
    def pointer(self) -> Array:
        """The index of the part that is in view. The PLC's process writes it, and the line's process reads it."""
        return np.memmap(self.folder / "pointer", np.uint32, "r+")

    def file_of(self, part: int, view: str) -> Path:
        return self.folder / f"{part}-{fingerprint(view)}.tiff"


@contextmanager
def frame_files_of(parts: Sequence[dict[str, Array]]) -> Iterator[FrameFiles]:
    """Write the files, in memory if there is room. Changing links on a disk would slow the station's commits."""
    size = sum(frame.nbytes for frames in parts for frame in frames.values())
    has_room = _IN_MEMORY.is_dir() and shutil.disk_usage(_IN_MEMORY).free > 2 * size
    with TemporaryDirectory(
        prefix="station-bench-", dir=_IN_MEMORY if has_room else None, ignore_cleanup_errors=True
    ) as folder:
        files = FrameFiles(Path(folder))
        (files.folder / "pointer").write_bytes(bytes(4))
        for part, frames in enumerate(parts):
            for view, frame in frames.items():
                files.file_of(part, view).write_bytes(encode_image(frame, ".tiff"))
        yield files


class FrameFileCamera(BaslerCamera):
    """Shows the part that is in view, through pylon's emulator or, for a line scan, a simulated racer 2."""

    def __init__(self, context: StationContext, name: str, files: FrameFiles) -> None:
        self._files, self._images, self._view = files, files.folder / fingerprint(name), ""
        self._images.mkdir(exist_ok=True)
        link_for_emulator(self._images, next(files.folder.glob("*.tiff")))
        config = context.camera(name).model_copy(update={"images": str(self._images)})
        read = cache(partial(read_frame, layout=ALL_PIXEL_DATA))
        size = (EMULATED_SENSOR, 1)
        scanner = SimulatedCamera("racer2", config.serial, lambda _: read(self._in_view()), size, colour=True)
        super().__init__(config, scanner.connect if config.encoder else open_pylon_device)
        # A line scan gets no noise either, because the score is what shows which part was inspected.
        self.replays_files = True

    def adjust(self, view: View) -> None:
        self._view = view.name
        super().adjust(view)

    def shoot(self, timeout_ms: int) -> Shot:
        link_for_emulator(self._images, self._in_view())
        return super().shoot(timeout_ms)

    def _in_view(self) -> Path:
        return self._files.file_of(int(self._files.pointer[0]), self._view)
