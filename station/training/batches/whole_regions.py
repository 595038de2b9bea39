"""Whole regions, for labels that do not say where the defect lies."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from station.training.batches.sampler import BalancedChoice, BatchSampler, random_mirror, vary_lighting
from station.training.data.example import TrainingExample
from station.vision.geometry.transforms import shift_and_scale

_LEAST_COUNT = 4


class WholeRegionSampler(BatchSampler):
    """Draws whole regions, squeezed, shifted and mirrored. It never crops, since that might cut off the defect.

    A batch has `count` regions of `pixels` each. It has fewer of larger ones, and up to twice as many of smaller ones.
    """

    def __init__(self, examples: Sequence[TrainingExample], count: int, pixels: int) -> None:
        super().__init__(examples)
        self._count, self._pixels = count, count * pixels
        self._by_class = BalancedChoice([(example.label, example.part, example) for example in examples])

    def batch(self, random: Generator) -> list[TrainingExample]:
        usual = np.median([self._by_class.draw(random).size for _ in range(3)], axis=0)
        width, height = np.rint(usual * random.uniform(0.9, 1.1)).astype(int).tolist()
        count = int(np.clip(self._pixels // usual.prod(), min(_LEAST_COUNT, self._count), 2 * self._count))
        return [self._varied(self._by_class.draw(random), (width, height), random) for _ in range(count)]

    def _varied(self, example: TrainingExample, size: tuple[int, int], random: Generator) -> TrainingExample:
        square = size[0] == size[1] and example.size[0] == example.size[1]
        axes = [1, 0] if square and random.random() < 0.5 else [0, 1]
        filled = np.array(size) * np.minimum(1, random.uniform(0.88, 1.04, 2))
        placed = shift_and_scale(*random.random(2) * (size - filled), *filled / example.size)
        return vary_lighting(example.warped(random_mirror(size, random) @ np.eye(3)[[*axes, 2]] @ placed, size), random)
