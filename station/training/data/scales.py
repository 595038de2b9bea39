"""How far a region can be shrunk, or should be enlarged, for a network."""

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from station.datasets import MarkedDefect
from station.training.data.example import TrainingExample, without_stray_pixels
from station.vision import ModelInput

_THINNEST_PX = 4
_THINNEST_BOX_PX = 12
_SMALLEST_SCALE = 0.25
_LARGEST_SCALE = 1.3


def scale_for_thin_defects(examples: Sequence[TrainingExample], thinnest: float = _THINNEST_PX) -> float:
    """The smallest of 1, 1/2 and 1/4 at which 19 defects in 20 of each class stay `thinnest` px thick.

    The others must stay half as thick. If the labels do not show the size of a class's defects, the scale is 1.
    """
    thicknesses = defaultdict(list)
    for mark in (mark for example in examples for mark in without_stray_pixels(example.marks)):
        thicknesses[mark.kind].append(_thickness(mark))
    if not thicknesses or any(example.is_only_sorted and example.label not in thicknesses for example in examples):
        return 1
    thin = min(min(float(np.percentile(own, 5)), 2 * min(own)) for own in thicknesses.values())
    return max(_SMALLEST_SCALE, 0.5 ** max(0, math.floor(math.log2(thin / thinnest))))


def scale_for_boxes(examples: Sequence[TrainingExample], side: int) -> float:
    """Small regions are enlarged towards a training crop. Large ones shrink until their boxes fit into one."""
    if (usual := float(np.median([example.size.max() for example in examples]))) < side:
        return min(_LARGEST_SCALE, round(side / usual, 2))
    longest = np.percentile([max(mark.box[2:]) for example in examples for mark in example.marks], 90)
    return max(min(1, round(float(side / longest), 2)), scale_for_thin_defects(examples, _THINNEST_BOX_PX))


def scale_for_area(examples: Sequence[TrainingExample], pixels: int) -> float:
    """Large regions shrink towards this area, as far as their defects allow."""
    usual = float(np.median([example.area for example in examples]))
    return max(min(1, round(math.sqrt(pixels / usual), 3)), scale_for_thin_defects(examples, _THINNEST_BOX_PX))


def shrinking_notes(spec: ModelInput, sizes: Sequence[tuple[int, int]]) -> list[str]:
    """What the user must know if the model sees regions of these sizes at less than their own resolution."""
    scale = float(np.min(np.divide(spec.size, sizes))) if spec.size and spec.resizes else spec.scale
    if scale >= 1:
        return []
    return [
        f"The model sees the region at {scale:.0%} of its size, so it may miss a defect that is less than "
        f"{math.ceil(_THINNEST_PX / scale)} px wide. To keep the full resolution, give --scale 1."
    ]


def _thickness(mark: MarkedDefect) -> float:
    if mark.mask is None:
        return min(mark.box[2:])
    return 2 * float(cv2.distanceTransform(np.pad(mark.mask, 1).view(np.uint8), cv2.DIST_L2, 3).max())
