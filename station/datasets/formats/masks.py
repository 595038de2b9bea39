"""Reads mask images, which are bright on the defect, or have a number or a colour for each class."""

import io
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from station.datasets.class_names import (
    BACKGROUND,
    IGNORE_LABEL,
    mark_name,
    may_name_background,
    means_no_defect,
)
from station.datasets.formats.annotation import MAX_COVER, MAX_MARKS, Annotation, read_bytes
from station.datasets.formats.class_lists import COLOUR, ClassList, colour_number
from station.datasets.formats.shapes import Size
from station.datasets.sample import MarkedDefect
from station.domain import Array
from station.system import MAX_FILE_BYTES

# No class name holds a space, so this prefix marks a mask value that gets its name later, from the whole set.
UNNAMED = "class "
WHITE = 255
MOST_CLASSES = 32
_VOC_BORDER_COLOUR = colour_number(224, 224, 192)
_MOST_EDGE_VALUES = 0.25
_LEAST_BLACK_BORDER = 0.75
_EDGE = np.ones((5, 5), np.uint8)


def read_mask(path: Path, stems: tuple[str, ...], class_list: ClassList) -> Annotation:
    notes: tuple[str, ...] = ()
    if 0 in class_list and not may_name_background(class_list[0]):
        if later := [number for number, name in class_list.items() if name.strip().lower() in BACKGROUND]:
            problem = (
                f"{path}: the list of classes gives the background the value {later[0]}. "
                "Save the masks with the value 0 for the background, and put it first in the list"
            )
            return Annotation(path, "masks", stems, problems=(problem,))
        notes = (f"The list of classes has no background, so the mask value 1 is read as {class_list[0].strip()}",)
        class_list = {number + (number < COLOUR): name for number, name in class_list.items()}
    return Annotation(path, "masks", stems, shapes={"": partial(_draw, path, class_list)}, notes=notes)


def border_share(pixels: Array) -> float:
    """Returns the share of an image's outermost pixels that are not 0."""
    return float(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]).astype(bool).mean())


