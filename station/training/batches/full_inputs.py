"""Images of a network's full input size, varied as in the network's paper."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from station.training.batches.mixing import cutmix, mosaic
from station.training.batches.sampler import BatchSampler, defects_of, pick, point_on, random_window, vary_lighting
from station.training.data.example import TrainingExample
from station.vision.geometry.transforms import shift_and_scale, transform_points

_DEFECT_SHARE = 0.6
_ZOOM = 0.15
_LEAST_IN_VIEW = 0.1
_THREADS = 8


@dataclass(frozen=True)
class Augmentation:
    """How images are varied: the largest turn, whether x and y may swap, and the shares of mosaics and CutMix."""

    degrees: float = 0
    transposing: bool = False
    mosaic: float = 0
    cutmix: float = 0


class FullInputSampler(BatchSampler):
    """Draws zoomed, shifted and mirrored images under varied light, with a further `Augmentation`."""

    def __init__(
        self, examples: Sequence[TrainingExample], count: int, size: tuple[int, int], mixing: Augmentation
    ) -> None:
        super().__init__(examples)
        self._count, self._size, self._augmentation = count, size, mixing
        self._defects = defects_of(examples)

    def batch(self, random: Generator) -> list[TrainingExample]:
        """On one thread, pictures this large would keep a GPU waiting."""
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(self._picture, random.spawn(self._count)))

    def _picture(self, random: Generator) -> TrainingExample:
        piece, chance = partial(self._piece, random), random.random()
        if chance < self._augmentation.mosaic:
            return vary_lighting(mosaic(piece, self._size, random), random)
        if chance < self._augmentation.mosaic + self._augmentation.cutmix:
            return vary_lighting(cutmix(piece, self._size, random), random)
        return vary_lighting(piece(self._size), random)

    def _piece(self, random: Generator, size: tuple[int, int]) -> TrainingExample:
        if random.random() < _DEFECT_SHARE:
            example, mark = self._defects.draw(random)
            focus = point_on(mark, random)
        else:
            example = pick(self.examples, random)
            focus = random.random(2) * example.size
        axes = [1, 0] if self._augmentation.transposing and random.random() < 0.5 else [0, 1]
        matrix = np.eye(3)[[*axes, 2]] @ random_window(example, focus, (size[axes[0]], size[axes[1]]), _ZOOM, random)
        if self._augmentation.degrees and random.random() < 0.5:
            turn = cv2.getRotationMatrix2D((0, 0), random.uniform(-1, 1) * self._augmentation.degrees, 1)
            pivot = transform_points(focus[None], matrix)[0]
            matrix = shift_and_scale(*pivot) @ np.vstack([turn, (0, 0, 1)]) @ shift_and_scale(*-pivot) @ matrix
        return example.warped(matrix, size, _LEAST_IN_VIEW)
