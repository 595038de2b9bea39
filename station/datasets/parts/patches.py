"""Cutting the patch of surface by which an image's part is recognised."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from station.datasets.parts.patch_similarity import SIDE, SMALLEST
from station.datasets.sample import Sample
from station.domain.arrays import Array

_SIZE_GAP = 1.3
_PILOTS = 9
_REDUCED_EXTENT = (80, 256)
_THUMBNAIL = 128
_SMALLEST_SHARE = 0.02


def choose_scales(samples: Sequence[Sample]) -> dict[tuple[int, int], float]:
    """The reduction for each image size. Sizes near each other share one, since they may be crops of one frame."""
    families: list[list[Sample]] = []
    for sample in sorted(samples, key=lambda sample: math.prod(sample.size)):
        if not families or math.prod(sample.size) > _SIZE_GAP**2 * math.prod(families[-1][-1].size):
            families.append([])
        families[-1].append(sample)
    scales: dict[tuple[int, int], float] = {}
    for family in families:
        pilots = family[:: math.ceil(len(family) / _PILOTS)]
        extent = float(np.median([math.sqrt(math.prod(_part_box(pilot.read())[2:])) for pilot in pilots]))
        narrow = float(np.median([min(pilot.size) for pilot in pilots]))
        scale = max(float(np.clip(extent / 2, *_REDUCED_EXTENT)) / extent, 2 * SMALLEST / narrow)
        scales |= {sample.size: min(1.0, scale) for sample in family}
    return scales


def cut_patch(frame: Array, scale: float) -> Array | None:
    """The middle of the part, reduced. None if that leaves too little to compare."""
    if min(frame.shape) * scale < SMALLEST:
        return None
    x, y, width, height = _part_box(frame)
    reduced = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = (
        max(0, min(round(middle * scale) - SIDE // 2, side - SIDE))
        for middle, side in zip((y + height / 2, x + width / 2), reduced.shape, strict=True)
    )
    return reduced[top : top + SIDE, left : left + SIDE].copy()


def _part_box(frame: Array) -> tuple[int, int, int, int]:
    """Around what stands out from a plain backdrop; without such a backdrop, the whole frame."""
    step = math.ceil(max(frame.shape) / _THUMBNAIL)
    small = cv2.medianBlur(frame[::step, ::step].copy(), 5)
    border = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    backdrop = np.median(border)
    contrast = np.abs(small - backdrop)
    stands_out = contrast > contrast.max() / 4
    if np.abs(border - backdrop).max() > contrast.max() / 8 or stands_out.mean() < _SMALLEST_SHARE:
        return 0, 0, frame.shape[1], frame.shape[0]
    x, y, width, height = cv2.boundingRect(stands_out.astype(np.uint8))
    return x * step, y * step, width * step, height * step