def decode_mask(data: bytes) -> Array:
    """Returns the class number of each pixel, with 0 for the background."""
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "BMP", "TIFF", "JPEG", "WEBP", "PPM")) as opened:
            if getattr(opened, "n_frames", 1) > 1:
                raise ValueError("the mask has several pages. Save each as a file of its own")
            image = ImageOps.exif_transpose(opened)
    except (OSError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise ValueError("the mask is truncated, damaged, too large or not an image. Save it again as PNG") from error
    if opened.format == "JPEG":
        return _lossy(np.asarray(image.convert("RGB")).max(2))
    if image.mode in ("L", "I", "F") or image.mode.startswith("I;16"):
        return _greys(np.asarray(image))
    if image.mode == "RGB" and image.getbbox() is None:
        # Pillow drops the low byte of 16-bit colour, which is all there is of small class numbers.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        return _greys(np.asarray(image if deep is None else deep).max(2))
    return _colours(image)


def _lossy(grey: Array) -> Array:
    if 0 < grey.max() <= WHITE / 2:
        raise ValueError("the mask is too faint for a JPEG, which loses small values. Save it as PNG, or draw in white")
    return _bright(grey, WHITE)


def _colours(image: Image.Image) -> Array:
    red, green, blue, alpha = cv2.split(np.asarray(image.convert("RGBA")))
    brightness: Array = np.maximum(np.maximum(red, green), blue)
    if not alpha.any() and brightness.min() == brightness.max():
        return alpha
    if alpha.min() < alpha.max() / 2:
        if not brightness[alpha > 0].any():
            return _greys(alpha)
        brightness = brightness * (alpha > alpha.max() / 2)
    grey = (red == green) & (green == blue)
    if image.mode == "P" and _has_numbered_entries(image, brightness == 0, grey=bool(grey.all())):
        return np.asarray(image)
    if grey.all():
        return _greys(brightness)
    packed = COLOUR | red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue.astype(np.int32)
    numbers: Array = np.where(grey, red, packed) * (brightness > 0)
    colours = np.unique(numbers[numbers > 0])
    if len(colours) > MOST_CLASSES:
        return _as_one_class(brightness)
    # A thin patch beside a brighter colour is a class, where a soft edge has the colour of its patch.
    return _bright(brightness, brightness.max()) if _edge_share(brightness) and _has_shades(colours) else numbers


def _has_numbered_entries(image: Image.Image, black: Array, *, grey: bool) -> bool:
    """Whether a palette's entry 0 is the background. A program that only compresses a mask puts black anywhere."""
    indices = np.asarray(image)
    first = indices == 0
    if (black & ~first).any():
        # A large black defect can cover more than the background does, but it rarely surrounds the background.
        is_background = (
            np.count_nonzero(black) >= np.count_nonzero(first) and border_share(black) >= _LEAST_BLACK_BORDER
        )
        if first.any() and not black[first].any() and not is_background:
            raise ValueError(
                "the mask's background could be entry 0 of its palette, or the black area. "
                "Save it with black, or the value 0, only where there is no defect, and with no palette"
            )
        return False
    if len(np.unique(indices)) > MOST_CLASSES:
        return False
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    # With only white in its palette, a mask that is all white is a defect that fills the image.
    return not grey or (first.any() and not black.any() and len(np.unique(palette[palette.any(1)], axis=0)) > 1)


def _has_shades(colours: Array) -> bool:
    """Whether two of the colours are shades of one."""
    channels = np.where(colours[:, None] < COLOUR, colours[:, None], colours[:, None] >> np.array([16, 8, 0]) & 255)
    hues = np.round(4 * channels / channels.max(1, keepdims=True))
    return len(np.unique(hues, axis=0)) < len(colours)


def _greys(grey: Array) -> Array:
    values = np.unique(grey[grey > 0])
    if not len(values):
        return np.zeros(grey.shape, np.uint8)
    top = float(values[-1])
    if (values % 1).any():
        return _bright(grey, top)
    if len(values) > MOST_CLASSES or top >= 2**16:
        return _as_one_class(grey)
    numbers = np.maximum(grey, 0).astype(np.uint16)
    numbers[numbers == 2**16 - 1] = WHITE
    if len(values) == 1 or (values[-2] <= MOST_CLASSES and _voc_borders(numbers, WHITE).any()):
        return numbers
    return _bright(grey, top) if top > MOST_CLASSES and _edge_share(grey) else numbers


def _voc_borders(numbers: Array, value: int) -> Array:
    """Returns the patches of a value that surround other values, as the border does that Pascal VOC draws."""
    objects = ((numbers > 0) & (numbers != value)).view(np.uint8)
    patches = cv2.connectedComponents((numbers == value).view(np.uint8))[1]
    around = patches[cv2.dilate(objects, _EDGE[:3, :3]) > objects]
    touching = around[around > 0]
    return np.isin(patches, np.unique(touching) if 2 * touching.size > around.size else [])


def _as_one_class(grey: Array) -> Array:
    """Reads a mask with too many values for classes. It has soft edges, or a number for each defect."""
    return _bright(grey, float(grey.max()) if _edge_share(grey) > _MOST_EDGE_VALUES else 0)


def _edge_share(grey: Array) -> float:
    """Returns the share of the values that occur only close to a brighter one, as those of a soft edge do."""
    lit, grey = grey > 0, grey.astype(np.float32)
    values = len(np.unique(grey[lit]))
    return 1 - len(np.unique(grey[lit & (grey == cv2.dilate(grey, _EDGE))])) / values if values else 0


def _bright(grey: Array, top: float) -> Array:
    faint = (grey > top / 8) & (grey <= top / 2)
    if faint.any() and (faint & (cv2.morphologyEx(grey.astype(np.float32), cv2.MORPH_GRADIENT, _EDGE) == 0)).any():
        raise ValueError(
            "the mask has soft edges and an area below half its brightness, which may be another class. "
            "Save it as PNG with hard edges, and resize masks only with nearest-neighbour interpolation"
        )
    return (grey > top / 2).astype(np.uint8) * WHITE


def _draw(path: Path, class_list: ClassList, size: Size) -> list[MarkedDefect]:
    numbers = decode_mask(read_bytes(path, MAX_FILE_BYTES))
    if numbers.shape != size[::-1]:
        sizes = "the mask is {1}x{0} px, but its image is {2}x{3}".format(*numbers.shape, *size)
        raise ValueError(f"{sizes}. Save the mask at the size of its image")
    values = _values(numbers)
    for border in (_VOC_BORDER_COLOUR, WHITE):
        may_be_border = len(values) > 1 and border in values and border not in class_list
        # Without a list, white beside other bright values or colours is a class like them.
        if may_be_border and (class_list or border != WHITE or values[-2] <= MOST_CLASSES):
            numbers = np.where(_voc_borders(numbers, border), 0, numbers)
            values = _values(numbers)
    kinds = {value: _kind(value, class_list, is_alone=len(values) == 1) for value in values}
    if len(values) > 1 and numbers.all() and not any(map(means_no_defect, kinds.values())):
        raise ValueError(
            "the mask has no background. Save it with black, or the value 0, where there is no defect. "
            "Or number the lines in the list of classes, as in '1 background'"
        )
    return [mark for value, kind in kinds.items() for mark in _patches(kind, numbers == value)]


def _values(numbers: Array) -> list[int]:
    return [int(value) for value in np.unique(numbers[numbers > 0])]


def _kind(number: int, class_list: ClassList, *, is_alone: bool) -> str:
    if number == WHITE and is_alone and number not in class_list and len(defects := set(class_list) - {0}) == 1:
        number = defects.pop()
    if number in class_list:
        return mark_name(class_list[number])
    if class_list and (number < WHITE or (number == WHITE and not is_alone)):
        raise ValueError(
            f"the mask holds the value {number}, which the list of classes does not name. "
            f"Number the lines of that list, and add one such as '{number} crack' or '{number} {IGNORE_LABEL}'"
        )
    return UNNAMED + (f"{number - COLOUR:06x}" if number >= COLOUR else str(number))


def _patches(kind: str, where: Array) -> list[MarkedDefect]:
    count, patches, boxes, _ = cv2.connectedComponentsWithStats(where.view(np.uint8))
    if count > MAX_MARKS + 1 or boxes[1:, 2].astype(np.int64) @ boxes[1:, 3] > MAX_COVER * where.size:
        raise ValueError(
            f"the mask has more than the limit of {MAX_MARKS:,} patches, or their boxes overlap too much. "
            "Remove the specks from it"
        )
    return [
        MarkedDefect(kind, (x, y, width, height), patches[y : y + height, x : x + width] == number)
        for number, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1)
    ]
