"""Mosaic (Bochkovskiy et al., 2020) and CutMix (Yun et al., 2019): one picture from pieces of several.

The marks follow their pixels, so nothing is labelled that a piece has covered.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from station.datasets.sample import MarkedDefect
from station.training.data.example import TrainingExample, mark_from_mask

Piece = Callable[[tuple[int, int]], TrainingExample]
"""Gives a new example of this width and height."""


def mosaic(piece: Piece, size: tuple[int, int], random: Generator) -> TrainingExample:
    """Four pieces that meet at a point."""
    (width, height), (x, y) = size, _share_of(size, 0.25, 0.75, random)
    first = piece((x, y))
    whole = replace(first, image=np.pad(first.image, ((0, height - y), (0, width - x))))
    for left, top, across, down in ((x, 0, width - x, y), (0, y, x, height - y), (x, y, width - x, height - y)):
        whole = laid_over(whole, piece((across, down)), left, top)
    return whole


def cutmix(piece: Piece, size: tuple[int, int], random: Generator) -> TrainingExample:
    """A small piece somewhere on a whole one."""
    part = _share_of(size, 0.25, 0.6, random)
    left, top = random.integers(0, np.subtract(size, part) + 1).tolist()
    return laid_over(piece(size), piece(part), left, top)


def laid_over(ground: TrainingExample, piece: TrainingExample, left: int, top: int) -> TrainingExample:
    """The piece is brought to the ground's exposure."""
    covered = MarkedDefect("", (left, top, piece.image.shape[1], piece.image.shape[0]))
    image = ground.image.copy()
    image[covered.window] = np.clip(piece.image * np.float32(ground.mean / piece.mean), 0, 255)

    def joined(below: Iterable[MarkedDefect], above: Iterable[MarkedDefect]) -> tuple[MarkedDefect, ...]:
        shifted = (replace(mark, box=(mark.box[0] + left, mark.box[1] + top, *mark.box[2:])) for mark in above)
        return (*(rest for mark in below if (rest := _uncovered(mark, covered))), *shifted)

    marks, ignored = joined(ground.marks, piece.marks), joined(ground.ignored, piece.ignored)
    return replace(ground, image=image, marks=marks, ignored=ignored)


def _uncovered(mark: MarkedDefect, covered: MarkedDefect) -> MarkedDefect | None:
    (x, y, width, height), (left, top, across, down) = mark.box, covered.box
    mask = np.ones((height, width), bool) if mark.mask is None else mark.mask.copy()
    mask[max(0, top - y) : max(0, top + down - y), max(0, left - x) : max(0, left + across - x)] = False
    return mark_from_mask(mark.kind, mask, x, y)


def _share_of(size: tuple[int, int], least: float, most: float, random: Generator) -> tuple[int, int]:
    width, height = np.ceil(size * random.uniform(least, most, 2)).astype(int).tolist()
    return width, height
