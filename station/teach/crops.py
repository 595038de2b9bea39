"""Training batches: small crops of regions, varied so that a few defects teach many."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from station.core.arrays import Array
from station.teach.compact import SIZE_MULTIPLE

CROP = 192
UNKNOWN = 255
"""The label of pixels that the loss leaves out."""

_EDGE = 12
_LARGEST_PASTE = 0.15
_DEFECT_SHARE = 0.45
_PASTE_SHARE = 0.4


@dataclass(frozen=True)
class Example:
    """A region as the model will see it. `labels` is 0 for good and the class number from 1."""

    image: Array
    labels: Array
    part: str


@dataclass(frozen=True)
class _Spot:
    """One connected defect in an example."""

    example: Example
    label: int
    points: Array


class Crops:
    """An endless, seeded supply of crops, balanced over classes and then over parts."""

    def __init__(self, examples: Sequence[Example], seed: int) -> None:
        self._examples = examples
        self._random = np.random.default_rng(seed)
        spots: dict[int, dict[str, list[_Spot]]] = defaultdict(lambda: defaultdict(list))
        for example in examples:
            for spot in _spots(example):
                spots[spot.label][example.part].append(spot)
        self._by_class = [list(by_part.values()) for by_part in spots.values()]
        # A class seen on two parts gets less weight than one seen on twenty, or it is learned by heart.
        weights = np.sqrt([len(parts) for parts in self._by_class])
        self._class_weights = weights / weights.sum()

    def batch(self, size: int) -> tuple[Array, Array, Array]:
        """Images, the means of the regions that they were cut from, and labels."""
        images, means, labels = zip(*(self._crop() for _ in range(size)), strict=True)
        return np.stack(images), np.array(means, np.float32), np.stack(labels)

    def _crop(self) -> tuple[Array, float, Array]:
        if self._random.random() < _DEFECT_SHARE:
            spot = self._spot()
            example, focus = spot.example, self._pick(spot.points)
        else:
            example = self._pick(self._examples)
            focus = self._random.uniform(0, 1, 2) * example.image.shape[::-1]
            if self._random.random() < _PASTE_SHARE:
                example, focus = self._paste(self._spot(), example) or (example, focus)
        image, labels = self._cut(example, focus)
        image, mean = self._relight(image, cv2.mean(example.image)[0])
        return image, mean, labels

    def _pick(self, items: Sequence[Any] | Array) -> Any:
        return items[int(self._random.integers(len(items)))]

    def _spot(self) -> _Spot:
        parts = self._by_class[self._random.choice(len(self._by_class), p=self._class_weights)]
        spot: _Spot = self._pick(self._pick(parts))
        return spot

    def _paste(self, spot: _Spot, target: Example) -> tuple[Example, Array] | None:
        """Put a small defect on another part. One that lay at an edge stays at that edge."""
        source = spot.example
        source_size, target_size = np.array(source.image.shape[::-1]), np.array(target.image.shape[::-1])
        start = np.maximum(spot.points.min(0) - 6, 0)
        end = np.minimum(spot.points.max(0) + 7, source_size)
        room = target_size - (end - start)
        if (room < 0).any() or len(spot.points) > _LARGEST_PASTE * target.image.size:
            return None
        place = self._random.integers(0, room + 1)
        place = np.where(start < _EDGE, np.minimum(start, room), place)
        place = np.where(source_size - end < _EDGE, np.maximum(room - (source_size - end), 0), place)
        taken = np.s_[start[1] : end[1], start[0] : end[0]]
        given = np.s_[place[1] : place[1] + end[1] - start[1], place[0] : place[0] + end[0] - start[0]]

        inside = source.labels[taken] == spot.label
        if inside.all():
            return None
        patch, ground = source.image[taken].astype(np.float32), target.image[given].astype(np.float32)
        patch *= (ground[~inside].mean() + 1) / (patch[~inside].mean() + 1)
        blend: Array = cv2.GaussianBlur(cv2.dilate(inside.astype(np.float32), np.ones((3, 3))), (0, 0), 1.2)
        blend *= self._random.uniform(0.65, 1)
        image, labels = target.image.copy(), target.labels.copy()
        image[given] = np.clip(ground + blend * (patch - ground), 0, 255)
        labels[given][inside] = spot.label
        return Example(image, labels, target.part), self._pick(spot.points) - start + place

    def _cut(self, example: Example, focus: Array) -> tuple[Array, Array]:
        """A scaled and mirrored window that holds `focus` and stays on the image where it can."""
        scale = np.exp(self._random.uniform(-0.25, 0.25) + self._random.uniform(-0.15, 0.15, 2))
        span = CROP / scale
        corner = focus - span * self._random.uniform(0.08, 0.92, 2)
        spare = np.array(example.image.shape[::-1]) - span
        # The line pads a region by repeating its last pixels, so the network must know that look.
        overhang = self._random.uniform(0, SIZE_MULTIPLE - 1, 2) * (self._random.random(2) < 0.5)
        corner = np.clip(corner, 0, np.maximum(spare + overhang, 0))
        matrix = np.column_stack([np.diag(scale), -corner * scale])
        size = (CROP, CROP)
        image = cv2.warpAffine(example.image, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        labels = cv2.warpAffine(example.labels, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(UNKNOWN,))
        rows, columns = self._random.choice([1, -1], 2)
        return image[::rows, ::columns], labels[::rows, ::columns]

    def _relight(self, image: Array, mean: float) -> tuple[Array, float]:
        """Change gamma, shading, focus and noise as another day on the line might."""
        uniform = self._random.uniform
        mean = max(mean, 1)
        lit: Array = mean * (image.astype(np.float32) / mean) ** np.float32(np.exp(uniform(-0.3, 0.3)))
        shading = np.exp(self._random.normal(0, 0.07, (3, 3))).astype(np.float32)
        lit *= cv2.resize(shading, (CROP, CROP), interpolation=cv2.INTER_CUBIC)
        if uniform() < 0.2:
            lit = cv2.GaussianBlur(lit, (0, 0), uniform(0.4, 0.9))
        if uniform() < 0.3:
            lit += self._random.standard_normal(lit.shape, np.float32) * uniform(0.5, 3)
        return np.clip(lit, 0, 255), mean * float(np.exp(uniform(-0.1, 0.1)))


def _spots(example: Example) -> list[_Spot]:
    spots = []
    for label in np.unique(example.labels[example.labels != UNKNOWN]):
        if label:
            count, pieces = cv2.connectedComponents((example.labels == label).astype(np.uint8))
            for piece in range(1, count):
                points = np.argwhere(pieces == piece)[:, ::-1].astype(np.int32)
                spots.append(_Spot(example, int(label), points))
    return spots
