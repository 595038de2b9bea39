"""Batches for a classifier: whole regions, or montages of the regions that are too large to train on whole."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from station.datasets import MarkedDefect
from station.domain import Array
from station.training.batches.sampler import BalancedChoice, BatchSampler, point_on, random_mirror, vary_lighting
from station.training.data.example import TrainingExample, without_stray_pixels
from station.vision import ModelInput
from station.vision.geometry import shift_and_scale

_MIN_COUNT = 4
SUSPECTS = 6
"""How many windows of a montage show marked places. The others are drawn by chance."""

_ACROSS = 3
_LARGEST_WHOLE = 640 * 640
_MEAN_STEP = 8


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
        count = int(np.clip(self._pixels // usual.prod(), min(_MIN_COUNT, self._count), 2 * self._count))
        return [self._varied(self._by_class.draw(random), (width, height), random) for _ in range(count)]

    def _varied(self, example: TrainingExample, size: tuple[int, int], random: Generator) -> TrainingExample:
        square = size[0] == size[1] and example.size[0] == example.size[1]
        axes = [1, 0] if square and random.random() < 0.5 else [0, 1]
        filled = np.array(size) * np.minimum(1, random.uniform(0.88, 1.04, 2))
        placed = shift_and_scale(*random.random(2) * (size - filled), *filled / example.size)
        return vary_lighting(example.warped(random_mirror(size, random) @ np.eye(3)[[*axes, 2]] @ placed, size), random)


def needs_montages(examples: Sequence[TrainingExample], scale: float = 1) -> bool:
    return max(example.area for example in examples) * scale**2 > _LARGEST_WHOLE


def classifier_input(examples: Sequence[TrainingExample], scale: float, tile: int, multiple: int) -> ModelInput:
    """A model that learned from montages sees tiles of a fixed size, because a defect weighs less in a larger one."""
    if not needs_montages(examples, scale):
        return ModelInput(size_multiple=multiple, scale=scale)
    width, height = (multiple * math.ceil(side / multiple) for side in _tile_size(examples, tile, scale))
    return ModelInput(size_multiple=multiple, scale=scale, width=width, height=height, fit="tiles")


def classifier_sampler(examples: Sequence[TrainingExample], count: int, side: int, tile: int) -> BatchSampler:
    if needs_montages(examples):
        return MontageSampler(examples, count, side, tile)
    return WholeRegionSampler(examples, count, side**2)


def _tile_size(examples: Sequence[TrainingExample], tile: int, scale: float = 1) -> Array:
    return np.asarray(np.minimum(np.max([example.size for example in examples], axis=0) * scale, tile))


class MontageSampler(BatchSampler):
    """Draws images of `side` pixels, each made of nine windows of one region at full resolution.

    The windows show the example's marks first, so one of them holds the defect that its label names.
    `tile` is the side of the tiles that the line will cut.
    """

    def __init__(self, examples: Sequence[TrainingExample], count: int, side: int, tile: int) -> None:
        super().__init__(examples)
        self._count, self._window, self._tile = count, math.ceil(side / _ACROSS), _tile_size(examples, tile)
        self._by_class = BalancedChoice([(example.label, example.part, example) for example in examples])

    def batch(self, random: Generator) -> list[TrainingExample]:
        return [self._montage(self._by_class.draw(random), random) for _ in range(self._count)]

    def _montage(self, example: TrainingExample, random: Generator) -> TrainingExample:
        marks: Sequence[MarkedDefect] = without_stray_pixels(example.marks)
        places = [point_on(marks[n], random) for n in random.permutation(len(marks))[:SUSPECTS]]
        places += [random.random(2) * example.size for _ in range(_ACROSS**2 - len(places))]
        bare = replace(example, marks=(), ignored=())
        windows = [self._window_at(bare, places[n], random) for n in random.permutation(len(places))]
        image = np.vstack([np.hstack(windows[n : n + _ACROSS]) for n in range(0, len(windows), _ACROSS)])
        return replace(bare, image=image, dilution=max(1, float(self._tile.prod()) / (_ACROSS * self._window) ** 2))

    def _window_at(self, example: TrainingExample, place: Array, random: Generator) -> Array:
        """On the line, the network divides each tile by its own mean, so the window is scaled to match."""
        left, top = np.clip(place - random.random(2) * self._tile, 0, (example.size - self._tile).clip(0)).astype(int)
        width, height = self._tile.astype(int)
        mean = max(1, float(example.image[top : top + height : _MEAN_STEP, left : left + width : _MEAN_STEP].mean()))
        size = (self._window, self._window)
        # The place stays near the middle, so that the window's edge does not cut the defect off.
        corner = np.clip(place - size * random.uniform(0.3, 0.7, 2), 0, (example.size - size).clip(0)).round()
        shown = vary_lighting(
            replace(example.warped(random_mirror(size, random) @ shift_and_scale(*-corner), size), mean=mean), random
        )
        return np.asarray(shown.image * (example.mean / shown.mean), np.float32)
