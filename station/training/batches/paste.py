"""Moving a real defect to another part, so that the model learns the defect and not the place."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from station.datasets.sample import MarkedDefect
from station.domain.arrays import Array
from station.training.batches.sampler import random_mirror
from station.training.data.example import TrainingExample
from station.vision.geometry.transforms import shift_and_scale

_EDGE = 12
_SURROUND = 6
_LARGE_PX = 3000


def paste_defect(
    source: TrainingExample, mark: MarkedDefect, target: TrainingExample, random: Generator
) -> TrainingExample | None:
    """The target with one more mark, if that fits. A defect that lay at an edge stays at an edge."""
    source = _turned(replace(source, marks=(mark,), ignored=()), target, random)
    if not source.marks or source.marks[0].mask is None:
        return None
    mark = source.marks[0]
    start = np.maximum(np.array(mark.box[:2]) - _SURROUND, 0)
    end = np.minimum(np.add(mark.box[:2], mark.box[2:]) + _SURROUND, source.size)
    room = target.size - (end - start)
    inside = np.zeros((end - start)[::-1], bool)
    x, y = (mark.box[:2] - start).tolist()
    replace(mark, box=(x, y, *mark.box[2:])).paint(inside, True)
    if (room < 0).any() or inside.all():
        return None
    place = random.integers(0, room + 1)
    place = np.where(start < _EDGE, np.minimum(start, room), place)
    place = np.where(source.size - end < _EDGE, np.maximum(room - (source.size - end), 0), place)

    image = target.image.copy()
    ground = image[_between(place, place + end - start)]
    patch = source.image[_between(start, end)].astype(np.float32)
    patch *= (ground[~inside].mean() + 1) / (patch[~inside].mean() + 1)
    softness = random.uniform(1, 3) if inside.sum() > _LARGE_PX else 1.2
    blend = cv2.GaussianBlur(cv2.dilate(inside.astype(np.float32), np.ones((3, 3))), (0, 0), softness)
    ground[:] = np.clip(ground + blend * random.uniform(0.65, 1) * (patch - ground), 0, 255)
    left, top = np.add(place, (x, y)).tolist()
    return replace(target, image=image, marks=(*target.marks, replace(mark, box=(left, top, *mark.box[2:]))))


def _turned(source: TrainingExample, target: TrainingExample, random: Generator) -> TrainingExample:
    """A small defect in the open may lie any way round. One at an edge can only move to another edge.

    A large one is shrunk to fit, and one that spanned its part spans the target.
    """
    (mark,) = source.marks
    start, extent = np.array(mark.box[:2]), np.array(mark.box[2:])
    if mark.mask is None:
        return source
    if mark.mask.sum() > _LARGE_PX:
        fitting = np.minimum(1, target.size / (extent + 2 * _SURROUND)) * random.uniform(0.6, 1, 2)
        size = np.maximum(1, source.size * np.where(extent > 0.8 * source.size, target.size / source.size, fitting))
        width, height = size.astype(int).tolist()
        shrunk = shift_and_scale(0, 0, *(width, height) / source.size)
        return source.warped(random_mirror((width, height), random) @ shrunk, (width, height))
    if (start < _EDGE).any() or (source.size - start - extent < _EDGE).any():
        axes = [1, 0] if random.random() < 0.3 else [0, 1]
        width, height = source.size[axes].tolist()
        return source.warped(random_mirror((width, height), random) @ np.eye(3)[[*axes, 2]], (width, height))
    scale = np.exp(random.uniform(-0.3, 0.4))
    angle = random.uniform(0, 360) if random.random() < 0.6 else random.normal(0, 6)
    side = int(np.hypot(*extent) * scale) + 4 * _EDGE
    turn = np.vstack([cv2.getRotationMatrix2D((0, 0), angle, scale), (0, 0, 1)])
    return source.warped(
        shift_and_scale(side / 2, side / 2) @ turn @ shift_and_scale(*-(start + extent / 2)), (side, side)
    )


def _between(start: Array, end: Array) -> tuple[slice, slice]:
    return np.s_[start[1] : end[1], start[0] : end[0]]
