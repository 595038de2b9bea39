"""Small crops for models that find where a defect lies."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from station.domain.arrays import Array
from station.training.batches.paste import pasted
from station.training.batches.supply import SIZE_MULTIPLE, Supply, defects_of, pick, point_on, relit, window
from station.training.example import Example

_ALARM_SHARE = 0.08
_DEFECT_SHARE = 0.45
_PASTE_SHARE = 0.5
_ALARM_RANK_OFFSET = 30


class Crops(Supply):
    """Crops around defects, around the model's own false alarms, and from anywhere.

    `zoom` is the largest change of scale, as a logarithm. A defect with under the `least` share in view has no mark.
    """

    def __init__(self, examples: Sequence[Example], count: int, side: int, zoom: float, least: float = 0) -> None:
        super().__init__(examples)
        self._count, self._side, self._zoom, self._least = count, side, zoom, least
        self._defects = defects_of(examples)

    def batch(self, random: Generator) -> list[Example]:
        side = self._side + SIZE_MULTIPLE * int(random.integers(-2, 2))
        alarms = sorted(self.alarms, key=self.alarms.__getitem__, reverse=True)
        crops = []
        for _ in range(self._count):
            example, focus = self._choose(alarms, random)
            matrix = window(example, focus, (side, side), self._zoom, random)
            crops.append(relit(example.warped(matrix, (side, side), self._least), random))
        return crops

    def _choose(self, alarms: Sequence[int], random: Generator) -> tuple[Example, Array]:
        if alarms and random.random() < _ALARM_SHARE:
            # By rank and not by score, so that one wrongly labelled image cannot take over.
            weights = 1 / (np.arange(len(alarms)) + _ALARM_RANK_OFFSET)
            index = int(random.choice(alarms, p=weights / weights.sum()))
            return self.examples[index], np.array(self.alarms[index][1:])
        source, mark = self._defects.draw(random)
        if random.random() < _DEFECT_SHARE:
            return source, point_on(mark, random)
        example = pick(self.examples, random)
        if random.random() < _PASTE_SHARE and (marked := pasted(source, mark, example, random)):
            return marked, point_on(marked.marks[-1], random)
        return example, random.random(2) * example.size
