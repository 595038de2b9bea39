"""The folder of a capture. A frame's subfolder alone says how it is sorted, so people may also move files by hand."""

import os
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from station.config import Section, StationContext, YamlFile
from station.domain import OperationError
from station.recipe import Recipe
from station.store.records.stored_parts import parts_by_key
from station.system import is_image_name

CAPTURE_FILE = "station-capture.yaml"
MARKED_FOLDER = "marked"
RECORDS_FILE = ".records"
UNSORTED, GOOD, BAD = "unsorted", "good", "bad"
MAX_NAME = 60
MAX_PARTS = 10_000
_NAME = re.compile(r"\w(?:[\w .-]*[\w-])?")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_FRAME = re.compile(r"([0-9]{6,12})-(.+)")


class CaptureInfo(Section):
    """What the station notes about a capture, in the file `station-capture.yaml`."""

    rendered: bool = False
    """Whether a simulated camera took any of the frames."""
    lost: int = 0
    """The number of parts whose frames could not be stored."""
    blank: Recipe | None = None
    """A recipe that takes the same shots and has no model yet. The recipe that training proposes starts from it."""
    cameras: tuple[tuple[int, dict[str, str]], ...] = ()
    """The camera's serial number for each view, by the number of the first part that those cameras took."""


@dataclass(frozen=True)
class CapturedFrame:
    """One image of a capture. `place` has the subfolders that it is in. One that a person added has no `part`."""

    path: Path
    place: tuple[str, ...]
    part: int | None
    view: str


def checked_folder_name(text: str) -> str:
    """Returns the name if it can name one ordinary folder, both on Windows and on Linux."""
    name = unicodedata.normalize("NFC", text.strip())
    if len(name) > MAX_NAME or not _NAME.fullmatch(name) or _DEVICE.fullmatch(name):
        raise OperationError(
            "bad_name",
            f"{name[: 2 * MAX_NAME]!r} cannot name a folder. "
            f"Use 1 to {MAX_NAME} letters, digits, spaces, dots and dashes, but not the name of a device such as AUX",
        )
    return name


def captures_folder(context: StationContext) -> Path:
    return context.folder / "captures"


def marked_folder(context: StationContext) -> Path:
    """The folder in which the images of marked parts are kept for training."""
    return context.folder / MARKED_FOLDER


def capture_folder(context: StationContext, name: str) -> Path:
    return captures_folder(context) / checked_folder_name(name)


def read_capture_info(folder: Path) -> CaptureInfo:
    return YamlFile(folder / CAPTURE_FILE).read(CaptureInfo)


def append_record_key(folder: Path, part: int, key: str) -> None:
    """Call it before the part's frames are written. It begins a new row, as a crash may have cut the last one."""
    with (folder / RECORDS_FILE).open("a", encoding="ascii") as file:
        file.write(f"\n{part} {key};")


def record_keys(folder: Path) -> dict[int, str]:
    """The keys of the records, by the part's number in the capture. A deleted part's number may be used again."""
    path = folder / RECORDS_FILE
    notes = re.findall(r"(\d+) (\w+-\d+);", path.read_text("ascii", "replace")) if path.is_file() else []
    return {int(part): key for part, key in notes}


def cameras_by_part(context: StationContext, folder: Path) -> dict[int, Mapping[str, str]]:
    """Each view's camera serial, by the part's number. If the capture does not have them, the records do."""
    noted, keys = sorted(read_capture_info(folder).cameras, key=lambda entry: entry[0]), record_keys(folder)
    numbers = {frame.part for frame in captured_frames_in(folder) if frame.part is not None}
    found: dict[int, Mapping[str, str]] = {n: serials for first, serials in noted for n in numbers if n >= first}
    unnoted = {key: n for n, key in keys.items() if n not in found}
    return found | {unnoted[part.key]: part.cameras for part in parts_by_key(context, list(unnoted))}


def view_tag(view: str) -> str:
    """A view's name as it appears in file names. Different views get different tags, even where case is ignored."""
    plain = re.sub(r"[^\w-]", "_", view.lower())[:40]
    return plain if plain == view else f"{plain}-{zlib.crc32(view.encode()):08x}"


def frame_name(part: int, view: str) -> str:
    return f"{part:06}-{view_tag(view)}.png"


def part_and_view(name: str) -> tuple[int | None, str]:
    """The part's number and the view's tag, from an image's file name."""
    named = _FRAME.fullmatch(name.rpartition(".")[0])
    return (int(named[1]), named[2]) if named else (None, "")


def captured_frame(folder: Path, path: Path) -> CapturedFrame:
    return CapturedFrame(path, path.parts[len(folder.parts) : -1], *part_and_view(path.name))


def image_names_by_folder(folder: Path) -> dict[tuple[str, ...], list[str]]:
    """The images' names by their subfolders. They are not paths, as 50,000 paths take a second to make."""
    places = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        places[Path(parent).parts[len(folder.parts) :]] = list(filter(is_image_name, files))
    return places


def captured_frames_in(folder: Path) -> Iterator[CapturedFrame]:
    for place, names in image_names_by_folder(folder).items():
        yield from (captured_frame(folder, folder.joinpath(*place, name)) for name in names)
