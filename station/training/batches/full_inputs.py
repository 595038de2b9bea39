"""Images of a network's full input size, varied as in the network's paper.

Mosaic (Bochkovskiy et al., 2020) and CutMix (Yun et al., 2019) make one image from pieces of several.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from station.datasets import MarkedDefect
from station.training.batches.sampler import BatchSampler, defects_of, pick, point_on, random_window, vary_lighting
from station.training.data.example import TrainingExample, mark_from_mask
from station.vision.geometry import shift_and_scale, transform_points

_DEFECT_SHARE = 0.6
_ZOOM = 0.15
_MIN_VISIBLE = 0.1
_THREADS = 8
PieceSource = Callable[[tuple[int, int]], TrainingExample]
"""Gives a new example of this width and height."""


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
        self, examples: Sequence[TrainingExample], count: int, size: tuple[int, int], augmentation: Augmentation
    ) -> None:
        super().__init__(examples)
        self._count, self._size, self._augmentation = count, size, augmentation
        self._defects = defects_of(examples)

    def batch(self, random: Generator) -> list[TrainingExample]:
        """On one thread, images this large would keep a GPU waiting."""
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(self._image, random.spawn(self._count)))

    def _image(self, random: Generator) -> TrainingExample:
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
        return example.warped(matrix, size, _MIN_VISIBLE)


def mosaic(piece: PieceSource, size: tuple[int, int], random: Generator) -> TrainingExample:
    """Four pieces that meet at a point."""
    (width, height), (x, y) = size, _share_of(size, 0.25, 0.75, random)
    first = piece((x, y))
    whole = replace(first, image=cv2.copyMakeBorder(first.image, 0, height - y, 0, width - x, cv2.BORDER_CONSTANT))
    for left, top, across, down in ((x, 0, width - x, y), (0, y, x, height - y), (x, y, width - x, height - y)):
        whole = _overlay(whole, piece((across, down)), left, top)
    return whole


def cutmix(piece: PieceSource, size: tuple[int, int], random: Generator) -> TrainingExample:
    """A small piece somewhere on a whole one."""
    small = _share_of(size, 0.25, 0.6, random)
    left, top = random.integers(0, np.subtract(size, small) + 1).tolist()
    return _overlay(piece(size), piece(small), left, top)


def _overlay(background: TrainingExample, piece: TrainingExample, left: int, top: int) -> TrainingExample:
    """Lay a piece on the background, at its exposure. Whatever the piece covers loses its label."""
    covered = MarkedDefect("", (left, top, piece.image.shape[1], piece.image.shape[0]))
    image = background.image.copy()
    image[covered.window] = np.clip(piece.image * np.float32(background.mean / piece.mean), 0, 255)

    def joined(below: Iterable[MarkedDefect], above: Iterable[MarkedDefect]) -> tuple[MarkedDefect, ...]:
        shifted = (replace(mark, box=(mark.box[0] + left, mark.box[1] + top, *mark.box[2:])) for mark in above)
        return (*(rest for mark in below if (rest := _uncovered(mark, covered))), *shifted)

    marks, ignored = joined(background.marks, piece.marks), joined(background.ignored, piece.ignored)
    return replace(background, image=image, marks=marks, ignored=ignored)


def _uncovered(mark: MarkedDefect, covered: MarkedDefect) -> MarkedDefect | None:
    (x, y, width, height), (left, top, across, down) = mark.box, covered.box
    mask = np.ones((height, width), bool) if mark.mask is None else mark.mask.copy()
    mask[max(0, top - y) : max(0, top + down - y), max(0, left - x) : max(0, left + across - x)] = False
    return mark_from_mask(mark.kind, mask, x, y)


def _share_of(size: tuple[int, int], least: float, most: float, random: Generator) -> tuple[int, int]:
    width, height = np.ceil(size * random.uniform(least, most, 2)).astype(int).tolist()
    return width, height
