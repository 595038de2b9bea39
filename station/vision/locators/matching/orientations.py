"""Telling apart the orientations in which a part looks nearly the same, by the few edges that differ."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array
from station.vision.geometry.region_image import ANY_ANGLE
from station.vision.locators.matching.edge_points import CONTRAST_REACH, EdgePoints, Placement
from station.vision.locators.matching.pyramid import Pyramid

MIN_FEATURE_POINTS = 5
"""Fewer edge points than this are taken for noise."""
_MAX_ORIENTATIONS = 180
_ALIKE = 0.7
_READINGS, _FEWEST_POINTS, _MOST_POINTS = 30_000, 40, 400
_CROWD_CELL, _CROWDED = 0.05, 2.2
"""As a share of the part's radius, and as a multiple of the edge points that lie around a point of a single edge."""
_CLEAR_LEAD = 0.4
"""The share of the lead in the pattern image by which the best turn must lead each other turn."""


@dataclass(frozen=True, eq=False)
class OrientationTest:
    """Chooses among the `turns` of a part, so that only `remaining` orientations are left.

    A disc with six holes and a notch has two tests. The holes leave six orientations, and the notch leaves one.
    `leads` is by how much the true turn beat each turn in the pattern image. It is 0 where it need not beat it.
    """

    features: EdgePoints
    turns: Array
    leads: Array
    remaining: int

    def best_turn(self, image: Pyramid, at: Placement, step: int, gain: float) -> float | None:
        """None if the part does not show clearly which turn is right, as when its only hole is missing."""
        scores = self.features.presence(image, at, step, gain, self.turns).mean(axis=1)
        best = int(scores.argmax())
        scores = np.roll(scores, -best)
        needed = np.maximum(_CLEAR_LEAD * self.leads, 2 / len(self.features)) * (self.leads > 0)
        return float(self.turns[best]) if scores[0] > 0.5 and (scores[0] - scores >= needed).all() else None


def count_orientations(edges: EdgePoints, image: Pyramid, at: Placement, step: float, among: int | None = None) -> int:
    """In how many orientations most of these edges look the same. It divides `among`, and is smaller than that."""
    edges = edges.at_most(200)
    circumference = 2 * math.pi * float(np.abs(edges.points).max()) / step
    turns = _turns(math.ceil(2 * circumference))
    alike = edges.presence(image, at, step, 1, turns).mean(axis=1) >= _ALIKE
    if among is None and alike.mean() > 0.9:
        return ANY_ANGLE
    most = among - 1 if among else min(_MAX_ORIENTATIONS, int(circumference / (4 * CONTRAST_REACH)))
    counts = (n for n in range(most, 1, -1) if not among or among % n == 0)
    return next((n for n in counts if alike[np.arange(n) * len(turns) // n].all()), 1)


def orientation_tests(
    edges: EdgePoints, image: Pyramid, at: Placement, step: int, orientations: int
) -> list[OrientationTest]:
    """The tests that leave as few of these orientations as the pattern allows."""
    tests = []
    while orientations != 1 and (test := _next_test(edges, image, at, step, orientations)):
        tests.append(test)
        orientations = test.remaining
    return tests


def clearest(features: EdgePoints) -> EdgePoints:
    """Faint edges count only where there are no clear ones, because they may be the texture of this one part."""
    if len(features) < MIN_FEATURE_POINTS:
        return features[np.arange(0)]
    return features[features.contrasts >= 0.45 * np.sort(features.contrasts)[-MIN_FEATURE_POINTS]]


def _without_print(features: EdgePoints, edges: EdgePoints) -> EdgePoints:
    """Crowded edges count only where there are no others. They may be a code or a text that differs on each part."""
    cell = _CROWD_CELL * float(np.abs(edges.points).max())
    side = math.ceil(1 / _CROWD_CELL) + 1

    def cells_of(some: EdgePoints) -> tuple[Array, ...]:
        return tuple(np.rint(each / cell).astype(np.intp) + side for each in (some.points.imag, some.points.real))

    counts = np.zeros((2 * side + 1,) * 2, np.float32)
    np.add.at(counts, cells_of(edges), 1)
    nearby: Array = cv2.boxFilter(counts, -1, (3, 3))
    alone = nearby[cells_of(features)] < _CROWDED * np.percentile(nearby[cells_of(edges)], 20)
    return features[alone] if np.count_nonzero(alone) >= _FEWEST_POINTS else features


def _next_test(
    edges: EdgePoints, image: Pyramid, at: Placement, step: int, orientations: int
) -> OrientationTest | None:
    if orientations == ANY_ANGLE:
        # An edge that runs around the centre says nothing about the angle.
        edges = edges[np.abs(np.sin(np.angle(edges.normals * edges.points.conj()))) > 0.15]
    if not len(edges):
        return None
    missing = edges.presence(image, at, step, 1, _turns(orientations or 61)) < 0.2
    differing = missing.mean(axis=0) > 0.2 if orientations == ANY_ANGLE else missing.any(axis=0)
    if missing.sum(axis=1).max() < MIN_FEATURE_POINTS or not len(features := clearest(edges[np.asarray(differing)])):
        return None
    features = _without_print(features, edges)
    remaining = count_orientations(features, image, at, step, orientations)
    turns = _turns(
        orientations
        or remaining * math.ceil(2 * math.pi * np.abs(features.points).max() / (CONTRAST_REACH * step * remaining))
    )
    features = features.at_most(int(np.clip(_READINGS // len(turns), _FEWEST_POINTS, _MOST_POINTS)))
    leads = 1 - features.presence(image, at, step, 1, turns).mean(axis=1)
    period = len(turns) // remaining
    distance = np.minimum(np.arange(len(turns)) % period, -np.arange(len(turns)) % period)
    # Among all angles, those just beside the true one also score well, and it may lie halfway between two of them.
    same_peak = 0 if orientations else min(int(distance[leads > 0.5].min(initial=period)), period // 2 - 1)
    return OrientationTest(features, turns, np.maximum(leads, 1e-3) * (distance > max(0, same_peak)), remaining)


def _turns(count: int) -> Array:
    return np.arange(count) * 2 * math.pi / count
