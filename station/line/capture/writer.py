"""The thread that writes a capture's frames to the disk."""

import shutil
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from station.config import StationContext, as_yaml
from station.domain import Array, OperationError
from station.line.workers.worker import Worker
from station.recipe import Recipe, RecipeLibrary, Region, View, find_calibration
from station.store.audit import calibrations_measured_for
from station.store.images import (
    BAD,
    CAPTURE_FILE,
    GOOD,
    MAX_PARTS,
    UNSORTED,
    CaptureInfo,
    append_record_key,
    capture_folder,
    captured_frames_in,
    frame_name,
    read_capture_info,
)
from station.system import encode_image, flush_file, open_atomically, write_atomically
from station.vision.calibration import calibration_name

MAX_WAITING_BYTES = 256 * 2**20
# The records may share the disk, and the line stops without room for them.
MIN_FREE_BYTES = 2**30
_TEMPLATE_NUMBER = 100


@dataclass(frozen=True)
class CaptureProgress:
    """How many parts a capture has kept and lost. `problem` says why the last lost part was lost."""

    name: str
    wanted: int
    kept: int = 0
    lost: int = 0
    problem: str = ""
    is_full: bool = False

    @property
    def is_done(self) -> bool:
        return self.kept >= self.wanted or self.is_full


class CaptureWriter(Worker):
    """Writes all frames of a part, or none. Creating it reads the capture's folder, so do that on a thread."""

    def __init__(self, context: StationContext, name: str, count: int, shot_with: Recipe | None = None) -> None:
        super().__init__("capture writer")
        if not 1 <= count <= MAX_PARTS:
            raise OperationError("bad_count", f"a capture takes 1 to {MAX_PARTS:,} parts at a time, not {count:,}")
        self._folder = capture_folder(context, name)
        self._lock = threading.Lock()
        self._waiting = self._waiting_bytes = 0
        self.progress = CaptureProgress(self._folder.name, count)
        self._last_part = max((frame.part or 0 for frame in captured_frames_in(self._folder)), default=0)
        views = shot_with.views if shot_with else ()
        serials = {view.name: context.config.cameras[view.camera].serial for view in views}
        try:
            blank = shot_with and _template_recipe(context, shot_with)
            self._info = _prepare_folder(
                self._folder, blank, (self._last_part + 1, serials), rendered=context.is_simulated
            )
        except OSError as error:
            raise OperationError("cannot_write", f"{self._folder}: {error.strerror}") from error

    def add(self, frames: Mapping[str, Array], key: str = "") -> None:
        """Queues one part's frames, with its record's key. It never waits, and ignores parts beyond the count."""
        size = sum(frame.nbytes for frame in frames.values())
        with self._lock:
            if self.progress.is_full or self.progress.kept + self._waiting >= self.progress.wanted:
                return
            has_room = not self._waiting or self._waiting_bytes + size <= MAX_WAITING_BYTES
            if frames and has_room:
                self._waiting += 1
                self._waiting_bytes += size
                self.submit(lambda: self._store_part(frames, size, key))
                return
        self.count_lost("parts came faster than the disk took them" if frames else "the part has no frames")

    def count_lost(self, why: str) -> None:
        """Counts a part whose frames are missing or cannot be trusted."""
        with self._lock:
            self.progress = replace(self.progress, lost=self.progress.lost + 1, problem=why)

    def finish(self) -> None:
        with suppress(OSError):
            _write_info(self._folder, self._info.model_copy(update={"lost": self._info.lost + self.progress.lost}))

    def _store_part(self, frames: Mapping[str, Array], size: int, key: str) -> None:
        kept = is_full = False
        try:
            if is_full := shutil.disk_usage(self._folder).free - size < MIN_FREE_BYTES:
                self.count_lost("the disk is nearly full")
            else:
                self._last_part += 1
                if key:
                    append_record_key(self._folder, self._last_part, key)
                _write_part(self._folder / UNSORTED, self._last_part, frames)
                kept = True
        except OSError as error:
            self.count_lost(f"{self._folder}: {error.strerror}")
        with self._lock:
            self._waiting -= 1
            self._waiting_bytes -= size
            self.progress = replace(self.progress, kept=self.progress.kept + kept, is_full=is_full)


def _template_recipe(context: StationContext, shot_with: Recipe) -> Recipe:
    """Gives the recipe from which the new product's will start: the views, without the old product's regions.

    The exposure factor is taken out, because the calibration will apply it again.
    """
    views, whole = [], Region(name="part", model="new")
    for shot in shot_with.views:
        of_product = {"regions": (whole,), "nests": None, "loose_parts": None}
        view = shot.model_copy(update={"calibration": _measured_name(context, shot), **of_product})
        calibration = find_calibration(view, RecipeLibrary.of(context), context.folder)
        factor = calibration.lighting_for(view).exposure_factor if calibration else 1
        views.append(view.model_copy(update={"exposure_us": float(f"{view.exposure_us / factor:.6g}")}))
    timing = shot_with.model_dump(include={"deadline_ms", "span_ms", "interval_ms"})
    return Recipe(number=_TEMPLATE_NUMBER, views=tuple(views), **timing)


def _measured_name(context: StationContext, view: View) -> str | None:
    """Names the camera's measured calibration, whichever recipe used it. None means the camera's own name."""
    names = calibrations_measured_for(context, view)
    choices = (calibration_name(view), view.camera, *(names if len(names) == 1 else ()))
    name = next((name for name in choices if name in names), None)
    return None if name == view.camera else name


def _prepare_folder(
    folder: Path, blank: Recipe | None, cameras: tuple[int, dict[str, str]], *, rendered: bool
) -> CaptureInfo:
    """Creates the capture, or continues it. `cameras` has the next part's number and each view's serial number."""
    is_capture = (folder / CAPTURE_FILE).exists()
    if not is_capture and any(captured_frames_in(folder)):
        raise OperationError("not_a_capture", f"{folder}: holds images that no capture made. Choose another name")
    if shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free < MIN_FREE_BYTES:
        raise OperationError("disk_full", f"{folder}: the disk has less than {MIN_FREE_BYTES // 2**20} MiB free")
    before = read_capture_info(folder) if is_capture else CaptureInfo()
    noted = (*(entry for entry in before.cameras if entry[0] < cameras[0]), cameras)
    info = before.model_copy(update={"rendered": before.rendered or rendered, "blank": blank, "cameras": noted})
    for place in (UNSORTED, GOOD, BAD):
        (folder / place).mkdir(parents=True, exist_ok=True)
    _write_info(folder, info)
    return info


def _write_info(folder: Path, info: CaptureInfo) -> None:
    values = info.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    write_atomically(folder / CAPTURE_FILE, as_yaml(values), durable=False)


def _write_part(folder: Path, part: int, frames: Mapping[str, Array]) -> None:
    """Writes under hidden names first, so that nobody sees half a file or half a part."""
    folder.mkdir(exist_ok=True)
    paths = [folder / frame_name(part, view) for view in frames]
    try:
        with ExitStack() as files:
            for path, frame in zip(paths, frames.values(), strict=True):
                file = files.enter_context(open_atomically(path, durable=False))
                file.write(encode_image(frame, ".png"))
                flush_file(file)  # before any is renamed, so that the files appear together
    except OSError:
        for path in paths:
            path.unlink(missing_ok=True)
        raise
