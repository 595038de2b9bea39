"""Comparing a frame with the picture of the empty tray.

"No part was found" does not show that a nest is empty: it may hold a wrong part, or the light may have failed.
"""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from station.domain import Array, Fault, Reason, as_8_bit, as_grey, image_size
from station.vision.checks.image_quality import measure_quality
from station.vision.geometry.shapes import Shape, mask_of_outlines
from station.vision.geometry.transforms import shift_and_scale

_CELLS, _SAMPLES_ACROSS_CELL = 64, 4
_RIM = 4
"""So many cells along each side show the tray and not the part. The tray may shift by as much."""
_DUST_SHARE = 0.004
_LEAST_GAIN, _MOST_GAIN = 0.6, 1.6
_BLACK = 10
_BLACK_LEVEL = 3
"""Added to both sides of a ratio of grey levels, so that the noise of a black tray cannot decide it."""
_COARSE_CELLS, _MOST_COARSE_CELLS = 16, 160
"""Outside the nests, the cells are larger: so many fit across a nest, and at most so many along the frame."""
_OBJECT_SHARE = 0.03
"""Outside the nests, an object counts if it covers this share of a nest's rectangle."""
_SHADOW_SHARE = 0.25


class EmptyNest:
    """What one nest looks like without a part."""

    def __init__(self, empty_tray: Array, box: tuple[int, int, int, int]) -> None:
        x, y, width, height = box
        self._window = np.s_[y : y + height, x : x + width]
        samples = self._samples(empty_tray)
        self._cells, self._rim_is_flat = _cell_means(samples), _has_flat_rim(samples)
        self.is_black = bool(self._cells.max() < _BLACK)

    def compare(self, frame: Array, tolerance: int) -> tuple[bool, Fault | None]:
        """Whether the nest looks empty, and a fault if the tray around the part does not look as it should."""
        samples = self._samples(frame)
        seen, empty = _cell_means(samples), self._cells
        if seen.ndim != empty.ndim:
            seen, empty = as_grey(seen), as_grey(empty)
        gain = float(np.median(_rim(as_grey(seen) + _BLACK_LEVEL) / _rim(as_grey(empty) + _BLACK_LEVEL)))
        fault = None
        if not _LEAST_GAIN <= gain <= _MOST_GAIN:
            detail = f"The tray has {gain:.0%} of the brightness that it has in the picture of the empty tray."
            fault = Fault(Reason.DARK if gain < 1 else Reason.SATURATED, detail)
        elif not self._rim_is_flat and _has_flat_rim(samples):
            fault = Fault(Reason.TORN, "The picture of the nest is blank.")
        return _differing_share(seen, _brightened(empty, gain), tolerance) <= _DUST_SHARE, fault

    def _samples(self, frame: Array) -> Array:
        """The cost does not grow with the nest."""
        side = _CELLS * _SAMPLES_ACROSS_CELL
        return as_8_bit(cv2.resize(frame[self._window], (side, side), interpolation=cv2.INTER_LINEAR))


