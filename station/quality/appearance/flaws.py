"""What an appearance check is trained on: random shapes with random fillings, and harmless changes of the picture.

The damage test has painters of its own, and must never share these.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array, as_grey, image_size
from station.quality.perturbations import defocused, faded, tinted, with_grey_levels

_MOST_BLUR_PX = 0.9
_COLOUR_FLAW_SHARE = 0.25
_WHITE_BALANCE_DRIFT = 0.015
_WHOLE_REGION_SHARE, _STROKE_SHARE, _SOFT_EDGE_SHARE = 0.04, 0.2, 0.3


def with_flaw(image: Array, other: Array, rng: Generator) -> tuple[Array, Array]:
    """A copy with one flaw, and the flaw's mask. `other` is a good image of the same size, to take pieces from."""
    mask = _shape(image.shape[0], image.shape[1], rng)
    x, y, width, height = cv2.boundingRect(mask)
    flawed, window = image.copy(), np.s_[y : y + height, x : x + width]
    if width:
        old = image[window].astype(np.float32)
        grey, cover = as_grey(image), mask[window] / np.float32(255)
        if image.ndim == 3 and rng.random() < _COLOUR_FLAW_SHARE:
            new = tinted(old, _between(0.15, 0.8, rng), rng)
        else:
            new = _filling(grey, as_grey(other), (x, y, width, height), cv2.mean(grey[window], mask[window])[0], rng)
            # The flaw keeps the surface's hue, so that the network does not learn to wait for a change of colour.
            new = new if image.ndim == 2 else with_grey_levels(old, new)
        flawed[window] = (old + (cover if image.ndim == 2 else cover[..., None]) * (new - old)).clip(0, 255)
    return flawed, mask


def with_drift(image: Array, turns: int, rng: Generator) -> Array:
    """The same part after a little change of lamp, focus and position, which only the image checks may reject.

    A part whose outline looks alike in several `turns` may come in any of them.
    """
    quarters = rng.choice([quarter for quarter in range(4) if quarter * turns % 4 == 0])
    image = cv2.resize(np.rot90(image, quarters), image_size(image))
    shift = np.array([[1, 0, round(rng.normal())], [0, 1, round(rng.normal())]], np.float32)
    moved = cv2.warpAffine(image, shift, image_size(image), borderMode=cv2.BORDER_REFLECT)
    if image.ndim == 3:
        moved = cv2.convertScaleAbs(tinted(moved, rng.normal(0, _WHITE_BALANCE_DRIFT), rng))
    seed = int(rng.integers(2**31))
    return faded(defocused(moved, rng.uniform(-0.3, _MOST_BLUR_PX), seed), _between(0.65, 1.25, rng), seed + 1)


def _shape(height: int, width: int, rng: Generator) -> Array:
    mask = np.zeros((height, width), np.uint8)
    if rng.random() < _WHOLE_REGION_SHARE:
        return ~mask
    side, centre = math.sqrt(mask.size), complex(rng.uniform(0, width), rng.uniform(0, height))
    turn = np.exp(1j * (rng.integers(4) * np.pi / 2 if rng.random() < 0.4 else rng.uniform(0, 2 * np.pi)))
    if rng.random() < _STROKE_SHARE:
        headings = np.cumsum(rng.normal(0, rng.choice([0.01, 0.15, 0.6]), 16))
        path = np.cumsum(np.exp(1j * headings)) * side * _between(0.25, 1.5, rng) / 16
        thickness = int(_between(3, 14, rng))
        cv2.polylines(mask, [_points((path - path[8]) * turn + centre)], False, 255, thickness, cv2.LINE_AA)
    else:
        corners = rng.choice([3, 4, 5, 8, 24])
        radii = side * _between(0.035, 0.3, rng) * rng.uniform(rng.uniform(0.4, 1), 1, corners)
        outline = radii * np.exp(2j * np.pi * (np.arange(corners) + 0.5) / corners)
        stretch = _between(1, 2, rng) if rng.random() < 0.7 else _between(2, 6, rng)
        outline = outline.real * stretch + 1j * outline.imag / math.sqrt(stretch)
        cv2.fillPoly(mask, [_points(outline * turn + centre)], 255, cv2.LINE_AA)
    return cv2.blur(mask, (int(_between(3, 25, rng)) | 1,) * 2) if rng.random() < _SOFT_EDGE_SHARE else mask


def _filling(image: Array, other: Array, box: tuple[int, int, int, int], level: float, rng: Generator) -> Array:
    """The surface darker or brighter, a noise, the surface blurred, or a piece from elsewhere."""
    x, y, width, height = box
    window, kind = np.s_[y : y + height, x : x + width], rng.random()
    gain = math.exp(-_between(0.3, 1.6, rng) if rng.random() < 0.6 else _between(0.25, 0.9, rng))
    if kind < 0.3:
        surface = cv2.blur(image, (3, 3)) if rng.random() < 0.4 else image
        return np.asarray(surface[window] * np.float32(gain))
    if kind < 0.7:
        grey = rng.choice([level * rng.uniform(0.85, 1.15), level * gain, rng.uniform(0, 255)], p=[0.5, 0.25, 0.25])
        strength = _between(0.3, 4, rng) if rng.random() < 0.7 else level * _between(0.05, 0.5, rng)
        return np.asarray(np.float32(grey) + _noise(width, height, rng) * strength)
    if kind < 0.8:
        blurred = cv2.blur(image, (int(_between(9, 61, rng)),) * 2)
        return np.asarray(blurred[window] + _noise(width, height, rng) * _between(0.3, 3, rng))
    size = np.array(image_size(image))
    angle, zoom = rng.choice([0, 90, rng.uniform(0, 360)]), rng.choice([1, _between(0.6, 1.6, rng)])
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), angle, zoom)
    matrix[:, 2] += rng.uniform(-0.5, 0.5, 2) * size - (x, y)
    piece = cv2.warpAffine(other, matrix, (width, height), borderMode=cv2.BORDER_WRAP)
    matched = cv2.mean(image)[0] / max(1, cv2.mean(other)[0])
    return np.asarray(piece * np.float32(matched * (gain if rng.random() < 0.3 else 1)))


def _noise(width: int, height: int, rng: Generator) -> Array:
    grain = _between(1, 8, rng) if rng.random() < 0.4 else 1
    coarse = rng.standard_normal((math.ceil(height / grain), math.ceil(width / grain)), np.float32)
    return cv2.resize(coarse, (width, height))


def _points(path: Array) -> Array:
    return np.stack([path.real, path.imag], 1).astype(np.int32)


def _between(least: float, most: float, rng: Generator) -> float:
    return float(least * (most / least) ** rng.random())
