"""Image files: finding them, and reading them as a camera would deliver them."""

import base64
import csv
import glob
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from station.core.arrays import Array
from station.core.errors import Fault, InputError
from station.core.reasons import Reason

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff", ".webp")
_RENDERER = "Station renderer"
_TAGS_BYTES = 512
PARTS_FILE = "parts.csv"
MAX_FILE_BYTES = 2**30
MAX_PARTS_BYTES = 64 * 2**20
_SEPARATOR_LINE = re.compile(r'\A"?sep=.*\n', re.IGNORECASE)
_JPEG_START, _TIFF_STARTS = b"\xff\xd8", (b"II", b"MM")


def read_frame(path: Path) -> Array:
    """The file as 8-bit grey. A file that is cut short, or that its decoder finds damaged, is a fault.

    Most formats carry no checksum, so damage that leaves a well-formed file cannot be seen here.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Fault(Reason.UNREADABLE, "the file is larger than 1 GiB")
        return decode_frame(_encoded(path))
    except OSError as error:
        raise Fault(Reason.UNREADABLE, str(error.strerror)) from error


def highest_of_16_bits(path: Path) -> int | None:
    """The highest value in a file that `read_frame` accepts, or None if it has 8 bits."""
    pixels = cv2.imdecode(_encoded(path), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    return int(pixels.max()) if pixels is not None and pixels.itemsize == 2 else None


def _encoded(path: Path) -> Array:
    return _embedded(path) if path.suffix.lower() == ".json" else np.fromfile(path, np.uint8)


def _embedded(path: Path) -> Array:
    """A Labelme file may hold the only copy of its image."""
    try:
        return np.frombuffer(base64.b64decode(json.loads(path.read_bytes())["imageData"]), np.uint8)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Fault(Reason.UNREADABLE, "the file is not an image, and has none as imageData") from error


def decode_frame(data: Array) -> Array:
    if not data.size:
        raise Fault(Reason.UNREADABLE, "the file is empty")
    try:
        # Unlike imread, imdecode refuses a truncated JPEG and takes any file name.
        frame = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)
        if frame is not None:
            _require_one_whole_picture(data)
        elif cv2.imdecode(data, cv2.IMREAD_UNCHANGED) is not None:
            raise Fault(Reason.UNREADABLE, "the pixels are floating-point or 32-bit; save the image with 8 or 16 bits")
    except cv2.error as error:
        raise Fault(Reason.UNREADABLE, "the image is damaged, or has more than 268 megapixels") from error
    if frame is None:
        raise Fault(Reason.UNREADABLE, "the file is truncated, damaged or not an image")
    return frame


def _require_one_whole_picture(data: Array) -> None:
    start = data[:2].tobytes()
    if start in _TIFF_STARTS and cv2.imdecodemulti(data, cv2.IMREAD_GRAYSCALE, range=(1, 2))[0]:
        raise Fault(Reason.UNREADABLE, "the TIFF has several pages; save each as a file of its own")
    if start == _JPEG_START:
        # OpenCV fills in damaged data and only prints a warning. The smallest scale still reads every byte.
        try:
            inks = simplejpeg.decode_jpeg_header(data)[2] in ("CMYK", "YCCK")
            simplejpeg.decode_jpeg(data, "CMYK" if inks else "GRAY", min_height=1, min_width=1, strict=True)
        except ValueError as error:
            raise Fault(Reason.UNREADABLE, f"the JPEG is damaged ({error})") from error


def encode_image(image: Array, suffix: str) -> bytes:
    """In the format that the suffix names; a TIFF is left uncompressed, for speed."""
    plain = [cv2.IMWRITE_TIFF_COMPRESSION, 1, cv2.IMWRITE_TIFF_ROWSPERSTRIP, len(image)]
    return cv2.imencode(suffix, image, plain if suffix == ".tiff" else [])[1].tobytes()


def write_image(path: Path, image: Array) -> None:
    path.write_bytes(encode_image(image, path.suffix))


def write_rendered(path: Path, image: Array) -> None:
    """A TIFF that says what made it, wherever it is copied to."""
    from PIL import Image
    from PIL.TiffImagePlugin import SAMPLESPERPIXEL

    # Pillow leaves this tag at its default, and without it pylon's emulator cannot load the file.
    Image.fromarray(image).save(path, "TIFF", software=_RENDERER, tiffinfo={SAMPLESPERPIXEL: 1})


def is_rendered(path: Path) -> bool:
    with path.open("rb") as file:
        return _RENDERER.encode() in file.read(_TAGS_BYTES)


def find_images(paths: Iterable[str]) -> list[Path]:
    """The images that files, patterns and folders stand for, once each and in name order."""
    found: set[Path] = set()
    for text in paths:
        if Path(text).exists():
            images = _images_at(Path(text))
        else:
            matches = [Path(match) for match in glob.glob(text, recursive=True)]  # noqa: PTH207
            images = [image for match in matches if match.is_dir() or is_image(match) for image in _images_at(match)]
            if not matches:
                raise InputError(f"{text}: no such file or folder")
        if not images:
            raise InputError(f"{text}: holds no images ({', '.join(SUFFIXES)})")
        found.update(images)
    return sorted(found, key=str)


def read_parts_file(folder: Path) -> dict[Path, dict[str, str]] | None:
    """The rows of the folder's `parts.csv` by image, if it has one."""
    path = max((file for file in folder.glob("[pP]*") if file.name.lower() == PARTS_FILE), default=None)
    if path is None or not path.is_file():
        return None
    try:
        if path.stat().st_size > MAX_PARTS_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_PARTS_BYTES // 2**20} MiB")
        text = _SEPARATOR_LINE.sub("", path.read_text("utf-8-sig"))
        # Spreadsheets separate with a semicolon or a tab in many countries.
        rows = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.lstrip().partition("\n")[0].count))
        table = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read; save it as CSV in UTF-8 ({error})") from error
    header = [name.lower() for name in table[0]] if table else []
    if "file" not in header:
        raise InputError(f"{path}: the first row must name the columns, one of them 'file'")
    listed = [dict(zip(header, row, strict=False)) for row in table[1:]]
    if nameless := [row for row in listed if not row.get("file")]:
        raise InputError(f"{path}: a row names no file: {nameless[0]}")
    by_image: dict[Path, dict[str, str]] = {}
    for row in listed:
        image = folder / row["file"].replace("\\", "/")
        if _values(by_image.setdefault(image, row)) != _values(row):
            raise InputError(f"{path}: {row['file']} is listed twice, with different values")
    return by_image


def _values(row: dict[str, str]) -> dict[str, str]:
    return {column: cell for column, cell in row.items() if cell and column != "file"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (listed := read_parts_file(path)) is not None:
        return list(listed)
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    wanted = [entry for entry in entries if (not entry.is_symlink() if entry.is_dir() else is_image(entry))]
    return [image for entry in wanted for image in _images_at(entry)]
