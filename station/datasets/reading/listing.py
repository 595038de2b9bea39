"""Lists the files of a labelled folder, with what its `parts.csv` says about them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from station.datasets.file_names import name_key
from station.datasets.reading.captures import enclosing_capture, sorted_rows
from station.domain import InputError
from station.store.images import CAPTURE_FILE
from station.system import PARTS_FILE, is_image, read_parts_file

MAX_DEPTH = 32
# Left by archivers, file servers and desktops.
_HIDDEN = re.compile(r"\..*|~\$.*|__macosx|@eadir|thumbs\.db|desktop\.ini")
# What labelling tools export beside the masks: lists of splits, and the same outlines in another form.
_EXTRAS = re.compile(
    r"imagesets|segmentationobject.*|.*visualization|label_viz\.png"
    r"|.*_gt(fine|coarse)_(color\.png|instanceids\.png|polygons\.json)"
)
_BESIDE_MASKS_MACHINE = ("masks_human", "masks_instances")


@dataclass
class FolderListing:
    """Holds a folder's files. Below a folder in `listed`, only the images in `rows` are included.

    For a folder in `captures`, those are the sorted images. `tables` are the `parts.csv` files that were read. `extras`
    are the files and folders that were left out because of their names.
    """

    root: Path
    files: list[Path] = field(default_factory=list)
    rows: dict[Path, dict[str, str]] = field(default_factory=dict)
    listed: set[Path] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)
    captures: set[Path] = field(default_factory=set)
    tables: set[Path] = field(default_factory=set)
    extras: list[Path] = field(default_factory=list)

    def includes(self, file: Path) -> bool:
        return file in self.rows or (self.listed.isdisjoint(file.parents) and self.root not in self.listed)

    def folders(self, file: Path) -> tuple[str, ...]:
        """Returns the names of the folders between the root and the file."""
        depth = len(self.root.parts)
        return file.parts[depth:-1] if file.parts[:depth] == self.root.parts else file.parts[:-1]


def list_folder(root: Path) -> FolderListing:
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder")
    listing = FolderListing(root)
    _walk(root, listing, {root.resolve(), *root.resolve().parents}, 0)
    for table in [file for file in listing.files if file.name.lower() == PARTS_FILE]:
        if listing.listed.isdisjoint(table.parents):
            _add_rows(table.parent, listing)
            listing.tables.add(table)
    for marker in [file for file in listing.files if file.name == CAPTURE_FILE]:
        _add_capture(marker.parent, marker.parent, listing)
    if capture := enclosing_capture(root):
        _add_capture(root, capture, listing)
    return listing


def _walk(folder: Path, listing: FolderListing, visited: set[Path], depth: int) -> None:
    """A folder's own files come before those of its subfolders."""
    if depth > MAX_DEPTH:
        raise InputError(f"{folder}: folders are nested deeper than the limit of {MAX_DEPTH}")
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_dir(), entry.is_symlink(), entry.name))
    except OSError as error:
        listing.problems.append(f"{folder}: {error.strerror}")
        return
    for entry in entries:
        path = folder / entry.name
        if _HIDDEN.fullmatch(entry.name.lower()):
            continue
        is_copy = entry.name in _BESIDE_MASKS_MACHINE and (folder / "masks_machine").is_dir()
        if is_copy or _EXTRAS.fullmatch(entry.name.lower()):
            listing.extras.append(path)
        elif entry.is_file() or (entry.is_symlink() and not path.exists()):
            listing.files.append(path)
        elif entry.is_dir() and (real := path.resolve()) not in visited:
            visited.add(real)
            _walk(path, listing, visited, depth + 1)


def _add_capture(folder: Path, capture: Path, listing: FolderListing) -> None:
    """`folder` is the capture, or lies in it. A `parts.csv` that someone wrote for it comes first."""
    if not listing.listed.isdisjoint([folder, *folder.parents]):
        return
    inside = folder.resolve().relative_to(capture.resolve())
    images = [
        file for file in listing.files if is_image(file) and file.is_relative_to(folder) and listing.includes(file)
    ]
    listing.rows |= sorted_rows(capture, ((image, inside / image.relative_to(folder)) for image in images))
    listing.listed.add(folder)
    listing.captures.add(folder)


def _add_rows(folder: Path, listing: FolderListing) -> None:
    try:
        rows = read_parts_file(folder) or {}
    except InputError as error:
        listing.problems += error.problems
        return
    listing.listed.add(folder)
    known = set(listing.files)
    alike = {} if known.issuperset(rows) else {name_key(file): file for file in known}
    for written, row in rows.items():
        image = written if written in known else alike.get(name_key(written), written)
        if image not in known and os.path.isfile(image):  # noqa: PTH113  (no error for a name that is too long)
            beside = sorted(file for file in image.parent.iterdir() if file.is_file() and file not in known)
            listing.files += beside
            known.update(beside)
        if image in known:
            listing.rows[image] = row
        else:
            listing.problems.append(
                f"{folder / PARTS_FILE}: a row lists {row['file']}, which is missing. Correct or delete that row"
            )
