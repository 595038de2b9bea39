"""The searches for a straight edge and for a circle, with their keys in a recipe."""

import cmath
import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from station.config import MAX_SIDE, Section
from station.domain import Array, Fault, Reason
from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import NotMeasurable, as_pairs, corrected_points, region_pixel_size
from station.vision.measuring.fitting import robust_fit
from station.vision.measuring.profiles import RIVAL_SHARE, Polarity, Profiles, image_blur, middle, smallest_contrast

Coordinate = Annotated[float, Field(ge=0, le=MAX_SIDE)]
ContrastPercent = Annotated[float, Field(ge=1, le=90)]

_MIN_SHARE_FOUND = 0.8
_MIN_SIGNAL_TO_NOISE = 4
_MAX_EDGE_WIDTH_PX = 8
_MAX_ROUGHNESS_PX = 1.0
_MAX_FORM_ERROR = 0.005
"""As a share of the edge's length, or of the circle's diameter."""
_MAX_TILT = math.radians(30)
_MAX_LINES = 96
_MIN_LINE_PX, _MAX_LINE_PX = 6, 2000


@dataclass(frozen=True)
class FoundEdge:
    """A straight edge, in corrected points. `normal` has the length 1, and points the way of the search."""

    centre: complex
    normal: complex


@dataclass(frozen=True)
class FoundCircle:
    """A circle, in corrected points."""

    centre: complex
    diameter: float


