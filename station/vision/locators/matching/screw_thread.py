"""Finding the thread of a screw in a pattern. Its crests move along the screw as the screw rolls."""

import cmath
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array
from station.vision.geometry.lens import as_pairs
from station.vision.locators.matching.edge_points import EdgePoints

PITCH_SHARE = 0.12
"""The longest pitch of a thread, as a share of half the part's length."""
_SLICES = 64
_MIN_SLENDERNESS = 2
_FLANK = 0.35
"""The sine of the angle by which a flank slopes against the axis."""
_FLANK_SHARE = 0.12
_FLAT_TIP, _TIP_SHARE = 0.95, 0.01
_MIN_THREAD_SLICES = 10


@dataclass(frozen=True, eq=False)
class ScrewThread:
    """The stretch of a long part that has teeth on both sides. It runs from `start` to `end` along the `axis`."""

    axis: complex
    start: float
    end: float

    @classmethod
    def of(cls, outline: Array, edges: EdgePoints) -> "ScrewThread | None":
        moments = cv2.moments(as_pairs(outline))
        middle = complex(moments["m10"], moments["m01"]) / moments["m00"]
        axis = cmath.rect(1, cmath.phase(complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])) / 2)
        points, slopes = edges.points / axis, (edges.normals / axis).real
        if np.ptp(points.real) < _MIN_SLENDERNESS * np.ptp(points.imag):
            return None
        borders = np.linspace(points.real.min(), points.real.max(), _SLICES + 1)
        toothed, above = np.ones(_SLICES, bool), points.imag < (middle / axis).imag

        def count_nearby(chosen: Array) -> Array:
            return np.convolve(np.histogram(points.real[chosen], borders)[0], np.ones(7), "same")

        for side in (above, ~above):
            for flanks in (slopes > _FLANK, slopes < -_FLANK):
                toothed &= count_nearby(side & flanks) > _FLANK_SHARE * count_nearby(side)
        runs = np.flatnonzero(np.diff(cv2.blur(np.pad(toothed, 3)[None] * 1.0, (5, 1))[0] > 0.5)).reshape(-1, 2) - 2
        first, last = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
        if last - first < _MIN_THREAD_SLICES:
            return None
        return cls(axis, *borders[np.clip([first - 2, last + 2], 0, _SLICES)].tolist())

    def holds(self, edges: EdgePoints) -> Array:
        along = (edges.points / self.axis).real
        return np.asarray((along >= self.start) & (along <= self.end))

    def is_flank(self, edges: EdgePoints) -> Array:
        """The flanks would pull the pattern along the screw until the crests agree. A flat tip is no flank."""
        along, slopes = (edges.points / self.axis).real, np.abs((edges.normals / self.axis).real)
        at_end = np.minimum(along - along.min(), along.max() - along) < _TIP_SHARE * np.ptp(along)
        return np.asarray(self.holds(edges) & (slopes > _FLANK) & ~(at_end & (slopes > _FLAT_TIP)))
