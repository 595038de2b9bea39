"""Checks whether the files and columns that Station does not read may hold labels.

Each gets a note. It is a problem if it may be the only sign that an image is defective.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from station.datasets.class_names import has_defect_word, means_defective, means_good
from station.datasets.file_names import is_label_folder, name_key, name_words, split_of
from station.datasets.formats.annotation import MAX_TEXT_BYTES
from station.datasets.formats.label_files import CONVERT
from station.datasets.reading.listing import FolderListing
from station.datasets.reading.mask_detection import prefixes
from station.datasets.reading.messages import ReadingMessages, list_names
from station.system import PARTS_FILE, SUFFIXES, is_image
from station.vision import GOOD

Labels = Mapping[Path, str | None]
"""Each photograph's label, or None if it has none."""

# Station's own exports write `view` and `time`.
_COLUMNS = frozenset({"file", "label", "part", "fold", "source", "view", "time"})
_TABLES = (".csv", ".tsv", ".txt")
_DOCUMENTS = (".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".gif", ".pbm", ".ppm", ".exr", ".nii", ".roi")
_TEXT = re.compile(r"""[^,;\t\r\n"'<>]+""")
# Severstal adds the class to the image's name, and Label Studio puts a hash before it.
_FILE_NAME = re.compile(rf".*(?:{'|'.join(map(re.escape, SUFFIXES))})(?![a-z])")
_UPLOAD_HASH = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")
_NO_DEFECT = ("", "0", "false", "no", "none")
_YES = ("1", "1.0", "true", "yes", "y", "x")
_LABEL_COLUMNS = ("class", "labels", "result", "verdict", "target")
_CHECKSUM = re.compile("[0-9a-f]{32,}")
_LONGEST_CELL = 1000


def check_columns(labels: Labels, listing: FolderListing, messages: ReadingMessages) -> None:
    classes = _classes(labels)
    suspects: dict[str, Path] = {}
    for image, row in listing.rows.items():
        others = {column: cell for column, cell in row.items() if column not in _COLUMNS and cell}
        messages.name(f"These columns of {PARTS_FILE} are not read", others)
        if image not in labels or row.get("label") or labels[image] not in (None, GOOD):
            continue
        for column, cell in others.items():
            other_label = column in _LABEL_COLUMNS and not (means_good(cell) or cell.lower() in _NO_DEFECT)
            if (labels[image] is None and "label" not in row) or other_label or _names_defect(column, cell, classes):
                suspects.setdefault(column, image)
    if suspects:
        image = next(iter(suspects.values()))
        table = next(table for table in sorted(listing.tables) if table.parent in (*image.parents, listing.root))
        messages.problems.append(
            f"{table}: {image.name} has no label there, but a value in a column that is not read "
            f"({list_names(suspects)}). If that column holds the labels, call it label and write good or the "
            "defect's name in each row. Otherwise remove it"
        )


def check_unread_files(
    files: Sequence[Path], labels: Labels, listing: FolderListing, messages: ReadingMessages
) -> None:
    messages.name("These extras of a labelling tool's export are not read", [extra.name for extra in listing.extras])
    if not files and not listing.extras:
        return
    check = _UnreadFileCheck(labels, listing)
    for extra in listing.extras:
        if found := check.unlabelled_in(extra):
            messages.problems.append(
                f"{extra}: the folder is not read, but has an image named like {found.name}, which has no label. "
                "If it holds the only masks, call it masks, and otherwise move it out of the folder"
            )
    for file in files:
        try:
            cause = check.reason_to_suspect(file)
        except OSError as error:
            messages.problems.append(f"{file}: {error.strerror}")
            continue
        if cause:
            messages.problems.append(
                f"{file}: the file {cause}, but is in a format that is not read. "
                f"If it holds labels, {CONVERT}. In any case, move the file out of the folder"
            )
        else:
            messages.note("Files of a kind from which no labels are read are skipped", file)


class _UnreadFileCheck:
    """Looks for the photographs' names in a file that is not read, to see whether it may call one defective."""

    def __init__(self, labels: Labels, listing: FolderListing) -> None:
        self._labels, self._classes = labels, _classes(labels)
        # What parts.csv says of an image is the user's decision.
        listed = {image for image, row in listing.rows.items() if row.get("label")}
        self._maybe_good = {image for image, label in labels.items() if label in (None, GOOD)} - listed
        self._unlabelled = next((image for image, label in labels.items() if label is None), None)
        self._listing = listing
        self._by_words: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for image in labels:
            self._by_words[name_words(image.stem)].append(image)
            for last in {image.name, image.stem}:
                names = (*listing.folders(image), last)
                for start in range(len(names)):
                    self._by_name[name_key("/".join(names[start:]))].append(image)

    def unlabelled_in(self, folder: Path) -> Path | None:
        """Returns an unlabelled image after which a file in the folder is named."""
        pictures = sorted(filter(is_image, folder.rglob("*"))) if self._unlabelled else []
        named = (image for picture in pictures for image in self._named_like(picture))
        return next((image for image in named if self._labels[image] is None), None)

    def _named_like(self, file: Path) -> list[Path]:
        """Returns the images with the longest name that the file's name begins with."""
        return next(filter(None, map(self._by_words.get, prefixes(name_words(file.stem)))), [])

    def reason_to_suspect(self, file: Path) -> str | None:
        """Returns why the file may hold a defect that the labels do not have, or None."""
        suffix = file.suffix.lower()
        if not self._maybe_good:
            return None
        for_labels = is_label_folder([*self._listing.folders(file), file.stem])
        if self._unlabelled and (suffix in _SPREADSHEETS or (suffix in _ARCHIVES and for_labels)):
            return f"may hold the label of {self._unlabelled.name}"
        if suffix in _TABLES:
            image = self._image_called_defective(file, _read(file))
        elif suffix in _DOCUMENTS:
            named = (image for cell in _TEXT.finditer(_read(file)) for image in self._named(cell[0].strip(), file))
            image = next(filter(self._maybe_good.__contains__, named), None)
        else:
            same = self._by_words.get(name_words(file.stem), []) if suffix in _ARRAYS else []
            # Beside a labelled image, a file with a longer name is more likely a backup or a measurement.
            alike = self._named_like(file) if suffix in _ARRAYS or for_labels else []
            owners = [one for one in same if one in self._maybe_good]
            owners += [one for one in alike if self._labels[one] is None]
            return f"may be the mask of {owners[0].name}" if owners else None
        return f"names {image.name}" if image else None

    def _image_called_defective(self, file: Path, text: str) -> Path | None:
        """Returns a good or unlabelled image that the table may call defective.

        There is none if one column has the same value for all those images, and another value for the defective ones.
        """
        first, doubtful, defective = None, set(), set()
        header: list[str] = []
        for cells in _rows(text, by_spaces=file.suffix.lower() == ".txt"):
            named = [self._named(cell, file, bare=not at and self._is_id(cells)) for at, cell in enumerate(cells)]
            images = next(filter(None, named), [])
            header = header or (cells if any(cells) and not images else [])
            values = tuple(
                "" if found is images or _is_no_label(cell[:_LONGEST_CELL]) else cell
                for cell, found in zip(cells, named, strict=True)
            )
            # A list of names says nothing about them.
            if not images or not any(values):
                continue
            if image := next(filter(self._maybe_good.__contains__, images), None):
                if any(_names_defect(*pair, self._classes) for pair in zip_longest(header, values, fillvalue="")):
                    return image
                first = first or image
                doubtful.add(values)
            elif all(self._labels[image] not in (None, GOOD) for image in images):
                defective.add(values)
        others = list(zip_longest(*defective, fillvalue=""))
        for at, column in enumerate(zip_longest(*doubtful, fillvalue="")):
            value, *more = set(column)
            differs = at < len(others) and value not in others[at]
            if not more and (differs or not others) and (means_good(value) or (differs and value in _NO_DEFECT)):
                return None
        return first

    def _is_id(self, cells: Sequence[str]) -> bool:
        """Whether a bare word or number at the start of the row can be taken for an image's name."""
        return len(cells[0]) > 2 or any(means_good(cell) or _says_defective(cell, self._classes) for cell in cells[1:])

    def _named(self, cell: str, file: Path, *, bare: bool = False) -> list[Path]:
        """Returns the images whose paths end most like the cell. Among equal names, those nearest to the file count."""
        path = cell[:_LONGEST_CELL].replace("\\", "/")
        if match := _FILE_NAME.match(path):
            path = match[0]
        elif not bare and not re.search(r"\d[^\d.]|[^\d.]\d", path):
            # A bare word or number may be any cell, but hardly a name such as `b07`.
            return []
        for names in (path.split("/"), _UPLOAD_HASH.sub("", path).split("/")):
            for start in range(len(names)):
                if found := self._by_name.get("/".join(names[start:])):
                    return _nearest(found, file) if found[1:] else found
        return []


def _nearest(images: list[Path], file: Path) -> list[Path]:
    below = ([one for one in images if one.parts[: len(folder.parts)] == folder.parts] for folder in file.parents)
    return next(filter(None, below), images)


def _classes(labels: Labels) -> set[str]:
    return {name_key(label) for label in labels.values() if label and label != GOOD and not label.isdigit()}


def _says_defective(cell: str, classes: Collection[str]) -> bool:
    cell = cell[:_LONGEST_CELL]
    return not means_good(cell) and (
        means_defective(cell) or has_defect_word(cell) or "_".join(name_key(cell).split()) in classes
    )


def _names_defect(column: str, cell: str, classes: Collection[str]) -> bool:
    """Whether the cell names a defect, or says yes in a column that does, such as `crack` or `is_defective`."""
    return _says_defective(re.sub("^(is|has)[_ ]", "", column) if cell.lower() in _YES else cell, classes)


def _is_no_label(cell: str) -> bool:
    return bool(_FILE_NAME.match(cell) or split_of(cell) or _CHECKSUM.fullmatch(cell))


def _read(file: Path) -> str:
    with file.open("rb") as opened:
        # Without its zeros, a plain name in UTF-16 is found too.
        return name_key(opened.read(MAX_TEXT_BYTES).replace(b"\0", b"").decode("utf-8-sig", "replace"))


def _rows(text: str, *, by_spaces: bool) -> Iterator[list[str]]:
    for line in text.splitlines():
        cells = re.split(r"[,;\t|]", line)
        words = line.split()
        # A path may have spaces in it.
        is_path = bool(words) and not set(words[0]).isdisjoint("/\\") and words[-1].endswith(SUFFIXES)
        if by_spaces and len(cells) == 1 and words and not is_path:
            cells = words
        yield [cell.strip(" \"'\ufffd") for cell in cells]
