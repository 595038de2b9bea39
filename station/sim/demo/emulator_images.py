"""Shows images to pylon's emulated cameras, through files.

Each view has a file, which the demo fills between parts. The line's process links a camera to a view's file in the
camera's own thread, just before the shot. So timing never decides which image a shot shows.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from station.config import CameraConfig, Encoder, fingerprint
from station.devices.cameras import EMULATED_SENSOR
from station.domain import Array
from station.recipe import Recipe, View
from station.system import encode_image

_FOLDER = "in-view"


@dataclass(frozen=True)
class EmulatorImages:
    """Manages the image files of the emulated cameras in a station's folder."""

    station: Path

    @property
    def is_set_up(self) -> bool:
        return (self.station / _FOLDER).is_dir()

    def set_up(self, views: Sequence[View]) -> dict[str, CameraConfig]:
        """Creates the files, and returns the cameras for the station file."""
        cameras: dict[str, CameraConfig] = {}
        for view in views:
            if view.camera not in cameras:
                n, encoder = len(cameras), Encoder() if view.line_scan else None
                images = f"{_FOLDER}/camera{n}"
                (self.station / images).mkdir(parents=True)
                self.select_view(self.station / images, view)
                cameras[view.camera] = CameraConfig(
                    transport="emulator", serial=f"0815-{n:04}", images=images, encoder=encoder
                )
        return cameras

    def file_of(self, view: View) -> Path:
        """The name is a hash, because some file systems take `Top` and `top` for one file."""
        return self.station / _FOLDER / f"{fingerprint(view.name)}.tiff"

    def present(self, recipe: Recipe, frames: Mapping[str, Array | None]) -> None:
        """A frame that is missing, or that the camera would crop or fill up, becomes a failed grab."""
        for view in recipe.views:
            frame = frames[view.name]
            _write_frame(self.file_of(view), frame if frame is not None and _fits(frame, view) else None)

    def select_view(self, images: Path, view: View) -> None:
        self.file_of(view).touch()
        link_for_emulator(images, self.file_of(view))

    @contextmanager
    def showing(self, images: Path, view: View, frame: Array) -> Iterator[None]:
        """Shows another image for a while, as if it were held in front of the part."""
        file = images.with_suffix(".tiff")
        _write_frame(file, frame)
        link_for_emulator(images, file)
        try:
            yield
        finally:
            self.select_view(images, view)


def _write_frame(path: Path, frame: Array | None) -> None:
    data = b"" if frame is None else encode_image(frame, ".tiff")
    path.touch()
    # Emptying the file first would make Linux flush it to disk, which holds up the station's next commit.
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()


def link_for_emulator(images: Path, file: Path) -> None:
    """The emulator rereads a folder's files for each frame, unless there is only one; so the file has two names."""
    for link in (images / "0.tiff", images / "1.tiff"):
        link.unlink(missing_ok=True)
        os.link(file, link)


def _fits(frame: Array, view: View) -> bool:
    if view.line_scan:
        return len(frame) == view.line_scan.lines and len(frame[0]) <= EMULATED_SENSOR
    return bool(max(frame.shape) <= EMULATED_SENSOR)