class EmptyTray:
    """The picture of the empty tray. `nests` are by their names."""

    def __init__(self, image: Array, boxes: Mapping[str, tuple[int, int, int, int]], area: Shape | None) -> None:
        self._image, self.size = image, image_size(image)
        self.nests = {name: EmptyNest(image, box) for name, box in boxes.items()}
        self._quality = measure_quality(as_8_bit(as_grey(image)))

        width, height = next(iter(boxes.values()))[2:]
        self._cell_px = max(min(width, height) / _COARSE_CELLS, max(self.size) / _MOST_COARSE_CELLS)
        columns, rows = self._grid = round(self.size[0] / self._cell_px), round(self.size[1] / self._cell_px)
        to_cells = shift_and_scale(0, 0, columns / self.size[0], rows / self.size[1])
        tray = mask_of_outlines([(area or Shape(rectangle=(0, 0, *self.size))).outline], self._grid, to_cells)
        nests = mask_of_outlines([Shape(rectangle=box).outline for box in boxes.values()], self._grid, to_cells)
        self._outside, self._coarse = tray > nests, self._coarse_cells(image)
        self._object_cells = _OBJECT_SHARE * width * height / self._cell_px**2
        # The tray may shift by as much as it may for the comparison of a nest.
        reach = (math.ceil(side * _RIM / _CELLS / self._cell_px) for side in (height, width))
        self._near = np.ones([2 * cells + 1 for cells in reach], np.uint8)

    def in_format_of(self, frame: Array) -> Array:
        """The picture with the channels and the depth of this frame."""
        image = as_8_bit(as_grey(self._image) if frame.ndim == 2 else self._image)
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim < frame.ndim else image
        return np.asarray(image.astype(frame.dtype) * (np.iinfo(frame.dtype).max // 255))

    def object_outside_nests(self, frame: Array, tolerance: int) -> tuple[int, int] | None:
        """The centre of the largest object outside the nests. Dirt and a part's shadow do not count."""
        if not self._outside.any():
            return None
        seen, empty = self._coarse_cells(frame), self._coarse
        if seen.ndim != empty.ndim:
            seen, empty = as_grey(seen), as_grey(empty)
        ratios = (as_grey(seen) + _BLACK_LEVEL)[self._outside] / (as_grey(empty) + _BLACK_LEVEL)[self._outside]
        expected = _brightened(empty, float(np.median(ratios)))
        low = (1 - _SHADOW_SHARE) * cv2.erode(expected, self._near) - tolerance
        differs = (cv2.inRange(seen, low, cv2.dilate(expected, self._near) + 2 * tolerance) == 0) & self._outside
        _, _, stats, centres = cv2.connectedComponentsWithStats(differs.view(np.uint8))
        if (areas := stats[1:, cv2.CC_STAT_AREA]).max(initial=0) < self._object_cells:
            return None
        x, y = np.rint((centres[1 + areas.argmax()] + 0.5) * self._cell_px).astype(int).tolist()
        return x, y

    def _coarse_cells(self, frame: Array) -> Array:
        samples = cv2.resize(frame, (2 * self._grid[0], 2 * self._grid[1]), interpolation=cv2.INTER_LINEAR)
        return cv2.resize(as_8_bit(samples), self._grid, interpolation=cv2.INTER_AREA).astype(np.float32)

    def require_same_quality(self, frame: Array) -> None:
        """Raise a fault if the frame is clearly a worse picture than that of the empty tray."""
        seen, empty = measure_quality(as_8_bit(as_grey(frame))), self._quality
        for reason, problem, is_worse in (
            (Reason.DARK, "is much darker", seen.brightness < empty.brightness / 2),
            (Reason.EMPTY, "has much less contrast", seen.contrast < empty.contrast / 3),
            (Reason.TORN, "has more blank rows", seen.blank_rows > empty.blank_rows + 0.1),
            (Reason.BLURRED, "is much less sharp", empty.sharpness > 1 and seen.sharpness < empty.sharpness / 2),
        ):
            if is_worse:
                raise Fault(reason, f"The frame {problem} than the picture of the empty tray.")


def _brightened(cells: Array, gain: float) -> Array:
    brightened = (cells + _BLACK_LEVEL) * np.clip(gain, _LEAST_GAIN, _MOST_GAIN) - _BLACK_LEVEL
    return np.asarray(brightened.clip(0, 255), np.float32)


def _cell_means(samples: Array) -> Array:
    return cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)


def _rim(image: Array, width: int = _RIM) -> Array:
    sides = image[:width], image[-width:], image[width:-width, :width], image[width:-width, -width:]
    return np.concatenate([side.ravel() for side in sides])


def _has_flat_rim(samples: Array) -> bool:
    """A camera's noise leaves no area with a single grey level, unless it is white."""
    rim = _rim(as_grey(samples), _RIM * _SAMPLES_ACROSS_CELL)
    return bool(rim.min() == rim.max() < 255)


def _differing_share(seen: Array, expected: Array, tolerance: int) -> float:
    """The share of the cells that differ, after the best shift. Each may look like any of its expected neighbours."""
    inner = np.s_[_RIM:-_RIM, _RIM:-_RIM]
    errors = cv2.matchTemplate(as_grey(expected), as_grey(seen[inner]), cv2.TM_SQDIFF)
    x, y = cv2.minMaxLoc(errors)[2]
    shifted = np.s_[y : y + _CELLS - 2 * _RIM, x : x + _CELLS - 2 * _RIM]
    near = np.ones((3, 3), np.uint8)
    low, high = cv2.erode(expected, near)[shifted] - tolerance, cv2.dilate(expected, near)[shifted] + tolerance
    return 1 - cv2.mean(cv2.inRange(seen[inner], low, high))[0] / 255
