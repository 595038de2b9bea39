"""Escapes against false rejects, as points to draw."""

import math
from dataclasses import dataclass

import numpy as np

from station.datasets.scores.metrics import VerdictErrors
from station.datasets.scores.thresholds import scores_of
from station.quality.evaluation.evaluating import Evaluation

WIDTH, HEIGHT = 620, 340
TICKS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1)
_STEPS = 40

Point = tuple[float, float]


@dataclass(frozen=True)
class Curve:
    """In pixels. Both axes are square roots, which spreads out the low rates that matter."""

    measured: str
    bounds: str
    recipe: Point
    recipe_bounds: Point
    aim: float

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Curve | None":
        judged = [item for item in evaluation.scored if not item.fault]
        good, bad = scores_of(judged, good=True), scores_of(judged, good=False)
        if not len(good) or not len(bad):
            return None
        shares = np.linspace(0, 1, _STEPS) ** 2
        limits = {
            *bad[(shares * (len(bad) - 1)).astype(int)],
            *np.nextafter(good[::-1][(shares * (len(good) - 1)).astype(int)], np.inf),
            evaluation.accept_below or 0,
        }
        outcomes = [VerdictErrors.accepting_under(limit, judged) for limit in sorted({0, *limits, math.inf})]
        own = evaluation.pooled.outcome
        return cls(
            _stairs([_measured(outcome) for outcome in outcomes]),
            _stairs([_bounded(outcome) for outcome in outcomes]),
            _measured(own),
            _bounded(own),
            place(0, evaluation.escape_rate)[1],
        )


def place(false_rejects: float, escapes: float) -> Point:
    return round(WIDTH * math.sqrt(false_rejects), 1), round(HEIGHT * (1 - math.sqrt(escapes)), 1)


def _measured(outcome: VerdictErrors) -> Point:
    return place(outcome.false_rejects.images.rate or 0, outcome.escapes.images.rate or 0)


def _bounded(outcome: VerdictErrors) -> Point:
    return place(outcome.false_rejects.parts.bound, outcome.escapes.parts.bound)


def _stairs(points: list[Point]) -> str:
    """An SVG path that takes the worse corner between two points."""
    return "M{} {}".format(*points[0]) + "".join(f"V{y}H{x}" for x, y in points[1:])
