"""Describing a region by the brightness, the texture and the colour of each cell of a coarse grid."""

from functools import cache

import cv2
import numpy as np

from station.domain import Array

APPEARANCE_CELL_PX = 8
APPEARANCE_MAX_PIXELS = 41_000
"""A larger region is reduced to this size."""
_ACROSS, _DOWN, _DIAGONALS = (1, 0), (0, 1), ((1, 1), (-1, 1))
_BRIGHTNESS_UNITS, _TEXTURE_UNITS = 40, 600
"""What the mean brightness becomes. Texture is held in bytes, so a step of over 42% of the mean counts as 42%."""
_FLOOR = 4
"""Added before the logarithm, so that the noise of black and flat places does not count."""
GREY_FEATURES = 14
"""The features of a colour image begin with as many that describe it in grey."""
_COLOUR_WEIGHT = 2
_COLOUR_FLOOR = 0.15
"""As a share of the mean brightness. It is added to each channel, because the hue of a dark place is mostly noise."""
_ONES = np.ones(APPEARANCE_CELL_PX, np.float32)
_HALF_CELL = np.ones((APPEARANCE_CELL_PX // 2, APPEARANCE_CELL_PX // 2), np.uint8)


def reduce_image(image: Array, size: tuple[int, int]) -> Array:
    """The region at the size at which it is checked."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = halve_image(image)
    return cv2.resize(image, size)


def cell_means(image: Array) -> Array:
    return halve_image(halve_image(halve_image(image)).astype(np.float32))


def describe(image: Array, brightness: float) -> Array:
    """Logarithms, as (features, rows, columns). All but the last are relative to the region's `brightness`."""
    half = halve_image(image)
    quarter = halve_image(half)
    light, texture = _BRIGHTNESS_UNITS / brightness, _TEXTURE_UNITS / brightness
    fine = halve_image(_differences(image, texture, _ACROSS, _DOWN))
    medium = _differences(half, texture, _ACROSS, _DOWN, *_DIAGONALS)
    coarse = _differences(quarter, texture / 2, _ACROSS, _DOWN)
    means = halve_image(
        np.vstack([quarter * np.float32(light), halve_image(fine), halve_image(medium), coarse], dtype=np.float32)
    )
    darkest, brightest = (extreme(half, _HALF_CELL)[2::4, 2::4] for extreme in (cv2.erode, cv2.dilate))
    lines = [strength * np.float32(texture / 32) for strength in _line_strengths(image)]
    extremes = [darkest * np.float32(light), brightest * np.float32(light)]
    features = np.vstack([means, *lines, *extremes, np.full(darkest.shape, brightness, np.float32)])
    return np.asarray(np.log(features + _FLOOR).reshape(-1, *darkest.shape))


def describe_colour(image: Array, brightness: float) -> Array:
    """The logarithms of red and of blue against green, as (2, rows, columns). They do not change with the exposure."""
    blue, green, red = np.moveaxis(np.log(cell_means(image) + (_COLOUR_FLOOR * brightness + 1)), 2, 0)
    return np.asarray(_COLOUR_WEIGHT * np.stack([red - green, blue - green]))


def smooth_cells(maps: Array, side: int) -> Array:
    """The mean over a square of cells, in each of the maps. On so small a grid, two matrix products are fastest."""
    rows, columns = maps.shape[-2:]
    return np.asarray(
        _averaging(rows, side).T @ (maps.reshape(-1, columns) @ _averaging(columns, side)).reshape(maps.shape)
    )


@cache
def _averaging(count: int, side: int) -> Array:
    near = np.abs(np.subtract.outer(np.arange(count), np.arange(count))) <= side // 2
    return np.asarray(near / near.sum(0), np.float32)


def halve_image(image: Array) -> Array:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _differences(image: Array, gain: float, *directions: tuple[int, int]) -> Array:
    """From each pixel to its neighbour, with one image for each direction, one below the other."""
    height, width = image.shape
    bordered = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    differences = np.empty((len(directions), height, width), np.uint8)
    for (x, y), difference in zip(directions, differences, strict=True):
        cv2.absdiff(image, bordered[1 + y : 1 + y + height, 1 + x : 1 + x + width], difference)
    return cv2.convertScaleAbs(differences.reshape(-1, width), alpha=gain)


def _line_strengths(image: Array) -> tuple[Array, Array]:
    """Of vertical and of horizontal lines. Summing along a line keeps the marks of machining, and cancels noise."""
    height, width = image.shape
    pixels = image.astype(np.float32)
    down = _ONES @ pixels.reshape(-1, APPEARANCE_CELL_PX, width)
    across = (pixels.reshape(-1, APPEARANCE_CELL_PX) @ _ONES).reshape(height, -1)
    vertical = np.abs(np.diff(down, axis=1, append=down[:, -2:-1])).reshape(-1, APPEARANCE_CELL_PX) @ _ONES
    horizontal = _ONES @ np.abs(np.diff(across, axis=0, append=across[-2:-1])).reshape(
        height // APPEARANCE_CELL_PX, APPEARANCE_CELL_PX, -1
    )
    return vertical.reshape(horizontal.shape), horizontal
