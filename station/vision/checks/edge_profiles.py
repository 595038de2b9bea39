"""Measuring blur and overexposure at the edges of a silhouette, which has no other detail."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from station.domain import Array
from station.vision.checks.grey_levels import WHITE, GreyLevels

_REACH_PX = 10
_SEARCHED_LINES, _MOST_PROFILES = 256, 400
_MIN_PROFILES, _DIRECTIONS, _MIN_SHARE_OF_DIRECTION = 8, 6, 0.04
_PLAIN_HEIGHT = 0.08
"""This share of an edge's height, at its foot and at its top, is left to the noise."""
_UPRIGHT = np.cos(np.radians(3))
_RISES, _SAMPLING_ERRORS = (0.25, 0.3, 0.4, 0.6, 1), (0.5, 0.2, 0.08, 0.04, 0.02)
"""By how much the mean height of a rise can be wrong, if the edge crosses every row at the same place in a pixel."""


def _rise(heights: Array) -> tuple[Array, Array]:
    """The length of the rising piece of each profile, in samples, and that length times the piece's mean height."""
    heights = ((heights - _PLAIN_HEIGHT) / (1 - 2 * _PLAIN_HEIGHT)).clip(0, 1)
    weights = heights * (1 - heights)
    return weights.sum(axis=1), (weights * heights).sum(axis=1)


_Z = np.linspace(-4, 4, 401)
_NORMAL = np.array([NormalDist().cdf(z) for z in _Z])
_LIGHTS = np.geomspace(1.8, 1, 24)
"""A light of 1 just makes the ground white. The shape of an edge changes too little above 1.8 to tell the light."""
_LENGTHS, _MOMENTS = (each * (_Z[1] - _Z[0]) for each in _rise(_LIGHTS[:, None] * _NORMAL))
_SHIFTS_PER_LENGTH = np.abs(np.interp(0.5 / _LIGHTS, _NORMAL, _Z)) / _LENGTHS


@dataclass(frozen=True)
class EdgeProfiles:
    """The grey levels along rows and columns that cross an edge, each from its dark side to its bright side.

    `angles` are the directions of the edges' normals, and `slants` the cosines between them and the profiles.
    """

    profiles: Array
    angles: Array
    slants: Array
    levels: GreyLevels

    @classmethod
    def of(cls, image: Array, levels: GreyLevels) -> Self | None:
        """None if the picture has too few edges."""
        middle = (levels.dark + levels.bright) / 2
        (rows, row_x, row_y), (columns, column_y, column_x) = (_along_rows(each, middle) for each in (image, image.T))
        if len(rows) + len(columns) < _MIN_PROFILES:
            return None
        x, y = np.concatenate([row_x, column_x]), np.concatenate([row_y, column_y])
        slants = np.maximum(np.abs(x), np.abs(y)) / np.hypot(x, y)
        return cls(np.concatenate([rows, columns]), np.arctan2(y, x), slants, levels)

    @cached_property
    def widths(self) -> Array:
        """The distance in which each edge rises from 10% to 90% of its height, in pixels."""
        dark_side, bright_side = self.profiles[:, _REACH_PX - 1 :: -1], self.profiles[:, _REACH_PX:]
        foot, top = dark_side.min(axis=1, keepdims=True), bright_side.max(axis=1, keepdims=True)
        # Noise makes the extremes more extreme than the two levels.
        foot, top = np.maximum(foot, self.levels.dark), np.minimum(top, self.levels.bright)
        tenth = (top - foot) / 10
        rising = (dark_side > foot + tenth).cumprod(axis=1) + (bright_side < top - tenth).cumprod(axis=1)
        return np.asarray(rising.sum(axis=1) * self.slants)

    @property
    def width(self) -> float:
        """The usual width of the edges in the direction where they are widest. Motion blurs only one direction."""
        widths, directions = self.widths, np.round(self.angles / np.pi * _DIRECTIONS) % _DIRECTIONS
        groups = (widths[directions == direction] for direction in range(_DIRECTIONS))
        enough = max(_MIN_PROFILES, _MIN_SHARE_OF_DIRECTION * len(widths))
        return float(max(np.median(group) for group in (widths, *groups) if len(group) >= min(enough, len(widths))))

    @property
    def shift(self) -> float:
        """How many pixels overexposure has moved the edges towards their dark side.

        A lens blurs an edge equally to both sides, so the mean height of its rise is a half. Too much light cuts off
        the bright side, and lowers that mean. The shift is that of a Gaussian edge with the same mean and length.
        """
        ends_white = self.profiles[:, -1] >= WHITE
        whole = ends_white & (self.profiles[:, 0] < self.levels.dark + self.levels.contrast / 10)
        if whole.sum() < _MIN_PROFILES:
            return 0
        white = np.median(self.profiles[whole, -1])
        heights = (self.profiles[whole] - self.levels.dark) / (white - self.levels.dark)
        lengths, moments = _rise(heights)
        if not (length := lengths.mean()):
            return 0
        same_place = abs(np.exp(2j * np.pi * heights.sum(axis=1)).mean())
        alignment = min(same_place, np.mean(self.slants[whole] > _UPRIGHT)) ** 2
        height = moments.mean() / length + alignment * np.interp(length, _RISES, _SAMPLING_ERRORS)
        return float(np.interp(height, _MOMENTS / _LENGTHS, _SHIFTS_PER_LENGTH) * (lengths * self.slants[whole]).mean())


def _along_rows(image: Array, middle: float) -> tuple[Array, Array, Array]:
    """Profiles where rows cross this grey level at 45 degrees or more, and the slopes along and across the rows."""
    step = -(-len(image) // _SEARCHED_LINES)
    lines = image[1:-1:step, _REACH_PX - 1 : image.shape[1] - _REACH_PX + 1] > middle
    line, x = np.divmod(np.flatnonzero(lines[:, 1:] != lines[:, :-1]), max(1, lines.shape[1] - 1))
    chosen = np.random.default_rng(0).permutation(len(x))[:_MOST_PROFILES]
    y, x = 1 + step * line[chosen, None], x[chosen, None] + np.arange(2 * _REACH_PX)
    above, profiles, below = (image[y + down, x].astype(np.float32) for down in (-1, 0, 1))
    near = slice(_REACH_PX - 2, _REACH_PX + 2)
    smooth = (above + 2 * profiles + below)[:, near]
    along = (smooth[:, 2:] - smooth[:, :2]).sum(axis=1) / 4
    across = (below - above)[:, near] @ np.array([1, 3, 3, 1], np.float32) / 4
    rises = profiles[:, _REACH_PX] > middle
    steep = np.where(rises, along, -along) >= np.maximum(np.abs(across), 1e-3)
    return np.where(rises[:, None], profiles, profiles[:, ::-1])[steep], along[steep], across[steep]
