"""How far a region can be shrunk, or should be enlarged, for a network."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from station.dataset.sample import Mark
from station.teach.example import Example

_THINNEST_PX = 4
_THINNEST_BOX_PX = 12
_SMALLEST_SCALE = 0.25
_LARGEST_SCALE = 1.3


def keeping_thin_defects(examples: Sequence[Example], thinnest: float = _THINNEST_PX) -> float:
    """Halved as often as leaves 19 defects in 20 thick enough to see."""
    thin = np.percentile([_thickness(mark) for example in examples for mark in example.marks], 5)
    return max(_SMALLEST_SCALE, 0.5 ** max(0, math.floor(math.log2(thin / thinnest))))


def fitting_boxes(examples: Sequence[Example], side: int) -> float:
    """Small regions are enlarged towards a training crop. Large ones shrink until their boxes fit into one."""
    if (usual := float(np.median([example.size.max() for example in examples]))) < side:
        return min(_LARGEST_SCALE, round(side / usual, 2))
    longest = np.percentile([max(mark.box[2:]) for example in examples for mark in example.marks], 90)
    return max(min(1, round(float(side / longest), 2)), keeping_thin_defects(examples, _THINNEST_BOX_PX))


def within_area(examples: Sequence[Example], pixels: int) -> float:
    usual = float(np.median([example.image.size for example in examples]))
    return min(1, round(math.sqrt(pixels / usual), 3))


def _thickness(mark: Mark) -> float:
    if mark.mask is None:
        return min(mark.box[2:])
    return 2 * float(cv2.distanceTransform(np.pad(mark.mask, 1).view(np.uint8), cv2.DIST_L2, 3).max())
