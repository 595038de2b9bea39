"""Finding the images in files and folders, and reading a folder's `parts.csv`."""

import csv
import glob
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from station.domain import InputError, OperationError

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp")
PARTS_FILE = "parts.csv"
MAX_PARTS_BYTES = 64 * 2**20
_SEPARATOR_LINE = re.compile(r'\A"?sep=.*\n', re.IGNORECASE)


def find_images(paths: Iterable[str]) -> list[Path]:
    """The images in these files, patterns and folders, each once and in the order of their names."""
    found: set[Path] = set()
    for text in paths:
        if Path(text).exists():
            images = _images_at(Path(text))
        else:
            matches = [Path(match) for match in glob.glob(text, recursive=True)]  # noqa: PTH207
            images = [image for match in matches if match.is_dir() or is_image(match) for image in _images_at(match)]
            if not matches:
                raise InputError(f"{text}: There is no such file or folder")
        if not images:
            raise InputError(f"{text} holds no images. These kinds are read: {', '.join(SUFFIXES)}")
        found.update(images)
    return sorted(found, key=str)


def read_parts_file(folder: Path) -> dict[Path, dict[str, str]] | None:
    """The rows of the folder's `parts.csv` by image, if it has one."""
    path = max((file for file in folder.glob("[pP]*") if file.name.lower() == PARTS_FILE), default=None)
    if path is None or not path.is_file():
        return None
    try:
        if path.stat().st_size > MAX_PARTS_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_PARTS_BYTES // 2**20} MiB")
        text = _SEPARATOR_LINE.sub("", path.read_text("utf-8-sig"))
        # Spreadsheets separate with a semicolon or a tab in many countries.
        rows = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.lstrip().partition("\n")[0].count))
        table = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read. Save it as CSV in UTF-8") from error
    header = [name.lower() for name in table[0]] if table else []
    if "file" not in header:
        raise InputError(f"{path}: The first row must name the columns, one of them 'file'. Remove any rows above it")
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path}: Two columns are called {twice[0]!r}. Rename or remove one")
    # A cell under no heading is kept too, so that it can be reported.
    header += [""] * (max(map(len, table)) - len(header))
    header = [name or f"column {number}" for number, name in enumerate(header, 1)]
    listed = [dict(zip(header, row, strict=False)) for row in table[1:]]
    if nameless := [row for row in listed if not row.get("file")]:
        cells = ", ".join(map(repr, nameless[0].values()))
        raise InputError(f"{path}: A row names no file. Its cells are {cells}. Complete or delete that row")
    by_image: dict[Path, dict[str, str]] = {}
    for row in listed:
        image = folder / row["file"].replace("\\", "/")
        if _values(by_image.setdefault(image, row)) != _values(row):
            raise InputError(f"{path}: {row['file']} is listed twice, with different values. Delete one row")
    return by_image


def _values(row: dict[str, str]) -> dict[str, str]:
    return {column: cell for column, cell in row.items() if cell and column != "file"}


def is_image(path: Path) -> bool:
    return is_image_name(path.name)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (listed := read_parts_file(path)) is not None:
        return list(listed)
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    wanted = [entry for entry in entries if (not entry.is_symlink() if entry.is_dir() else is_image(entry))]
    return [image for entry in wanted for image in _images_at(entry)]


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OperationError("folder_in_use", f"{folder} is not an empty folder. Name a new or empty one")
