"""How well findings cover what was labelled: IoU over pixels, and average precision over defects."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.datasets.sample import MarkedDefect
from station.domain.arrays import Array

MATCHING_IOU = 0.5
BACKGROUND = "(background)"


@dataclass(frozen=True)
class MatchCounts:
    """How many pixels or defects were labelled, how many were found, and how many were both."""

    labelled: int
    found: int
    both: int

    @property
    def precision(self) -> float | None:
        return self.both / self.found if self.found else None

    @property
    def recall(self) -> float | None:
        return self.both / self.labelled if self.labelled else None


class PixelIouAccumulator:
    """Pixels pooled over images, so that a large defect weighs more than a small one."""

    def __init__(self) -> None:
        self._labelled, self._found, self._both = Counter[str](), Counter[str](), Counter[str]()

    def add(self, size: tuple[int, int], labelled: Sequence[MarkedDefect], found: Sequence[MarkedDefect]) -> None:
        kinds = [BACKGROUND, *{mark.kind for mark in (*labelled, *found)}]
        truth, answer = (_painted(size, marks, kinds) for marks in (labelled, found))
        for number, kind in enumerate(kinds):
            ours, theirs = truth == number, answer == number
            self._both[kind] += int(np.count_nonzero(ours & theirs))
            self._labelled[kind] += int(np.count_nonzero(ours))
            self._found[kind] += int(np.count_nonzero(theirs))

    def by_class(self) -> dict[str, float]:
        """A class that was found but never labelled counts, as zero."""
        either = self._labelled + self._found - self._both
        return {kind: self._both[kind] / pixels for kind, pixels in sorted(either.items())}

    def agreement(self) -> dict[str, MatchCounts]:
        return {kind: MatchCounts(self._labelled[kind], self._found[kind], self._both[kind]) for kind in self._both}


class AveragePrecisionAccumulator:
    """Average precision at an IoU of 0.5, as COCO defines it."""

    def __init__(self) -> None:
        self._labelled = Counter[str]()
        self._scores: dict[str, list[float]] = defaultdict(list)
        self._hits: dict[str, list[bool]] = defaultdict(list)

    def add(self, labelled: Sequence[MarkedDefect], found: Sequence[tuple[float, MarkedDefect]]) -> None:
        self._labelled.update(mark.kind for mark in labelled)
        free = list(labelled)
        for score, finding in sorted(found, key=lambda pair: -pair[0]):
            overlaps = {mark: defect_iou(mark, finding) for mark in reversed(free) if mark.kind == finding.kind}
            best = max(overlaps, key=overlaps.__getitem__, default=None)
            hit = best is not None and overlaps[best] >= MATCHING_IOU
            if best is not None and hit:
                free.remove(best)
            self._scores[finding.kind].append(score)
            self._hits[finding.kind].append(hit)

    def by_class(self) -> dict[str, float]:
        return {kind: self._average_precision(kind) for kind in sorted(self._labelled)}

    def agreement(self, least_score: float) -> dict[str, MatchCounts]:
        sure = {kind: np.array(self._scores[kind]) >= least_score for kind in self._labelled.keys() | self._scores}
        return {
            kind: MatchCounts(self._labelled[kind], int(kept.sum()), int(np.array(self._hits[kind], bool)[kept].sum()))
            for kind, kept in sure.items()
        }

    def _average_precision(self, kind: str) -> float:
        order = np.argsort(-np.array(self._scores[kind]), kind="stable")
        hits = np.cumsum(np.array(self._hits[kind], bool)[order])
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
        return float(best_from_here[np.searchsorted(hits / self._labelled[kind], np.linspace(0, 1, 101))].mean())


def defect_iou(one: MarkedDefect, other: MarkedDefect) -> float:
    left, top = (max(one.box[n], other.box[n]) for n in (0, 1))
    right, bottom = (min(mark.box[n] + mark.box[n + 2] for mark in (one, other)) for n in (0, 1))
    if right <= left or bottom <= top:
        return 0.0
    shared = np.ones((bottom - top, right - left), bool)
    for mark in (one, other):
        if mark.mask is not None:
            x, y = mark.box[:2]
            shared &= mark.mask[top - y : bottom - y, left - x : right - x]
    both = int(np.count_nonzero(shared))
    return both and both / (one.area + other.area - both)


def _painted(size: tuple[int, int], marks: Sequence[MarkedDefect], kinds: Sequence[str]) -> Array:
    """The smallest last, so that a defect inside another shows."""
    layer = np.zeros(size[::-1], np.uint16)
    for mark in sorted(marks, key=lambda mark: mark.area, reverse=True):
        mark.paint(layer, kinds.index(mark.kind))
    return layer
