"""Putting one part after another in front of pylon's emulated camera."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, cycle
from pathlib import Path

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.images import encode_image, read_frame
from station.devices.basler.transport import EMULATED_SENSOR
from station.sim.samples import Samples

Picture = tuple[str, Array | None]
"""What to call a part, and its frame. None stands for a picture that no camera could deliver."""

_RENDERED_PARTS = 30


class Conveyor:
    """The emulator rereads a folder's files for each frame, unless there is only one; so one file has two names."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._file = folder / "0.tiff"
        self._file.touch()
        os.link(self._file, folder / "1.tiff")

    def present(self, frame: Array | None) -> None:
        """A frame that is missing, or that the sensor would crop, becomes a failed grab."""
        data = b"" if frame is None or max(frame.shape) > EMULATED_SENSOR else encode_image(frame, ".tiff")
        # Emptying the file first would make Linux flush it to disk, which holds up the station's next commit.
        with self._file.open("r+b") as file:
            file.write(data)
            file.truncate()


def photographs(files: Sequence[Path]) -> Iterator[Picture]:
    for file in cycle(files):
        try:
            yield str(file), read_frame(file)
        except Fault:
            yield str(file), None


def rendered(samples: Samples) -> Iterator[Picture]:
    """Rendering takes longer than inspecting, so the same few parts come round again."""

    @lru_cache(_RENDERED_PARTS)
    def picture(index: int) -> Picture:
        part = samples.part(index)
        return f"rendered {samples.renderer.noun} ({part.label})", part.shots[samples.views[0]].frame

    return (picture(index % _RENDERED_PARTS) for index in count())
