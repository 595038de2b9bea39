"""The ground around a located part, such as the belt. Models and the appearance check leave it out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from station.domain import Array, image_size
from station.vision.geometry.shapes import mask_of_outlines
from station.vision.geometry.transforms import shift_and_scale, to_opencv_matrix, transform_points

_MAX_PIXELS = 250_000
_MAX_FIT_SAMPLES, _MIN_FIT_SAMPLES = 1500, 30
_DIFFERENT, _SHARP = 0.4, 0.2
"""As shares of the contrast between the part and the ground. A soft shadow stays below both."""
_OVER_TEXTURE = 4
_KEPT_AROUND_BURR = 9


@dataclass(frozen=True, eq=False)
class Ground:
    """Everything outside the taught `outline`, except what sticks out of the part, such as a burr or a bent tip.

    `image` is the region image as the locator made it, and `outline` is in its pixels. `to_grey` gives the 8-bit
    picture in which the part's edge has this `contrast`.
    """

    image: Array
    to_frame: Array
    outline: Array
    contrast: float
    to_grey: Callable[[Array], Array]

    def mask(self, size: tuple[int, int], to_frame: Array) -> Array:
        """A mask that is 1 on the ground. `to_frame` takes its points to the frame."""
        cells, cell_px = self._cells
        to_cells = to_opencv_matrix(np.linalg.inv(self.to_frame @ shift_and_scale(0, 0, cell_px, cell_px)) @ to_frame)
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(cells, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def holds(self, points: Array, to_frame: Array) -> Array:
        """Which of the points lie on the ground. It is quick if all of them lie inside the outline."""
        points, outline = transform_points(points, np.linalg.inv(self.to_frame) @ to_frame), self.outline.astype("f")
        if all(cv2.pointPolygonTest(outline, point, measureDist=False) >= 0 for point in points.tolist()):
            return np.zeros(len(points), bool)
        cells, cell_px = self._cells
        x, y = (points // cell_px).astype(np.intp).T
        return np.asarray(cells.take(np.ravel_multi_index((y, x), cells.shape, mode="clip")) > 0)

    @cached_property
    def _cells(self) -> tuple[Array, int]:
        """It is worked out on first use, because a region that is only measured does not need it."""
        grey, cell_px = self.to_grey(self.image), 1
        while grey.size > _MAX_PIXELS:
            grey, cell_px = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * cell_px
        part = mask_of_outlines([self.outline], image_size(grey), shift_and_scale(0, 0, 1 / cell_px, 1 / cell_px))
        if np.count_nonzero(outside := part == 0) < _MIN_FIT_SAMPLES:
            return np.zeros_like(part), cell_px
        grey = cv2.GaussianBlur(grey, (3, 3), 0)
        difference = difference_from_ground(grey, outside)
        steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        usual_difference, usual_step = (np.median(each[::3, ::3][outside[::3, ::3]]) for each in (difference, steps))
        unlike = difference > max(_DIFFERENT * self.contrast, 1.5 * _OVER_TEXTURE * usual_difference)
        unlike |= steps > max(_SHARP * self.contrast, _OVER_TEXTURE * usual_step)
        blobs = cv2.findContours(unlike.view(np.uint8) | part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        on_part = tuple(cv2.findNonZero(part).reshape(-1, 2)[0].tolist())
        joined = [blob for blob in blobs if cv2.pointPolygonTest(blob, on_part, measureDist=False) >= 0]
        sticking_out = cv2.drawContours(np.zeros_like(part), joined, -1, (1,), cv2.FILLED) & outside
        kept = part | cv2.dilate(sticking_out, np.ones((_KEPT_AROUND_BURR,) * 2, np.uint8))
        return kept ^ 1, cell_px


def difference_from_ground(grey: Array, is_ground: Array) -> Array:
    """By how many grey levels each pixel differs from a smooth surface through the ground. It allows uneven light."""
    height, width = grey.shape
    places = np.flatnonzero(is_ground)
    rows, columns = np.divmod(places[:: len(places) // _MAX_FIT_SAMPLES + 1], width)
    across, down = (
        np.vander(np.linspace(-1, 1, side, dtype=np.float32), 3, increasing=True) for side in (width, height)
    )
    quadratic = np.add.outer(range(3), range(3)) <= 2
    terms, values = (down[rows, :, None] * across[columns, None, :])[:, quadratic], grey[rows, columns]
    weights, errors = np.zeros((3, 3), np.float32), np.abs(values - np.median(values))
    for _ in range(3):  # A burr or a neighbouring part must not bend the surface.
        usual = errors <= 3 * np.median(errors) + 1
        weights[quadratic] = np.linalg.lstsq(terms[usual], values[usual], rcond=1e-3)[0]
        errors = np.abs(values - terms @ weights[quadratic])
    return np.asarray(np.abs(grey - down @ weights @ across.T))
