"""Summing up timings."""

from collections.abc import Sequence

import numpy as np


def percentiles(milliseconds: Sequence[float]) -> dict[str, float | None]:
    values = np.percentile(milliseconds, [50, 99, 100]).round(2).tolist() if milliseconds else [None] * 3
    return dict(zip(("p50", "p99", "max"), values, strict=True))
