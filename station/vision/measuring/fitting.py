"""A least-squares fit that leaves out the points of dust, burrs and chips."""

from functools import cache

import cv2
import numpy as np

from station.domain import Array
from station.vision.measuring.profiles import middle

_TRIALS = 12
_SCATTER_FACTOR = 4.0
"""Times the median distance. This is 2.7 standard deviations."""
_MIN_SCATTER_PX = 0.15


def robust_fit(terms: Array, values: Array, usable: Array, limit: float) -> tuple[Array, Array]:
    """Return the weights for which `terms @ weights` is near `values`, and which rows lie within `limit` of that."""
    weights, distances = _fit(terms, values, terms.T)
    if (fitting := usable & (distances <= _MIN_SCATTER_PX)).all():  # A clean edge has no point to leave out.
        return weights, fitting
    trials = _trial_rows(*terms.shape)
    try:
        candidates = np.linalg.solve(terms[trials], values[trials, None])[..., 0]
    except np.linalg.LinAlgError:
        return np.zeros(terms.shape[1]), np.zeros_like(usable)
    misses = np.abs(candidates @ terms.T - values)
    distances = misses[np.minimum(misses, limit / 2).sum(1).argmin()]
    for _ in range(2):
        kept = terms.T * (usable & (distances <= min(limit, max(_MIN_SCATTER_PX, _SCATTER_FACTOR * middle(distances)))))
        weights, distances = _fit(terms, values, kept)
    return weights, usable & (distances <= limit)


def _fit(terms: Array, values: Array, kept: Array) -> tuple[Array, Array]:
    """The weights, and by how much they miss each row. `kept` is `terms.T` with zeros for the rows to leave out."""
    weights = cv2.solve(kept.dot(terms), kept.dot(values)[:, None], flags=cv2.DECOMP_LU)[1][:, 0]
    return weights, np.abs(terms.dot(weights) - values)


@cache
def _trial_rows(rows: int, unknowns: int) -> Array:
    """Sets of rows that lie far apart. Whichever fifth of the rows is wrong, some set has none of them."""
    gap = rows // unknowns
    return np.linspace(0, gap - 1, _TRIALS).round().astype(np.intp)[:, None] + gap * np.arange(unknowns)
