"""Pictures of parts whose sizes are known exactly, to test the measuring tools with.

A shape is a function that gives each point's distance from its outline, negative inside. Points are complex numbers
in the pixels of a perfect camera. Nothing here uses the code that measures.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import zxingcpp

from station.domain import Array
from station.vision.calibration import Calibration, Distortion, distortion_terms

Form = Callable[[Array], Array]
Paint = tuple[Form, float | tuple[float, float, float]]
MM_PER_PIXEL = 0.05
_FINE = 3


def disc(centre: complex, diameter: float) -> Form:
    return lambda points: np.abs(points - centre) - diameter / 2


def polygon(*corners: complex) -> Form:
    """A convex polygon, with its corners in clockwise order."""
    sides = [(a, (b - a) / abs(b - a)) for a, b in zip(corners, (*corners[1:], corners[0]), strict=True)]
    return lambda points: np.max([-((points - a) * along.conjugate()).imag for a, along in sides], axis=0)


def box(centre: complex, length: float, width: float, degrees: float = 0) -> Form:
    turn = cmath.rect(0.5, math.radians(degrees))
    return polygon(*(centre + turn * complex(x * length, y * width) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))))


@dataclass(frozen=True)
class TestCamera:
    """A camera. `barrel` is the lens's distortion at the frame's corner, and `tilt` the change of scale there."""

    __test__ = False

    size: tuple[int, int]
    blur: float = 1.0
    noise: float = 2.0
    barrel: float = 0
    tilt: float = 0

    def ideal(self, points: Array) -> Array:
        """Where a perfect camera would show these points of the frame, from the frame's centre."""
        centre = complex(*self.size) / 2
        relative = (points - centre) / abs(centre)
        straight = relative * (1 + self.barrel * np.abs(relative) ** 2)
        return straight / (1 + self.tilt * straight.imag) * abs(centre)

    def calibration(self) -> Calibration:
        width, height = self.size
        grid = np.stack(np.meshgrid(np.linspace(0, width, 21), np.linspace(0, height, 21)), -1).reshape(-1, 2)
        ideal = self.ideal(grid @ (1, 1j)) + complex(width, height) / 2
        weights = np.linalg.lstsq(distortion_terms(grid, width, height), ideal)[0]
        distortion = Distortion(x=tuple(weights.real), y=tuple(weights.imag))
        scale = (MM_PER_PIXEL, MM_PER_PIXEL)
        return Calibration(serial="1", width=width, height=height, mm_per_pixel=scale, distortion=distortion)

    def take(
        self, ground: float | tuple[float, float, float], paints: Sequence[Paint], *,
        shift: complex = 0, degrees: float = 0, seed: int = 0, deep: bool = False,
    ) -> Array:  # fmt: skip
        """Paint the shapes in order, around the frame's centre. With `deep`, the picture has 12 bits in 16."""
        x, y = ((np.arange(side * _FINE, dtype=np.float32) + 0.5) / _FINE for side in self.size)
        points = (self.ideal(x + 1j * y[:, None]) - shift) * cmath.rect(1, -math.radians(degrees))
        image = np.ones((*points.shape, 1), np.float32) * np.float32(ground)
        for form, level in paints:
            # Only the rows and columns near the shape are worked out finely.
            rows, columns = np.nonzero(form(points[::8, ::8]) < 6)
            if len(rows):
                near = np.s_[rows.min() * 8 : rows.max() * 8 + 8, columns.min() * 8 : columns.max() * 8 + 8]
                cover = np.clip(0.5 - form(points[near]) * _FINE, 0, 1)[..., None]
                image[near] += cover * (np.float32(level) - image[near])
        image = cv2.resize(cv2.GaussianBlur(image, (0, 0), self.blur * _FINE), self.size, interpolation=cv2.INTER_AREA)
        image = np.clip(image + np.random.default_rng(seed).normal(0, self.noise, image.shape), 0, 255)
        return (np.round(image * 16) * (257 / 16)).round().astype(np.uint16) if deep else image.round().astype(np.uint8)


def code_picture(
    text: str | bytes, kind: str, *, cell: float = 5, degrees: float = 0, dots: float = 0,
    levels: tuple[int, int] = (200, 40), noise: float = 3, size: int = 260, seed: int = 0, **options: object,
) -> Array:  # fmt: skip
    """A code in a square picture. `levels` are those of the ground and the marks. `dots` is a dot's share of a cell."""
    code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind), **options)
    cells = np.array(zxingcpp.write_barcode_to_image(code, add_quiet_zones=False)) < 128
    if kind == "Code128":
        cells = np.repeat(cells[:1], 24, axis=0)
    mark = np.ones((12, 12)) if not dots else np.hypot(*(np.mgrid[:12, :12] - 5.5)) < 6 * dots
    marks = cv2.GaussianBlur(np.pad(np.kron(cells, mark), 24).astype(np.float32), (0, 0), 0.7 * 12 / cell)
    centre = (marks.shape[1] / 2, marks.shape[0] / 2)
    matrix = cv2.getRotationMatrix2D(centre, degrees, cell / 12)
    matrix[:, 2] += np.subtract(size / 2, centre)
    image = levels[0] + (levels[1] - levels[0]) * cv2.warpAffine(marks, matrix, (size, size))
    return np.clip(image + np.random.default_rng(seed).normal(0, noise, image.shape), 0, 255).astype(np.uint8)
