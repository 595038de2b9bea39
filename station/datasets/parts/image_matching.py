"""Finds the images that show the same part, from their pixels alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from station.datasets.parts.disjoint_sets import DisjointSets
from station.datasets.parts.patch_similarity import SIDE, SIGNATURE_LENGTH, SMALLEST, TILTS, signatures, similarity
from station.datasets.sample import Sample
from station.domain import Array, InputError
from station.system import prefetch

MAX_IMAGES = 50_000
_BATCH = 64
_SHORTLIST = 64
_MISSES = 3
_EXAMPLES = 16
_SAME_PART = 0.11
_SURELY_SAME_PART = 0.6
_SIZE_GAP = 1.3
_SCALE_EXAMPLES = 9
_REDUCED_EXTENT = (80, 256)
_THUMBNAIL = 128
_SMALLEST_SHARE = 0.02


@dataclass(frozen=True)
class SurfaceMatches:
    """Gives each sample a number, which is equal for the same surface. `patterned`: all images share a pattern."""

    groups: list[int]
    patterned: bool


def match_images(samples: Sequence[Sample], on_image: Callable[[], None]) -> SurfaceMatches:
    if len(samples) > MAX_IMAGES:
        raise InputError(
            f"{len(samples):,} images are too many to compare (the limit is {MAX_IMAGES:,}). "
            "Name their parts in parts.csv or with --part-pattern"
        )
    # In the order of their content, so that the file names do not change the result.
    order = sorted(range(len(samples)), key=lambda n: samples[n].digest)
    ordered = [samples[n] for n in order]
    scales = _choose_scales(ordered)

    def cut(start: int, count: int) -> list[Array | None]:
        cuts = prefetch(lambda sample: _cut_patch(sample.read(), scales[sample.size]), ordered[start : start + count])
        return [patch() for _, patch in cuts]

    threshold = _threshold(cut(0, _EXAMPLES)) if len(samples) >= _EXAMPLES else _SAME_PART
    matcher = _PatchMatcher(len(samples), threshold)
    for start in range(0, len(ordered), _BATCH):
        matcher.add(cut(start, _BATCH), on_image)
    return SurfaceMatches([matcher.groups.of(int(place)) for place in np.argsort(order)], threshold > _SAME_PART)


def _threshold(examples: Sequence[Array | None]) -> float:
    """Returns the similarity from which two images count as one part. A shared pattern, such as print, raises it.

    If all images are as similar as two images of one part are, they may well show one part, so it is not raised.
    """
    pairs = combinations([patch for patch in examples if patch is not None], 2)
    common = float(np.quantile([similarity(*pair) for pair in pairs] or [0], 0.25))
    return common + (1 - common) / 3 if 0 < common < _SURELY_SAME_PART else _SAME_PART


class _PatchMatcher:
    """Groups patches by surface. It compares each one closely only with the few that have similar signatures."""

    def __init__(self, count: int, threshold: float) -> None:
        self.groups = DisjointSets(count)
        self._threshold = threshold
        self._patches: list[Array | None] = []
        self._signatures = np.zeros((count, SIGNATURE_LENGTH), np.float32)

    def add(self, patches: Sequence[Array | None], on_image: Callable[[], None]) -> None:
        first = len(self._patches)
        self._patches += patches
        queries = np.zeros((len(patches), len(TILTS), SIGNATURE_LENGTH), np.float32)
        for query, patch in zip(queries, patches, strict=True):
            query[:] = 0 if patch is None else signatures(patch)
        known = self._signatures[: len(self._patches)]
        known[first:] = queries[:, 0]
        # What all images have in common says nothing about which of them to try.
        likeness = np.tensordot(queries - known.mean(0), known, (2, 1))
        for new, by_tilt in enumerate(likeness, first):
            self._match(new, by_tilt[:, :new])
            on_image()

    def _match(self, new: int, by_tilt: Array) -> None:
        """Goes on after a match: the new image may tie together groups that were shot at different times."""
        patch, missed = self._patches[new], set()
        for old in np.argsort(-by_tilt.max(0))[:_SHORTLIST].tolist():
            other, group = self._patches[old], self.groups.of(old)
            if patch is None or other is None or group in missed or group == self.groups.of(new):
                continue
            if similarity(patch, other, TILTS[by_tilt[:, old].argmax()]) >= self._threshold:
                self.groups.join(new, old)
            else:
                missed.add(group)
                if len(missed) == _MISSES:
                    return


def _choose_scales(samples: Sequence[Sample]) -> dict[tuple[int, int], float]:
    """Returns the scale factor for each image size. Similar sizes share one, as they may be crops of one frame."""
    families: list[list[Sample]] = []
    for sample in sorted(samples, key=lambda sample: math.prod(sample.size)):
        if not families or math.prod(sample.size) > _SIZE_GAP**2 * math.prod(families[-1][-1].size):
            families.append([])
        families[-1].append(sample)
    scales: dict[tuple[int, int], float] = {}
    for family in families:
        examples = family[:: math.ceil(len(family) / _SCALE_EXAMPLES)]
        extent = float(np.median([math.sqrt(math.prod(_part_box(example.read())[2:])) for example in examples]))
        narrow = float(np.median([min(example.size) for example in examples]))
        scale = max(float(np.clip(extent / 2, *_REDUCED_EXTENT)) / extent, 2 * SMALLEST / narrow)
        scales |= {sample.size: min(1.0, scale) for sample in family}
    return scales


def _cut_patch(frame: Array, scale: float) -> Array | None:
    """Returns the middle of the part, scaled down, or None if that leaves too little to compare."""
    if min(frame.shape) * scale < SMALLEST:
        return None
    x, y, width, height = _part_box(frame)
    reduced = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    top, left = (
        max(0, min(round(middle * scale) - SIDE // 2, side - SIDE))
        for middle, side in zip((y + height / 2, x + width / 2), reduced.shape, strict=True)
    )
    return reduced[top : top + SIDE, left : left + SIDE].copy()


def _part_box(frame: Array) -> tuple[int, int, int, int]:
    """Returns the box around what stands out from a plain background, or else the whole frame."""
    step = math.ceil(max(frame.shape) / _THUMBNAIL)
    small = cv2.medianBlur(frame[::step, ::step].copy(), 5)
    border = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    backdrop = np.median(border)
    contrast = np.abs(small - backdrop)
    stands_out = contrast > contrast.max() / 4
    if np.abs(border - backdrop).max() > contrast.max() / 8 or stands_out.mean() < _SMALLEST_SHARE:
        return 0, 0, frame.shape[1], frame.shape[0]
    x, y, width, height = cv2.boundingRect(stands_out.astype(np.uint8))
    return x * step, y * step, width * step, height * step