class Search(Section):
    """What the searches for an edge and for a circle share."""

    polarity: Polarity = "any"
    """How the grey level changes at the edge: along the line, or outwards from the centre of a circle."""
    choose: Literal["only", "first", "last"] = "only"
    """Which edge is measured if the search crosses several. With `only`, a second edge rejects the part."""
    min_contrast: ContrastPercent = 10
    """The smallest step in the grey level that is an edge, in percent of the region's brightest level."""

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of the searched area."""

    def lies_within(self, size: tuple[int, int]) -> bool:
        left, top, right, bottom = self.bounds
        return min(left, top) >= -1e-6 and right <= size[0] + 1e-6 and bottom <= size[1] + 1e-6

    def _profiles(self, region: InspectedRegion, starts: Array, directions: Array | complex, length: float) -> Profiles:
        if not self.lies_within(size := region.region_image.size):
            problem = "reaches outside the region of {}x{} px".format(*size)
            if math.isfinite(region.region_image.beyond[0]):  # The region is as large as the part, which is too small.
                raise NotMeasurable(f"the search {problem}")
            raise Fault(Reason.FRAME_MISMATCH, f"A tool's edge search {problem}.")
        polarity = self.polarity
        if self.choose == "last":
            starts, directions, polarity = starts + directions * length, -directions, _REVERSED[polarity]
        first = self.choose != "only"
        return Profiles.along(region.image, starts, directions, length, polarity, first=first, averaged=True)

    def _checked_variance(self, region: InspectedRegion, profiles: Profiles, fitting: Array, form: str) -> float:
        """Return the square of the edge's width, if the edge is whole, clear and alone."""
        if region.overlay:
            region.overlay.add("found", as_pairs(profiles.points[fitting]), "dots")
            region.overlay.add("refused", as_pairs(profiles.points[profiles.found & ~fitting]), "dots")
        strengths = profiles.strength.take(profiles.cells)
        strength, variance = middle(strengths), middle(profiles.variances)
        width = math.sqrt(variance)
        reach = math.ceil(2 * min(width, _MAX_EDGE_WIDTH_PX)) + 1
        steps = profiles.steps_across(reach)
        # A hair or a scratch has steep sides too, but the same grey level before and after it.
        least_step = max(smallest_contrast(region.image, self.min_contrast), strength * width)
        if width > _MAX_EDGE_WIDTH_PX or middle(steps) < least_step:
            raise NotMeasurable("no edge was found")
        others = profiles.peaks.copy()
        others.put(profiles.cells[:, None] + np.arange(1 - reach // 2 - 2, reach // 2 + 2), 0, mode="clip")
        if self.choose == "only" and middle(others.max(1)) > RIVAL_SHARE * strength:
            raise NotMeasurable("there is more than one edge, or too much noise")
        # Most of a profile is flat, so the differences between lines that lie apart show its noise.
        noise = middle(np.abs(profiles.strength[3::2] - profiles.strength[:-3:2]))
        if strength < 2 * _MIN_SIGNAL_TO_NOISE * noise:
            raise NotMeasurable("no edge stands out from the noise")
        if (share := np.count_nonzero(fitting & (steps > least_step / 2)) / len(fitting)) < _MIN_SHARE_FOUND:
            raise NotMeasurable(f"only {share:.0%} of the edge is {form}, and {_MIN_SHARE_FOUND:.0%} is needed")
        return variance


_REVERSED: dict[Polarity, Polarity] = {
    "any": "any",
    "dark_to_bright": "bright_to_dark",
    "bright_to_dark": "dark_to_bright",
}


class EdgeSearch(Search):
    """A search for one straight edge."""

    line: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    """A line that crosses the edge at about a right angle, as `[x1, y1, x2, y2]` in the region's pixels."""
    width_px: Annotated[float, Field(ge=8, le=4000)] = 20
    """How long the measured piece of the edge is. The line lies in the middle of it."""

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if not _MIN_LINE_PX <= (length := math.dist(self.line[:2], self.line[2:])) <= _MAX_LINE_PX:
            raise ValueError(f"the line is {length:.0f} px long, but it must be {_MIN_LINE_PX} to {_MAX_LINE_PX} px")
        return self

    @property
    def direction(self) -> complex:
        across = complex(*self.line[2:]) - complex(*self.line[:2])
        return across / abs(across)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        (x1, y1, x2, y2), half = self.line, self.direction * self.width_px / 2
        x, y = abs(half.imag), abs(half.real)
        return min(x1, x2) - x, min(y1, y2) - y, max(x1, x2) + x, max(y1, y2) + y

    def find(self, region: InspectedRegion) -> FoundEdge:
        start, end, direction = complex(*self.line[:2]), complex(*self.line[2:]), self.direction
        sideways = _line_offsets(self.width_px) * (1j * direction)
        if region.overlay:
            left, right = sideways[0], sideways[-1]
            region.overlay.add("search", as_pairs(np.array([start + left, end + left, end + right, start + right])))
            region.overlay.add("search", self.line, "arrow")
        profiles = self._profiles(region, start + sideways, direction, abs(end - start))
        points = corrected_points(region, np.concatenate([profiles.points, (start, end)]))
        origin, forwards = complex(points[-2]), complex(points[-1] - points[-2])
        forwards /= abs(forwards)
        local = (points[:-2] - origin) / forwards
        terms = np.ones((len(local), 2))
        terms[:, 1] = local.imag
        limit = max(_MAX_ROUGHNESS_PX, _MAX_FORM_ERROR * self.width_px) * max(1, region_pixel_size(region))
        weights, fitting = robust_fit(terms, local.real, profiles.found, limit)
        self._checked_variance(region, profiles, fitting, "straight")
        distance, slope = weights.tolist()
        if abs(tilt := math.atan(slope)) > _MAX_TILT:
            raise NotMeasurable(f"the edge is tilted by {abs(math.degrees(tilt)):.0f} degrees against its search")
        return FoundEdge(origin + distance * forwards, forwards * cmath.rect(1, -tilt))


class CircleSearch(Search):
    """A search for one circle, such as a bore or the rim of a disc."""

    circle: tuple[Coordinate, Coordinate, Annotated[float, Field(ge=4, le=MAX_SIDE)]]
    """Where the circle is expected, as `[x, y, radius]` in the region's pixels."""
    search_px: Annotated[float, Field(ge=3, le=1000)] = 10
    """How far inside and outside that circle the edge is searched for."""

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        x, y, radius = self.circle
        reach = radius + self.search_px
        return x - reach, y - reach, x + reach, y + reach

    def find(self, region: InspectedRegion) -> FoundCircle:
        centre, radius = complex(*self.circle[:2]), self.circle[2]
        rays = ray_directions(min(_MAX_LINES, max(32, round(4 * radius))), extra=1)
        inner, outer = max(1.0, radius - self.search_px), radius + self.search_px
        if region.overlay:
            for each in (inner, outer):
                region.overlay.add("search", as_pairs(centre + each * rays))
        profiles = self._profiles(region, centre + inner * rays, rays, outer - inner)
        points = corrected_points(region, profiles.points)
        origin, pixel = complex(points.sum()) / len(points), region_pixel_size(region)
        local = points - origin
        radii = np.abs(local)
        # On a circle, x² + y² is linear in x and y. Divided by the diameter, a miss of the fit is a distance.
        scale = 2 * max(middle(radii), 1.0)
        terms = np.ones((len(local), 3))
        terms[:, 1:] = as_pairs(local)
        limit = max(_MAX_ROUGHNESS_PX * max(1, pixel), _MAX_FORM_ERROR * scale)
        weights, fitting = robust_fit(terms, radii * radii / scale, profiles.found, limit)
        variance = self._checked_variance(region, profiles, fitting, "round")
        rest, x, y = (weights * scale).tolist()
        shift = complex(x, y) / 2
        # Blur moves the steepest place of a curved edge towards the centre, by its variance over the diameter.
        return FoundCircle(origin + shift, 2 * math.sqrt(rest + abs(shift) ** 2 + image_blur(variance) * pixel**2))


@lru_cache(maxsize=256)
def ray_directions(count: int, extra: int = 0) -> Array:
    """Directions that are evenly spaced around a turn. `extra` more overlap at each end."""
    return np.asarray(np.exp(2j * np.pi / count * np.arange(-extra, count + extra)))


@lru_cache(maxsize=256)
def _line_offsets(width: float) -> Array:
    return np.linspace(-width / 2, width / 2, min(_MAX_LINES, round(width)) + 1)
