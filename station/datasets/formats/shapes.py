"""Turns drawn shapes into marked defects. Each function raises ValueError, with the cause, for an invalid shape."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from station.datasets.sample import MarkedDefect
from station.domain import Array

Size = tuple[int, int]

MAX_POINTS = 100_000
MAX_PIECES = 1000
MAX_COORDINATE = 1_000_000
# As Labelme draws lines and points in the masks that it exports.
STROKE = 10


def box(kind: str, corners: ArrayLike, size: Size) -> MarkedDefect:
    points = _points(corners, 2, "box")
    if not np.ptp(points, axis=0).any():
        raise ValueError("the box has no size")
    return MarkedDefect(kind, _window(points.min(0), points.max(0), size))


def polygon(kind: str, corners: ArrayLike, size: Size) -> MarkedDefect:
    points = _points(corners, 3, "polygon")
    canvas, corner = _canvas(points.min(0), points.max(0), size)
    cv2.fillPoly(canvas, [_pixels(points - corner)], 1)
    return bitmap(kind, canvas, corner, size)


def rotated_box(kind: str, centre: Sequence[float], sides: Sequence[float], degrees: float, size: Size) -> MarkedDefect:
    return polygon(kind, cv2.boxPoints((centre, sides, degrees)), size)


def line(kind: str, corners: ArrayLike, size: Size) -> MarkedDefect:
    points = _points(corners, 2, "line")
    canvas, corner = _canvas(points.min(0) - STROKE, points.max(0) + STROKE, size)
    cv2.polylines(canvas, [_pixels(points - corner)], False, 1, STROKE)
    return bitmap(kind, canvas, corner, size)


def dots(kind: str, centres: ArrayLike, size: Size) -> MarkedDefect:
    return union(_disc(kind, centre, STROKE / 2, size) for centre in _points(centres, 1, "point"))


def circle(kind: str, centre_and_rim: ArrayLike, size: Size) -> MarkedDefect:
    centre, rim, *more = _points(centre_and_rim, 2, "circle")
    if more:
        raise ValueError("a circle has two points: its centre and one on its rim")
    return _disc(kind, centre, float(np.hypot(*(rim - centre))), size)


def bitmap(kind: str, pixels: Array, corner: ArrayLike, size: Size) -> MarkedDefect:
    """Marks the non-zero pixels of an array whose first pixel lies at `corner`."""
    left, top = _pixels(_points(corner, 1, "mask"))[0].tolist()
    inside = pixels[max(-top, 0) : max(size[1] - top, 0), max(-left, 0) : max(size[0] - left, 0)] != 0
    if not inside.any():
        raise ValueError("the shape covers no pixel of the image")
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(inside).view(np.uint8))
    return MarkedDefect(
        kind, (max(left, 0) + x, max(top, 0) + y, width, height), inside[y : y + height, x : x + width].copy()
    )


def union(pieces: Iterator[MarkedDefect]) -> MarkedDefect:
    """Joins the pieces of one defect."""
    whole = next(pieces)
    for count, piece in enumerate(pieces, 2):
        if count > MAX_PIECES:
            raise ValueError(f"the shape has more than the limit of {MAX_PIECES:,} pieces")
        whole = _joined(whole, piece)
    return whole


def _joined(*pieces: MarkedDefect) -> MarkedDefect:
    boxes = np.array([piece.box for piece in pieces])
    left, top = boxes[:, :2].min(0).tolist()
    right, bottom = (boxes[:, :2] + boxes[:, 2:]).max(0).tolist()
    canvas = np.zeros((bottom - top, right - left), bool)
    for piece in pieces:
        x, y, width, height = piece.box
        MarkedDefect(piece.kind, (x - left, y - top, width, height), piece.mask).paint(canvas, True)
    outlined = any(piece.mask is not None for piece in pieces)
    return MarkedDefect(pieces[0].kind, (left, top, right - left, bottom - top), canvas if outlined else None)


def _disc(kind: str, centre: Array, radius: float, size: Size) -> MarkedDefect:
    canvas, corner = _canvas(centre - radius - 1, centre + radius + 2, size)
    cv2.circle(canvas, _pixels(centre - corner).tolist(), round(radius), 1, cv2.FILLED)
    return bitmap(kind, canvas, corner, size)


def _points(values: ArrayLike, least: int, shape: str) -> Array:
    numbers = np.asarray(values, np.float64)
    if numbers.size % 2:
        raise ValueError(f"the {shape} has an x without its y")
    if not least <= numbers.size // 2 <= MAX_POINTS:
        raise ValueError(f"a {shape} needs {least} to {MAX_POINTS:,} points, and this has {numbers.size // 2:,}")
    if not (np.abs(numbers) <= MAX_COORDINATE).all():
        raise ValueError(f"the {shape} has a coordinate that is not a number within ±{MAX_COORDINATE:,}")
    return numbers.reshape(-1, 2)


def _pixels(points: Array) -> Array:
    return np.floor(points + 0.5).astype(np.int32)


def _window(low: Array, high: Array, size: Size) -> tuple[int, int, int, int]:
    """Returns a box of at least one pixel each way, so that a hairline does not vanish."""
    if (low >= size).any() or (high < 0).any():
        raise ValueError(f"the shape lies outside the image, which is {size[0]}x{size[1]} px")
    start = np.clip(_pixels(low), 0, np.subtract(size, 1))
    (x, y), (width, height) = start.tolist(), (np.clip(_pixels(high), start + 1, size) - start).tolist()
    return x, y, width, height


def _canvas(low: Array, high: Array, size: Size) -> tuple[Array, tuple[int, int]]:
    x, y, width, height = _window(low, high, size)
    return np.zeros((height, width), np.uint8), (x, y)
