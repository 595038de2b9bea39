"""What any kind of model reports about a region."""

from dataclasses import dataclass, field

import numpy as np

from station.domain import Array

MAX_FINDINGS = 100
WHOLE_BOX = np.ones((1, 1), np.uint8)


@dataclass(frozen=True)
class Finding:
    """`mask` is stretched over `box` (x, y, width, height in the region's pixels).

    So a plain box has a mask of one cell, and a whole-image class has the region as its box.
    """

    kind: str
    score: float
    box: tuple[float, float, float, float]
    mask: Array


@dataclass(frozen=True)
class HeatMap:
    """How strongly a model responds in each cell, as (channels, rows, columns). `to_region` takes cells to pixels."""

    values: Array
    to_region: Array


@dataclass(frozen=True)
class Findings:
    """The region's highest score, even where that is too low to make a finding, and the worst findings.

    `faint` holds what is no defect by itself, but may continue one. It is looked for only where a rule limits a size.
    """

    score: float
    items: tuple[Finding, ...] = ()
    overflowed: bool = False
    faint: tuple[Finding, ...] = ()
    heat_maps: tuple[HeatMap, ...] = field(default=(), compare=False)
