"""Labels a capture's frames from the folders into which they were sorted."""

from collections.abc import Iterable
from pathlib import Path

from station.config import STATION_FILE
from station.datasets.class_names import means_good
from station.recipe import Recipe
from station.store.images import BAD, CAPTURE_FILE, GOOD, captured_frame, read_capture_info


def enclosing_capture(folder: Path) -> Path | None:
    """Returns the capture that a folder such as `good` lies in."""
    return next((parent for parent in folder.resolve().parents if (parent / CAPTURE_FILE).is_file()), None)


def recipe_of_capture(folder: Path) -> Recipe | None:
    """Returns the recipe with which the frames were taken, if the folder is a capture or lies in one."""
    capture = folder if (folder / CAPTURE_FILE).is_file() else enclosing_capture(folder)
    return read_capture_info(capture).blank if capture else None


def enclosing_station(folder: Path) -> Path | None:
    """Returns the folder of the station that a capture lies in."""
    return next((parent for parent in folder.resolve().parents if (parent / STATION_FILE).is_file()), None)


def label_of_capture_folder(place: tuple[str, ...]) -> str | None:
    """Returns None for a frame that is not sorted, or not clearly sorted, as in `good/crack` or `bad/ok`."""
    match [name.lower() for name in place]:
        case [top] if top in (GOOD, BAD):
            return top
        case [top, kind, *_] if top == BAD and not means_good(kind):
            return kind
    return None


def sorted_rows(capture: Path, images: Iterable[tuple[Path, Path]]) -> dict[Path, dict[str, str]]:
    """Returns rows like those of `parts.csv`. `images` pairs each image's path with its path inside the capture."""
    source = "rendered" if read_capture_info(capture).rendered else ""
    rows = {}
    for image, inside in images:
        frame = captured_frame(capture, capture / inside)
        if label := label_of_capture_folder(frame.place):
            part = "" if frame.part is None else f"{capture.resolve().name}/{frame.part:06}"
            rows[image] = {"file": inside.as_posix(), "label": label, "part": part, "source": source}
    return rows
