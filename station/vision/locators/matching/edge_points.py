"""The points on a pattern's edges, and the fit that lays them on the edges of an image."""

import cmath
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain import Array
from station.vision.locators.matching.pyramid import Pyramid

CONTRAST_REACH = 1.5
"""An edge's contrast is read this many steps to each side of it. An edge that has moved further counts as missing."""
_WEAKEST, _STRONG_ENOUGH = 0.25, 0.6
"""As shares of the taught contrast."""
_SLOPE = np.array([[-1, -2, 0, 2, 1]], np.float32) / 3
"""It gives the height of a sharp step in the grey values."""


@dataclass(frozen=True)
class Placement:
    """Where a pattern lies in an image. `angle` is in radians, clockwise.

    `stretch` is the share by which the part is longer and wider than the pattern. `spread` is how many pixels all
    edges have moved towards their bright side, as they do when the exposure changes. The fit finds both, so that
    they do not pull the centre aside.
    """

    centre: complex
    angle: float
    stretch: tuple[float, float] = (0, 0)
    spread: float = 0

    def place(self, points: Array) -> Array:
        turn, (along, across) = cmath.rect(1, self.angle), self.stretch
        mirrored_share = turn * (along - across) / 2
        return np.asarray(points * (turn * (1 + (along + across) / 2)) + points.conj() * mirrored_share + self.centre)

    def unplace(self, points: Array) -> Array:
        """Points of the image in the pattern's coordinates, without the stretch."""
        return np.asarray((points - self.centre) * cmath.rect(1, -self.angle))

    def turned(self, angle: float) -> "Placement":
        mean, half_difference = sum(self.stretch) / 2, (self.stretch[0] - self.stretch[1]) / 2 * np.cos(2 * angle)
        stretch = float(mean + half_difference), float(mean - half_difference)
        return replace(self, angle=self.angle + angle, stretch=stretch)


@dataclass(frozen=True, eq=False)
class EdgePoints:
    """Points on edges, as complex numbers around the pattern's centre. Each normal points to the bright side."""

    points: Array
    normals: Array
    contrasts: Array

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Array) -> "EdgePoints":
        return EdgePoints(self.points[chosen], self.normals[chosen], self.contrasts[chosen])

    def __add__(self, other: "EdgePoints") -> "EdgePoints":
        pairs = (self.points, other.points), (self.normals, other.normals), (self.contrasts, other.contrasts)
        return EdgePoints(*map(np.concatenate, pairs))

    def at_most(self, count: int) -> "EdgePoints":
        return self[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(np.intp)]

    def contrasts_in(self, image: Pyramid, at: Placement, step: float, turns: Array | None = None) -> Array:
        """The contrast across each point. There is one row for each of the turns around the pattern's centre."""
        sides = (
            self.points + np.array([[CONTRAST_REACH], [-CONTRAST_REACH]], np.float32) * step * self.normals
        ).ravel()
        turned = sides[None] if turns is None else np.exp(1j * turns).astype(np.complex64)[:, None] * sides
        values = image.read(at.place(turned), step)
        return np.asarray(values[:, : len(self)] - values[:, len(self) :])

    def presence(self, image: Pyramid, at: Placement, step: float, gain: float, turns: Array | None = None) -> Array:
        """For each turn and point, 1 if the image shows the edge, and 0 if not. `gain` is the change of contrast."""
        shares = self.contrasts_in(image, at, step, turns) / (gain * self.contrasts)
        return np.asarray(((shares - _WEAKEST) / (_STRONG_ENOUGH - _WEAKEST)).clip(0, 1))

    def nearest_edges(
        self, image: Pyramid, at: Placement, step: float, reach: int, gain: float = 1
    ) -> tuple[Array, Array]:
        """How far along its normal each point's edge lies, and that edge's share of the taught contrast.

        The search goes `reach` steps to each side. The share is 0 where it finds no edge.
        """
        normals = self.normals * cmath.rect(1, at.angle)
        steps = np.arange(-reach - 3, reach + 4, dtype=np.float32)
        lines = (steps + np.array([[-0.8j], [0.8j]], np.complex64)).ravel() * step + at.spread
        values = image.read(at.place(self.points)[:, None] + normals[:, None] * lines, step)
        slopes = cv2.filter2D(values[:, : len(steps)] + values[:, len(steps) :], -1, _SLOPE / 2)[:, 2:-2]
        before, middle, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
        shares = middle / self.contrasts[:, None] * ((middle >= before) & (middle > after))
        # Of two clear edges, the nearer one is the better guess.
        best = (np.minimum(shares, gain) * (1 - np.abs(steps[3:-3]) / (2 * reach))).argmax(axis=1)
        chosen = np.arange(len(self)), best
        low, peak, high, share = before[chosen], middle[chosen], after[chosen], shares[chosen]
        found = share > _WEAKEST * gain
        between = (high - low) / (2 * np.maximum(2 * peak - low - high, 1e-3))
        return (best - reach + between) * step * found, share * found

    def fit(
        self, image: Pyramid, at: Placement, step: float, reach: int, gain: float, *, rigid: bool = False
    ) -> Placement:
        """Move the pattern onto the nearest edges. Edges that do not agree with the others get little weight."""
        offsets, shares = self.nearest_edges(image, at, step, reach, gain)
        if np.count_nonzero(found := shares > 0) < 6:
            return at
        (x, y), (nx, ny) = ((each.real, each.imag) for each in (self.points[found], self.normals[found]))
        size = float(np.abs(self.points).max())
        # The unknowns are the two shifts, the turn, the two stretches and the spread, each in pixels.
        terms = np.array([nx, ny, (x * ny - y * nx) / size, x * nx / size, y * ny / size, np.ones(len(x))])
        errors = offsets = offsets[found]
        # What the edges do not decide stays as it is, such as the angle of a disc. A stretch then goes back to none.
        stiffness = np.array([1e-3, 1e-3, 0.01, *((1e9,) * 3 if rigid else (0.02, 0.02, 1))])
        pull = stiffness * (0, 0, 0, at.stretch[0] * size, at.stretch[1] * size, at.spread)
        springs = np.diag(stiffness)
        for scale in (reach, math.sqrt(0.6 * reach), 0.6):
            weighted = terms / (1 + (errors / (scale * step)) ** 2) ** 2
            change = cv2.solve(weighted @ terms.T + springs, (weighted @ offsets - pull)[:, None])[1][:, 0]
            errors = offsets - change @ terms
        dx, dy, turn, along, across, spread = change.tolist()
        stretch = at.stretch[0] + along / size, at.stretch[1] + across / size
        centre = at.centre + complex(dx, dy) * cmath.rect(1, at.angle)
        return Placement(centre, at.angle + turn / size, stretch, at.spread + spread)
