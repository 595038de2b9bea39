"""One side of a part as a model of edges, which is laid exactly on an image once its rough place is known."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import cv2
import numpy as np

from station.domain import Array
from station.vision.geometry.lens import as_pairs
from station.vision.geometry.region_image import ANY_ANGLE
from station.vision.locators.matching.edge_points import EdgePoints, Placement
from station.vision.locators.matching.orientations import OrientationTest, count_orientations, orientation_tests
from station.vision.locators.matching.pattern_image import PartInImage
from station.vision.locators.matching.pyramid import Pyramid
from station.vision.locators.matching.rough_search import RoughSearch
from station.vision.locators.matching.screw_thread import PITCH_SHARE, ScrewThread

MIN_SHARE = 0.75
"""The share of the outline that must be found. A damaged part has more, and a different part has less."""
MAX_STRETCH = 0.08
_SURE_SHARE = 0.9
_FEWEST_POINTS = 30
_LONG = 1.5
_DIRECTIONS, _END_SHARE = (1, 1j, -1, -1j), 0.02
_OUTLINE_TOLERANCE = 0.02
"""As a share of the part's radius."""


@dataclass(frozen=True)
class Match:
    """A pattern laid on an object. `share` of its outline was found, with `gain` times the taught contrast.

    The part looks alike in `orientations`. `unseen` are the points of the outline at which no edge was found.
    """

    at: Placement
    share: float
    gain: float
    unseen: Array
    orientations: int


