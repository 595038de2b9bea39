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
    trials = _trial_rows(*terms.shape)
    try:
        candidates = np.linalg.solve(terms[trials], values[trials, None])[..., 0]
    except np.linalg.LinAlgError:
        return np.zeros(terms.shape[1]), np.zeros_like(usable)
    misses = np.abs(candidates @ terms.T - values)
    distances = misses[np.minimum(misses, limit / 2).sum(1).argmin()]
    for _ in range(2):
        kept = terms.T * (usable & (distances <= min(limit, max(_MIN_SCATTER_PX, _SCATTER_FACTOR * middle(distances)))))
        weights = cv2.solve(kept @ terms, kept @ values[:, None], flags=cv2.DECOMP_LU)[1][:, 0]
        distances = np.abs(terms @ weights - values)
    return weights, usable & (distances <= limit)


@cache
def _trial_rows(rows: int, unknowns: int) -> Array:
    """Sets of rows that lie far apart. Whichever fifth of the rows is wrong, some set has none of them."""
    gap = rows // unknowns
    return np.linspace(0, gap - 1, _TRIALS).round().astype(np.intp)[:, None] + gap * np.arange(unknowns)
