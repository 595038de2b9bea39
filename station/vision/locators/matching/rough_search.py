"""The first search for a pattern. It compares small pictures of the edges, at every angle and many places."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from station.domain import Array
from station.vision.geometry.lens import as_pairs
from station.vision.locators.matching.edge_points import Placement
from station.vision.locators.matching.pyramid import Pyramid

_RADIUS, _HALF_SIDE = 13, 15
_SIDE = 2 * _HALF_SIDE + 1
_ANGLES = np.arange(60) * 2 * math.pi / 60
_NEAR = 2
_PLACES_AT_ONCE = 256
_MIN_SCORE, _AS_GOOD = 0.4, 0.8
_MAX_ANGLES = 4


@dataclass(frozen=True, eq=False)
class RoughSearch:
    """`templates` has one column for each angle. A cell of a template covers `cell_px` pixels."""

    templates: Array
    cell_px: float

    @classmethod
    def of(cls, image: Pyramid, at: Placement, outline: Array) -> "RoughSearch":
        """`outline` lies around the part, in the pattern's own coordinates."""
        cell_px, cells = float(np.abs(outline).max()) / _RADIUS, _grid(_HALF_SIDE, _HALF_SIDE)
        templates = []
        for turn in np.exp(1j * _ANGLES):
            corners = as_pairs(outline * turn / cell_px + _HALF_SIDE * (1 + 1j)).round().astype(np.int32)
            part = cv2.dilate(cv2.fillPoly(np.zeros(cells.shape, np.uint8), [corners], (1,)), np.ones((3, 3), np.uint8))
            directions = _edge_directions(image.read(at.place(cells * cell_px / turn), cell_px)) * part[..., None]
            templates.append(directions.ravel() / max(1, np.square(directions).sum()))
        return cls(np.stack(templates, axis=1), cell_px)

    def near(self, image: Pyramid, centre: complex) -> list[Placement]:
        """The likely placements whose centre is near this point, with the best first."""
        return next(self._search(image, centre, np.ones((2 * _NEAR + 1,) * 2, np.uint8)), [])

    def within(self, image: Pyramid, hull: Array) -> Iterator[list[Placement]]:
        """The likely placements at each good place inside the hull, with the best place first."""
        left, top, width, height = cv2.boundingRect(as_pairs(hull / self.cell_px))
        across, down = width // 2 + 1, height // 2 + 1
        corners = as_pairs(hull / self.cell_px - complex(left, top)).round().astype(np.int32)
        places = cv2.fillPoly(np.zeros((2 * down + 1, 2 * across + 1), np.uint8), [corners], (1,))
        return self._search(image, complex(left + across, top + down) * self.cell_px, places)

    def _search(self, image: Pyramid, centre: complex, places: Array) -> Iterator[list[Placement]]:
        down, across = (side // 2 for side in places.shape)
        cells = _grid(across + _HALF_SIDE, down + _HALF_SIDE) * self.cell_px + centre
        windows = sliding_window_view(_edge_directions(image.read(cells, self.cell_px)), (_SIDE, _SIDE, 2))
        rows, columns = np.nonzero(places)
        pieces = (np.s_[start : start + _PLACES_AT_ONCE] for start in range(0, len(rows), _PLACES_AT_ONCE))
        scores = np.concatenate(
            [windows[rows[n], columns[n]].reshape(-1, len(self.templates)) @ self.templates for n in pieces]
        )
        centres = cells[rows + _HALF_SIDE, columns + _HALF_SIDE]
        while (top := scores.max()) > _MIN_SCORE:
            nearby = np.flatnonzero(np.abs(centres - centres[scores.max(axis=1).argmax()]) < 3.5 * self.cell_px)
            best, place = scores[nearby].max(axis=0), centres[nearby[scores[nearby].argmax(axis=0)]]
            peaks = np.flatnonzero((best >= _AS_GOOD * top) & (best >= np.roll(best, 1)) & (best >= np.roll(best, -1)))
            yield [
                Placement(complex(place[n]), float(_ANGLES[n])) for n in peaks[np.argsort(-best[peaks])][:_MAX_ANGLES]
            ]
            scores[nearby] = 0


def _grid(across: int, down: int) -> Array:
    return np.asarray(np.add.outer(1j * np.arange(-down, down + 1), np.arange(-across, across + 1)), np.complex64)


def _edge_directions(grey: Array) -> Array:
    """The gradients, with all clear edges made about equally strong, so that the brightness does not matter."""
    smooth = cv2.GaussianBlur(grey, (3, 3), 0.6)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    strength = cv2.magnitude(across, down)
    strength += 0.25 * strength.max() + 1e-3
    return cv2.merge([cv2.divide(across, strength), cv2.divide(down, strength)])
