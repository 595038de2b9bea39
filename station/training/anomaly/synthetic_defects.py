"""Synthetic defects that belong to no product: blots, lines, stains and changes of finish. Sizes are in pixels."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.quality import tinted
from station.training.data.example import on_all_channels

_SMALL_DEFECTS = 8
_TINTED_SHARE = 0.4
_DARK_SHARE = 0.7
"""Holes, cracks and dirt take light away, and most bright specks on good parts are glints."""

_DefectPainter = Callable[[Array, Generator], tuple[Array, Array]]
"""From an image to how much of each pixel the defect covers, and the image as it looks under the defect."""


def draw_synthetic_defects(image: Array, cell: int, rng: Generator) -> tuple[Array, list[Array]]:
    """A copy with defects that lie apart, and for each defect the flat indices of the cells that show it."""
    pixels = image.astype(np.float32)
    grid = (image.shape[1] // cell, image.shape[0] // cell)
    taken = np.zeros(grid[::-1], np.uint8)
    small: list[_DefectPainter] = [_blot, _line, _stain]
    defects: list[_DefectPainter] = [_changed_finish] if rng.random() < 0.7 else []
    defects += [small[kind] for kind in rng.choice(len(small), _SMALL_DEFECTS, p=[0.35, 0.45, 0.2])]
    places = []
    for defect in defects:
        cover, look = defect(pixels, rng)
        if image.ndim == 3 and (chance := rng.random()) < _TINTED_SHARE:
            # Half of the tinted defects differ from the surface in nothing but their hue.
            look = tinted(pixels if chance < _TINTED_SHARE / 2 else look.clip(0), _between(0.15, 0.7, rng), rng)
        share = cv2.resize(cover, grid, interpolation=cv2.INTER_AREA)
        if defect is _changed_finish:
            # Either side could pass for good; the step between them cannot.
            share = share * (1 - share)
        shown = share > 0.3 * share.max()
        if shown.any() and not taken[shown].any():
            pixels += on_all_channels(cover, pixels) * (look - pixels)
            taken |= cv2.dilate(shown.astype(np.uint8), np.ones((5, 5), np.uint8))
            places.append(np.flatnonzero(shown))
    pixels = pixels.clip(0, 255)
    return pixels.round().astype(np.uint8) if image.dtype == np.uint8 else pixels, places


def _blot(image: Array, rng: Generator) -> tuple[Array, Array]:
    return _soft(_patch(image, _between(4, 16, rng), rng), 1, rng), image * _gain(0.25, 0.9, rng)


def _stain(image: Array, rng: Generator) -> tuple[Array, Array]:
    return _soft(_patch(image, _between(10, 35, rng), rng), 2, rng), _refinished(image, rng) * _gain(0.15, 0.6, rng)


def _line(image: Array, rng: Generator) -> tuple[Array, Array]:
    """Half run along an axis, where machining marks hide them best."""
    steps = 12
    heading = _along_an_axis(rng) if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
    headings = heading + np.cumsum(rng.normal(0, 0.1, steps)) + rng.normal(0, 0.25, steps)
    path = np.cumsum(np.exp(1j * headings)) * _between(40, 160, rng) / steps
    mask = np.zeros(image.shape[:2], np.uint8)
    points = _eighths(path - path[steps // 2] + _somewhere(image, rng))
    cv2.polylines(mask, [points], False, 255, int(rng.choice([1, 1, 1, 2, 3])), cv2.LINE_AA, 3)
    return _soft(mask, 1, rng), image * _gain(0.25, 0.9, rng)


def _changed_finish(image: Array, rng: Generator) -> tuple[Array, Array]:
    heading = _along_an_axis(rng) + rng.normal(0, 0.25)
    y, x = (np.arange(side) - side * rng.uniform(0.1, 0.9) for side in image.shape[:2])
    beyond = x * np.cos(heading) + y[:, None] * np.sin(heading) > 0
    return _soft(beyond * np.uint8(255), 2, rng), _refinished(image, rng) * _gain(0, 0.2, rng)


def _refinished(image: Array, rng: Generator) -> Array:
    """The same shading under a texture that is rougher or smoother, and perhaps moved or smeared."""
    shading = cv2.blur(image, (15, 15))
    texture = image - shading
    strength = float(texture.std()) * _between(1.2, 2.5, rng) ** int(rng.choice([-1, 1]))
    if rng.random() < 0.5:
        texture = np.roll(texture, rng.integers(0, 200, 2), (0, 1))
    if rng.random() < 0.5:
        texture = cv2.blur(texture, [(1, 9), (9, 1), (3, 3)][rng.integers(3)])
    return np.asarray(shading + texture * (strength / (float(texture.std()) + 1e-3)))


def _patch(image: Array, radius: float, rng: Generator) -> Array:
    corners = 10
    outline = radius * rng.uniform(0.6, 1.3, corners) * np.exp(2j * np.pi * np.arange(corners) / corners)
    stretch = _between(1, 1.6, rng)
    outline = (outline.real * stretch + 1j * outline.imag / stretch) * np.exp(1j * rng.uniform(0, np.pi))
    mask = np.zeros(image.shape[:2], np.uint8)
    cv2.fillPoly(mask, [_eighths(outline + _somewhere(image, rng))], 255, cv2.LINE_AA, 3)
    return mask


def _somewhere(image: Array, rng: Generator) -> complex:
    """More often than by chance on the border, where parts chip."""
    y, x = rng.uniform(-0.08, 1.08, 2).clip(0.01, 0.99) * image.shape[:2]
    return complex(x, y)


def _eighths(points: Array) -> Array:
    return np.asarray(np.stack([points.real, points.imag], 1) * 8, np.int32)


def _soft(mask: Array, blur: float, rng: Generator) -> Array:
    return cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), blur * _between(0.4, 1, rng))


def _gain(least: float, most: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(least, most) * (-1 if rng.random() < _DARK_SHARE else 1)))


def _along_an_axis(rng: Generator) -> float:
    return int(rng.integers(4)) * np.pi / 2


def _between(least: float, most: float, rng: Generator) -> float:
    return float(least * (most / least) ** rng.random())
