"""Small crops for models that find where a defect lies."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from station.domain.arrays import Array
from station.training.batches.paste import paste_defect
from station.training.batches.sampler import (
    SIZE_MULTIPLE,
    BatchSampler,
    defects_of,
    pick,
    point_on,
    random_window,
    vary_lighting,
)
from station.training.data.example import TrainingExample

_ALARM_SHARE = 0.08
_DEFECT_SHARE = 0.45
_PASTE_SHARE = 0.5
_ALARM_RANK_OFFSET = 30


class CropSampler(BatchSampler):
    """Draws crops around defects, around the model's own false alarms, and from anywhere.

    `zoom` is the logarithm of the largest change of scale. A defect needs the share `min_visible` in view for a mark.
    """

    def __init__(
        self, examples: Sequence[TrainingExample], count: int, side: int, zoom: float, min_visible: float = 0
    ) -> None:
        super().__init__(examples)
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
        if random.random() < _PASTE_SHARE and (marked := paste_defect(source, mark, example, random)):
            return marked, point_on(marked.marks[-1], random)
        return example, random.random(2) * example.size
