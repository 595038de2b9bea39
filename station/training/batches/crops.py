"""Small crops for models that find where a defect lies. Some show a real defect that is pasted on another part."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from station.datasets import MarkedDefect
from station.domain import Array
from station.training.batches.sampler import (
    SIZE_MULTIPLE,
    BalancedChoice,
    BatchSampler,
    defects_of,
    pick,
    point_on,
    random_mirror,
    random_window,
    vary_lighting,
)
from station.training.data.example import TrainingExample, on_all_channels
from station.vision.geometry import shift_and_scale

_ALARM_SHARE = 0.08
_DEFECT_SHARE = 0.45
_PASTE_SHARE = 0.5
_ALARM_RANK_OFFSET = 30
_EDGE = 12
_SURROUND = 6
_LARGE_PX = 3000


class CropSampler(BatchSampler):
    """Draws crops around defects, around the model's own false alarms, and from anywhere.

    `zoom` is the logarithm of the largest change of scale. A defect needs the share `min_visible` in view for a mark.
    """

    def __init__(
        self, examples: Sequence[TrainingExample], count: int, side: int, zoom: float, min_visible: float = 0
    ) -> None:
        super().__init__([example for example in examples if not example.is_only_sorted])
        if only_sorted := [example for example in examples if example.is_only_sorted]:
            self.sorted_defects = BalancedChoice([(example.label, example.part, example) for example in only_sorted])
            self.sorted_share = len(only_sorted) / (len(only_sorted) + sum(bool(each.marks) for each in examples))
        self._count, self._side, self._zoom, self._min_visible = count, side, zoom, min_visible
        self._defects = defects_of(examples)

    def batch(self, random: Generator) -> list[TrainingExample]:
        side = self._side + SIZE_MULTIPLE * int(random.integers(-2, 2))
        false_alarms = sorted(self.false_alarms, key=self.false_alarms.__getitem__, reverse=True)
        crops = []
        for _ in range(self._count):
            example, focus = self._choose(false_alarms, random)
            matrix = random_window(example, focus, (side, side), self._zoom, random)
            crops.append(vary_lighting(example.warped(matrix, (side, side), self._min_visible), random))
        return crops

    def _choose(self, false_alarms: Sequence[int], random: Generator) -> tuple[TrainingExample, Array]:
        if false_alarms and random.random() < _ALARM_SHARE:
            # By rank and not by score, so that one wrongly labelled image cannot take over.
            weights = 1 / (np.arange(len(false_alarms)) + _ALARM_RANK_OFFSET)
            index = int(random.choice(false_alarms, p=weights / weights.sum()))
            return self.examples[index], np.array(self.false_alarms[index][1:])
        source, mark = self._defects.draw(random)
        if random.random() < _DEFECT_SHARE:
            return source, point_on(mark, random)
        example = pick(self.examples, random)
        if random.random() < _PASTE_SHARE and (marked := _paste_defect(source, mark, example, random)):
            return marked, point_on(marked.marks[-1], random)
        return example, random.random(2) * example.size


def _paste_defect(
    source: TrainingExample, mark: MarkedDefect, target: TrainingExample, random: Generator
) -> TrainingExample | None:
    """The target with this defect pasted on it, if it fits, so that the model learns the defect and not its place.

    A defect that lay at an edge stays at an edge.
    """
    source = _transformed(replace(source, marks=(mark,), ignored=()), target, random)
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
    ground[:] = np.clip(ground + on_all_channels(blend, patch) * random.uniform(0.65, 1) * (patch - ground), 0, 255)
    left, top = np.add(place, (x, y)).tolist()
    return replace(target, image=image, marks=(*target.marks, replace(mark, box=(left, top, *mark.box[2:]))))


def _transformed(source: TrainingExample, target: TrainingExample, random: Generator) -> TrainingExample:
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
