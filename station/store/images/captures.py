"""A capture's folder. Only where a frame lies says how it was sorted, so people may also move the files by hand."""

import os
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from station.config.station_file import StationContext
from station.config.yaml_file import Section, YamlFile
from station.domain.errors import OperationError
from station.recipe.schema import Recipe
from station.store.records.stored_parts import parts_by_key
from station.system.image_folders import is_image_name

CAPTURE_FILE = "station-capture.yaml"
RECORDS_FILE = ".records"
UNSORTED, GOOD, BAD = "unsorted", "good", "bad"
MAX_NAME = 60
MAX_PARTS = 10_000
_NAME = re.compile(r"\w(?:[\w .-]*[\w-])?")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)
_FRAME = re.compile(r"([0-9]{6,12})-(.+)")


class CaptureInfo(Section):
    """`lost` counts the parts whose frames could not be kept. `rendered` stays once a simulated camera took part.

    `blank` is a recipe that takes the same shots and has no model yet, for the draft to start from.
    `cameras` has each view's serial number, by the number of the first part that those cameras took.
    """

    rendered: bool = False
    lost: int = 0
    blank: Recipe | None = None
    cameras: tuple[tuple[int, dict[str, str]], ...] = ()


@dataclass(frozen=True)
class CapturedFrame:
    """`place` holds the folders between the capture's and the file. A file that a person added has no `part`."""

    path: Path
    place: tuple[str, ...]
    part: int | None
    view: str


def checked_folder_name(text: str) -> str:
    """A name that is one ordinary folder, on Windows as on Linux."""
    name = unicodedata.normalize("NFC", text.strip())
    if len(name) > MAX_NAME or not _NAME.fullmatch(name) or _DEVICE.fullmatch(name):
        raise OperationError(
            "bad_name",
            f"{name[: 2 * MAX_NAME]!r} cannot name a folder: "
            f"use 1 to {MAX_NAME} letters, digits, spaces, dots and dashes, and no name of a device such as AUX",
        )
    return name


def captures_folder(context: StationContext) -> Path:
    return context.folder / "captures"


def capture_folder(context: StationContext, name: str) -> Path:
    return captures_folder(context) / checked_folder_name(name)


def read_capture_info(folder: Path) -> CaptureInfo:
    return YamlFile(folder / CAPTURE_FILE).read(CaptureInfo)


def append_record_key(folder: Path, part: int, key: str) -> None:
    """Before the part's frames are written. A line that a crash cut short must not swallow the next."""
    with (folder / RECORDS_FILE).open("a", encoding="ascii") as file:
        file.write(f"\n{part} {key};")


def record_keys(folder: Path) -> dict[int, str]:
    """By the part's number in the capture. A number whose frames were deleted may have been given again."""
    path = folder / RECORDS_FILE
    notes = re.findall(r"(\d+) (\w+-\d+);", path.read_text("ascii", "replace")) if path.is_file() else []
    return {int(part): key for part, key in notes}


def cameras_by_part(context: StationContext, folder: Path) -> dict[int, Mapping[str, str]]:
    """Each view's serial number, by the part's number. For a capture that does not say, the parts' records do."""
    noted, keys = sorted(read_capture_info(folder).cameras, key=lambda entry: entry[0]), record_keys(folder)
    numbers = {frame.part for frame in captured_frames_in(folder) if frame.part is not None}
    found: dict[int, Mapping[str, str]] = {n: serials for first, serials in noted for n in numbers if n >= first}
    unnoted = {key: n for n, key in keys.items() if n not in found}
    return found | {unnoted[part.key]: part.cameras for part in parts_by_key(context, list(unnoted))}


def view_tag(view: str) -> str:
    """What stands for a view in a file's name. Views that differ keep different tags, also where case is ignored."""
    plain = re.sub(r"[^\w-]", "_", view.lower())[:40]
    return plain if plain == view else f"{plain}-{zlib.crc32(view.encode()):08x}"


def frame_name(part: int, view: str) -> str:
    return f"{part:06}-{view_tag(view)}.png"


def part_and_view(name: str) -> tuple[int | None, str]:
    """What an image's name says of it."""
    named = _FRAME.fullmatch(name.rpartition(".")[0])
    return (int(named[1]), named[2]) if named else (None, "")


def captured_frame(folder: Path, path: Path) -> CapturedFrame:
    return CapturedFrame(path, path.parts[len(folder.parts) : -1], *part_and_view(path.name))


def image_names_by_folder(folder: Path) -> dict[tuple[str, ...], list[str]]:
    """The images' names by their place. A screen counts 50,000 of them, which as paths would take a second."""
    places = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        places[Path(parent).parts[len(folder.parts) :]] = list(filter(is_image_name, files))
    return places


def captured_frames_in(folder: Path) -> Iterator[CapturedFrame]:
    for place, names in image_names_by_folder(folder).items():
        yield from (captured_frame(folder, folder.joinpath(*place, name)) for name in names)
