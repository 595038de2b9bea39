"""Finding the images that show one part, from their pixels alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from station.datasets.parts import patch_similarity
from station.datasets.parts.disjoint_sets import DisjointSets
from station.datasets.parts.patches import choose_scales, cut_patch
from station.datasets.sample import Sample
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.system.prefetch import prefetch

MAX_IMAGES = 50_000
_BATCH = 64
_SHORTLIST = 64
_MISSES = 3
_PILOTS = 16
_SAME_PART = 0.11
_SURELY_SAME_PART = 0.6


@dataclass(frozen=True)
class SurfaceMatches:
    """`groups` has a number for each sample, equal for one surface. `patterned`: all images agree in part."""

    groups: list[int]
    patterned: bool


def match_images(samples: Sequence[Sample], on_image: Callable[[], None]) -> SurfaceMatches:
    if len(samples) > MAX_IMAGES:
        raise InputError(
            f"{len(samples):,} images are too many to compare (the limit is {MAX_IMAGES:,}); "
            "name their parts in parts.csv or with --part-pattern"
        )
    # In the order of their content, so that file names have no say.
    order = sorted(range(len(samples)), key=lambda n: samples[n].digest)
    ordered = [samples[n] for n in order]
    scales = choose_scales(ordered)

    def cut(start: int, count: int) -> list[Array | None]:
        cuts = prefetch(lambda sample: cut_patch(sample.read(), scales[sample.size]), ordered[start : start + count])
        return [patch() for _, patch in cuts]

    threshold = _threshold(cut(0, _PILOTS)) if len(samples) >= _PILOTS else _SAME_PART
    gallery = _PatchMatcher(len(samples), threshold)
    for start in range(0, len(ordered), _BATCH):
        gallery.add(cut(start, _BATCH), on_image)
    return SurfaceMatches([gallery.groups.of(int(place)) for place in np.argsort(order)], threshold > _SAME_PART)


def _threshold(pilots: Sequence[Array | None]) -> float:
    """Print, a knurl or a fixture makes any two images agree somewhat. Then one part must agree clearly more.

    Where any two agree as closely as two shots of one part do, they may be just that, and are left to join.
    """
    pairs = combinations([patch for patch in pilots if patch is not None], 2)
    common = float(np.quantile([patch_similarity.agreement(*pair) for pair in pairs] or [0], 0.25))
    return common + (1 - common) / 3 if 0 < common < _SURELY_SAME_PART else _SAME_PART


class _PatchMatcher:
    """Each new patch is compared closely with only a few earlier ones: those whose signatures are most like its own."""

    def __init__(self, count: int, threshold: float) -> None:
        self.groups = DisjointSets(count)
        self._threshold = threshold
        self._patches: list[Array | None] = []
        self._signatures = np.zeros((count, patch_similarity.SIGNATURE_LENGTH), np.float32)

    def add(self, patches: Sequence[Array | None], on_image: Callable[[], None]) -> None:
        first = len(self._patches)
        self._patches += patches
        queries = np.zeros((len(patches), len(patch_similarity.TILTS), patch_similarity.SIGNATURE_LENGTH), np.float32)
        for query, patch in zip(queries, patches, strict=True):
            query[:] = 0 if patch is None else patch_similarity.signatures(patch)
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
            if (
                patch_similarity.agreement(patch, other, patch_similarity.TILTS[by_tilt[:, old].argmax()])
                >= self._threshold
            ):
                self.groups.join(new, old)
            else:
                missed.add(group)
                if len(missed) == _MISSES:
                    return
