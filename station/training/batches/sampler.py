"""What the trainer asks of a source of batches, and the variations that all of them use."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from station.datasets import MarkedDefect
from station.domain import Array, image_size
from station.training.data.example import TrainingExample, on_all_channels, without_stray_pixels
from station.vision.geometry import shift_and_scale

SIZE_MULTIPLE = 8
"""The line pads each region to this, so batches come in several sizes and show such padding."""
_WHITE_BALANCE_DRIFT = 0.025

T = TypeVar("T")
FalseAlarm = tuple[float, int, int]
"""A score, and its x and y."""


class BatchSampler(ABC):
    """A source of training batches. It uses only the random generator that it is given, so a step can be repeated."""

    def __init__(self, examples: Sequence[TrainingExample]) -> None:
        self.examples = examples
        self.sorted_defects: BalancedChoice[TrainingExample] | None = None
        """Defective examples that no batch shows, because no label says where their defects are."""
        self.sorted_share = 0.0
        """Their share of all defective examples."""
        self.false_alarms: dict[int, FalseAlarm] = {}
        """The highest false score and its place in each example that the trainer has searched."""

    @abstractmethod
    def batch(self, random: Generator) -> list[TrainingExample]:
        """Examples of one size."""


class BalancedChoice(Generic[T]):
    """Draws items so that rare classes come up too: first a class, then a part that shows it, then an item."""

    def __init__(self, items: Sequence[tuple[str, str, T]]) -> None:
        grouped: dict[str, dict[str, list[T]]] = defaultdict(lambda: defaultdict(list))
        for kind, part, item in items:
            grouped[kind][part].append(item)
        self._classes = [list(by_part.values()) for by_part in grouped.values()]
        # A class seen on two parts gets less weight than one seen on twenty, or it is learned by heart.
        weights = np.sqrt([len(parts) for parts in self._classes])
        self._weights = weights / weights.sum()

    def draw(self, random: Generator) -> T:
        return pick(pick(self._classes[random.choice(len(self._classes), p=self._weights)], random), random)


def defects_of(examples: Sequence[TrainingExample]) -> BalancedChoice[tuple[TrainingExample, MarkedDefect]]:
    return BalancedChoice([(mark.kind, e.part, (e, mark)) for e in examples for mark in without_stray_pixels(e.marks)])


def pick(items: Sequence[T], random: Generator) -> T:
    return items[int(random.integers(len(items)))]


def random_mirror(size: Sequence[int], random: Generator) -> Array:
    """The matrix that flips an image of this size along neither axis, one or both."""
    x, y = random.integers(0, 2, 2)
    return shift_and_scale(x * size[0], y * size[1], 1 - 2 * x, 1 - 2 * y)


def random_window(
    example: TrainingExample, focus: Array, size: tuple[int, int], zoom: float, random: Generator
) -> Array:
    """The matrix to a scaled and mirrored window that holds `focus` and stays on the image where it can."""
    scale = np.exp(zoom * (random.uniform(-1, 1) + random.uniform(-0.6, 0.6, 2)))
    span = size / scale
    corner = focus - span * random.uniform(0.08, 0.92, 2)
    overhang = random.uniform(0, SIZE_MULTIPLE - 1, 2) * (random.random(2) < 0.5)
    corner = np.clip(corner, 0, np.maximum(example.size - span + overhang, 0))
    matrix: Array = random_mirror(size, random) @ shift_and_scale(*(-corner * scale), *scale)
    return matrix


def vary_lighting(example: TrainingExample, random: Generator) -> TrainingExample:
    """Change gamma, shading, white balance, focus and noise as another day on the line might."""
    mean, gamma = max(example.mean, 1), np.exp(random.uniform(-0.3, 0.3))
    if example.image.dtype == np.uint8:
        lit: Array = cv2.LUT(example.image, (mean * (np.arange(256) / mean) ** gamma).astype(np.float32))
    else:
        lit = mean * cv2.pow(example.image.clip(0) / mean, float(gamma))
    shading = np.exp(random.normal(0, 0.07, (3, 3))).astype(np.float32)
    lit *= on_all_channels(cv2.resize(shading, image_size(lit), interpolation=cv2.INTER_CUBIC), lit)
    if lit.ndim == 3:
        lit *= np.exp(random.normal(0, _WHITE_BALANCE_DRIFT, 3)).astype(np.float32)
    if random.random() < 0.2:
        lit = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.4, 0.9))
    if random.random() < 0.3:
        lit += random.standard_normal(lit.shape, np.float32) * random.uniform(0.5, 3)
    return replace(example, image=np.clip(lit, 0, 255), mean=mean * float(np.exp(random.uniform(-0.1, 0.1))))


def point_on(mark: MarkedDefect, random: Generator) -> Array:
    (x, y, width, height), mask = mark.box, mark.mask
    if mask is None:
        return np.array([x + width / 2, y + height / 2])
    row = random.choice(np.flatnonzero(mask.any(1)))
    return np.array([x + random.choice(np.flatnonzero(mask[row])), y + row])
