"""Preparing the codes that zxing-cpp cannot read as they are: turned, small, noisy, bright on dark, or made of dots."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from station.domain import Array, image_size
from station.vision.geometry.transforms import resize_image, rotation, shift_and_scale, warp_image

_SEARCH_SIDE_PX = 400
_MAX_PATCHES = 4
_MIN_PATCH_PX = 18
_MIN_FILL = 0.6
_MAX_CELLS_SIDE_PX, _MAX_BARS_SIDE_PX = 320, 1600


def code_like_patches(grey: Array, already_read: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
    """The largest rectangles that are full of edges, each turned upright, with the matrix that takes it to `grey`."""
    width, height = image_size(grey)
    shrink = max(1.0, math.sqrt(width * height) / _SEARCH_SIDE_PX)
    size = max(1, round(width / shrink)), max(1, round(height / shrink))
    edges = cv2.morphologyEx(cv2.GaussianBlur(grey, (3, 3), 0), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    mask = cv2.threshold(resize_image(edges, size), 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
    seen = [corners.mean(0) / shrink for corners in already_read]
    tried: list[tuple[float, float, float]] = []
    # The size of the cells is not known, so gaps of several widths are closed. Opening then removes single lines.
    for gap in (7, 15, 29):
        kernel = np.ones((gap, gap), np.uint8)
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, kernel, borderType=cv2.BORDER_REPLICATE)
        solid = cv2.morphologyEx(closed, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
        contours = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        for contour in sorted(contours, key=lambda each: cv2.contourArea(each, oriented=True))[:_MAX_PATCHES]:
            (x, y), (across, down), degrees = cv2.minAreaRect(contour)
            is_solid = -cv2.contourArea(contour, oriented=True) > _MIN_FILL * across * down
            if not is_solid or min(across, down) * shrink < _MIN_PATCH_PX:
                continue
            if any(cv2.pointPolygonTest(contour, tuple(centre), measureDist=False) >= 0 for centre in seen):
                continue
            side = math.sqrt(across * down)
            if len(tried) == _MAX_PATCHES or any(math.dist((x, y, side), each) < 0.15 * side for each in tried):
                continue
            tried.append((x, y, side))
            patch_size = round((1.3 * across + 8) * shrink), round((1.3 * down + 8) * shrink)
            to_grey = shift_and_scale((x + 0.5) * shrink, (y + 0.5) * shrink) @ rotation(math.radians(degrees))
            to_grey = to_grey @ shift_and_scale(-patch_size[0] / 2, -patch_size[1] / 2)
            yield warp_image(grey, to_grey, patch_size, cv2.INTER_CUBIC), to_grey


def prepared_images(patch: Array, *, bars: bool, cells: bool) -> Iterator[tuple[Array, Array]]:
    """Versions of an upright patch to try in turn, each with the matrix that takes it to the patch."""
    if bars:
        image, to_patch = _scaled(patch, min(2, _MAX_BARS_SIDE_PX / max(patch.shape)))
        image = cv2.GaussianBlur(image, (3, 3), 0)
        yield image, to_patch
        yield cv2.bitwise_not(image), to_patch  # zxing-cpp inverts only the two-dimensional codes by itself.
    if not cells or max(patch.shape) > 4 * min(patch.shape):
        return
    image, to_patch = _scaled(patch, min(3, _MAX_CELLS_SIDE_PX / max(patch.shape)))
    image = cv2.GaussianBlur(image, (0, 0), 1.5)
    yield _black_and_white(image), to_patch
    # Dots become cells when they grow until they touch. The border shows whether they are dark or bright.
    is_dark = np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])) > image.mean()
    dots = _black_and_white(image if is_dark else cv2.bitwise_not(image))
    for growth in (3, 5, 7, 9, 12):
        yield cv2.erode(dots, np.ones((growth, growth), np.uint8)), to_patch


def _scaled(patch: Array, factor: float) -> tuple[Array, Array]:
    width, height = image_size(patch)
    size = max(1, round(width * factor)), max(1, round(height * factor))
    image = cv2.resize(patch, size, interpolation=cv2.INTER_CUBIC if factor > 1 else cv2.INTER_AREA)
    return image, shift_and_scale(0, 0, width / size[0], height / size[1])


def _black_and_white(image: Array) -> Array:
    return cv2.threshold(image, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