@dataclass(frozen=True, eq=False)
class EdgeModel:
    """The points lie around the part's centre, with its long side along x. `taught_at` lays them on the pattern image.

    The outline alone looks alike in `outline_orientations`, and the `tests` choose among those.
    The edges of a screw's thread are kept apart, as `thread_edges`. They must be there, but may lie elsewhere.
    """

    taught_at: Placement
    outline: Array
    outer_edges: EdgePoints
    all_edges: EdgePoints
    thread_edges: EdgePoints | None
    rough_edges: EdgePoints
    step: int
    rough_step: float
    rough_search: RoughSearch
    outline_orientations: int
    tests: Sequence[OrientationTest]

    @classmethod
    def of(cls, part: PartInImage, image: Pyramid) -> "EdgeModel":
        corners = as_pairs(part.outline)
        rough_step = max(1, min(cv2.minEnclosingCircle(corners)[1] / 48, thickness(part.outline) / 2))
        at = Placement(_centre(part, image, rough_step), math.radians(cv2.minAreaRect(corners)[2]))
        outer, inner = (_seen_from(edges, at) for edges in (part.outer_edges, part.inner_edges))
        outline = at.unplace(part.outline)
        rough_edges, all_edges, thread_edges = outer, outer + inner, None
        if (thread := ScrewThread.of(outline, outer)) and np.count_nonzero(~thread.holds(outer)) >= _FEWEST_POINTS:
            # The inner edges of a round shank are reflections, which stay with the light when the screw turns.
            thread_edges, rough_edges = outer[thread.holds(outer)], outer[~thread.is_flank(outer)]
            all_edges = outer[~thread.holds(outer)]
            thread_edges = thread_edges.at_most(200 * len(thread_edges) // len(outer))
        orientations = count_orientations(outer, image, at, rough_step)
        tests = orientation_tests(all_edges, image, at, part.step, orientations)
        outer = all_edges.at_most(200 - len(thread_edges)) if thread_edges else outer.at_most(200)
        edges = outer, all_edges, thread_edges, rough_edges.at_most(200)
        return cls(at, outline, *edges, part.step, rough_step, RoughSearch.of(image, at, outline), orientations, tests)

    @property
    def orientations(self) -> int:
        """In how many orientations a good part looks the same."""
        return self.tests[-1].remaining if self.tests else self.outline_orientations

    @cached_property
    def radius(self) -> float:
        return float(np.abs(self.outline).max())

    def best_match(self, image: Pyramid, guesses: Sequence[Placement], hull: Array | None = None) -> Match | None:
        """The guess that fits the outline best. The orientation tests deal with guesses that only look alike.

        `hull` is the convex hull of the object, if that is known to be one object.
        """
        tried: list[Placement] = []
        for guess in guesses:
            if not any(self._looks_alike(guess.angle - other.angle) for other in tried):
                tried.append(guess)
        by_share = attrgetter("share")
        best = max((self._fit_outline(image, guess) for guess in tried), key=by_share, default=None)
        if hull is not None and not (best and best.share >= _SURE_SHARE):
            # The rough search can miss a thin part by half its width. The fit then ends on a reflection in the part.
            along_axis = [self._fit_outline(image, guess) for guess in self._along_axis(hull)]
            best = max(filter(None, [best, *along_axis]), key=by_share, default=None)
        if best and self.thread_edges and best.share < _SURE_SHARE:
            # The rough search also sees the crests, so it can be off by a whole pitch.
            pitch = PITCH_SHARE * self.outline[np.abs(self.outline).argmax()] * cmath.rect(1, best.at.angle)
            shifted = (Placement(best.at.centre + complex(n * pitch), best.at.angle) for n in (-1, -0.5, 0.5, 1))
            best = max(best, *(self._fit_outline(image, guess) for guess in shifted), key=by_share)
        return best

    def is_same_part(self, match: Match) -> bool:
        # Blur and glare move each edge by a pixel or two, which is a large share of a thin part's width.
        allowed = MAX_STRETCH + 2 / np.abs(as_pairs(self.outline)).max(axis=0)
        return match.share >= MIN_SHARE and bool((np.abs(match.at.stretch) <= allowed).all())

    def overhang(self, match: Match, hull: Array) -> float:
        """By how many pixels the object goes on past an end of the outline at which no edge was found."""
        unseen, beyond = match.unseen, [0.0]
        edges = self.outer_edges + self.thread_edges if self.thread_edges else self.outer_edges
        for direction in _DIRECTIONS if len(unseen) else ():
            along = (edges.points / direction).real
            if _LONG * np.ptp(along) < np.ptp((edges.points / direction).imag):
                continue  # A long side is so much of the outline that the match fails without it.
            near_end = along.max() - _END_SHARE * np.ptp(along)
            if np.count_nonzero((unseen / direction).real > near_end) > np.count_nonzero(along > near_end) / 2:
                beyond.append((match.at.unplace(hull) / direction).real.max() - along.max())
        return float(max(beyond))

    def exact_match(self, image: Pyramid, match: Match) -> Match:
        """Choose the orientation, and fit all edges to a fraction of a pixel."""
        at, gain, orientations = match.at, match.gain, self.outline_orientations
        for test, edges in zip(self.tests, self._fitted_edges, strict=False):
            if (turn := test.best_turn(image, at, self.step, gain)) is None:
                break
            at, orientations = edges.fit(image, at.turned(turn), self.step, 3, gain), test.remaining
        edges = self._fitted_edges[-1] if orientations == self.orientations else self.outer_edges
        edges = self.rough_edges if self.thread_edges else edges
        for _ in range(2):
            at = edges.fit(image, at, max(1, self.step // 2), 3, gain)
        # The orientation that is nearest to the pattern image's comes first, so that the choice is repeatable.
        apart = self.taught_at.angle - at.angle
        turn = apart - math.remainder(apart, 2 * math.pi / orientations) if orientations else apart
        return replace(match, at=at.turned(turn), orientations=orientations)

    @cached_property
    def _fitted_edges(self) -> list[EdgePoints]:
        """The points for the fit after each test, and then those for the last fit."""
        clear = self.all_edges[self.all_edges.contrasts > 0.3 * np.median(self.outer_edges.contrasts)].at_most(400)
        after_tests = [self.outer_edges + test.features.at_most(100) for test in self.tests]
        if self.outline_orientations != ANY_ANGLE or not self.tests:
            return [*after_tests, clear]
        # On a round part, only the edges that cross the circles around its centre give the angle.
        levers = np.abs((self.all_edges.normals * self.all_edges.points.conj()).imag)
        return [*after_tests, clear + self.all_edges[levers > 0.5 * np.sort(levers)[-5]].at_most(200)]

    def _along_axis(self, hull: Array) -> list[Placement]:
        """The two ways to lay a long part on this hull."""
        own_centre, own_axis, slenderness = _inertia(cv2.convexHull(as_pairs(self.outline)))
        centre, axis, _ = _inertia(as_pairs(hull))
        turns = (axis - own_axis, axis - own_axis + math.pi) if slenderness >= _LONG else ()
        return [Placement(centre - own_centre * cmath.rect(1, turn), turn) for turn in turns]

    def _looks_alike(self, turn: float) -> bool:
        count = self.outline_orientations
        return count == ANY_ANGLE or abs(math.remainder(turn, 2 * math.pi / count)) < min(0.15, 0.5 / count)

    def _fit_outline(self, image: Pyramid, at: Placement) -> Match:
        edges, reach = self.rough_edges, math.ceil(0.1 * self.radius / self.rough_step) + 1
        at = edges.fit(image, at, self.rough_step, reach, 0.5, rigid=bool(self.thread_edges))
        at = edges.fit(image, at, self.rough_step, 3, 0.5)
        at = edges.fit(image, at, self.step, 4, 0.5)
        tolerance = max(2, round(_OUTLINE_TOLERANCE * self.radius / self.step))
        edges = self.outer_edges
        shares = edges.nearest_edges(image, at, self.step, tolerance, 0.3)[1]
        if self.thread_edges:
            tolerance = max(tolerance, round(PITCH_SHARE / 2 * self.radius / self.step))
            shares = np.append(shares, self.thread_edges.nearest_edges(image, at, self.step, tolerance, 0.3)[1])
            edges += self.thread_edges
        gain = max(0.1, float(np.sort(shares)[int(0.6 * len(shares))]))
        seen = shares > 0.3 * gain
        # Some edge is always near a crest, so the thread must not make up for a head that is missing.
        share = float(min(seen.mean(), seen[: len(self.outer_edges)].mean()))
        return Match(at, share, gain, edges.points[~seen], self.outline_orientations)


def thickness(outline: Array) -> float:
    """The mean width of a long part, or the radius of a round one."""
    return 2 * cv2.contourArea(as_pairs(outline)) / cv2.arcLength(as_pairs(outline), closed=True)


def _inertia(corners: Array) -> tuple[complex, float, float]:
    """The centre of a shape, the angle of its long axis, and how many times it is longer than wide."""
    moments = cv2.moments(corners)
    mean = (moments["mu20"] + moments["mu02"]) / 2
    spread = complex(moments["mu20"] - mean, moments["mu11"])
    slenderness = math.sqrt((mean + abs(spread)) / max(1e-6, mean - abs(spread)))
    return complex(moments["m10"], moments["m01"]) / moments["m00"], cmath.phase(spread) / 2, slenderness


def _seen_from(edges: EdgePoints, at: Placement) -> EdgePoints:
    return EdgePoints(at.unplace(edges.points), edges.normals * cmath.rect(1, -at.angle), edges.contrasts)


def _centre(part: PartInImage, image: Pyramid, rough_step: float) -> complex:
    """The point around which the outline can be turned onto itself, or else the middle of the part.

    A tab or a flat moves the middle of a round part, but not that point.
    """
    middle, moments = complex(*cv2.minEnclosingCircle(as_pairs(part.outline))[0]), cv2.moments(as_pairs(part.outline))
    best_share, centre = 0.6, middle
    for start in (middle, complex(moments["m10"], moments["m01"]) / moments["m00"]):
        edges = _seen_from(part.outer_edges.at_most(400), Placement(start, 0))
        for count in (2, 3, 5, 7):
            at = Placement(start, 2 * math.pi / count)
            for step, reach in ((rough_step, 8), (rough_step, 3), (part.step, 4), (part.step, 2), (1, 2)):
                at = edges.fit(image, at, step, reach, 1, rigid=True)
            if (share := float(edges.presence(image, at, part.step, 1).mean())) > best_share:
                best_share, centre = share, start + (at.centre - start) / (1 - cmath.rect(1, at.angle))
    return centre
