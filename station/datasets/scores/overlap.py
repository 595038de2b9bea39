"""Measures how well findings cover the labelled defects: IoU over pixels, and average precision over defects."""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as rle

from station.datasets.sample import MarkedDefect
from station.domain import Array

MATCHING_IOU = 0.5
BACKGROUND = "(background)"


@dataclass(frozen=True)
class MatchCounts:
    """Counts the pixels or defects that were labelled, that were found, and that were both."""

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
    """Adds up pixels over all images, so that a large defect weighs more than a small one."""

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
    """Collects labelled defects and scored findings, and has pycocotools match them at an IoU of 0.5."""

    def __init__(self) -> None:
        self._labelled: list[dict[str, Any]] = []
        self._found: list[dict[str, Any]] = []
        self._images = 0

    def add(self, labelled: Sequence[MarkedDefect], found: Sequence[tuple[float, MarkedDefect]]) -> None:
        scored = [*((None, mark) for mark in labelled), *found]
        for (score, mark), mask in zip(scored, _run_lengths([mark for _, mark in scored]), strict=True):
            entries = self._labelled if score is None else self._found
            names = {"id": len(entries) + 1, "image_id": self._images, "category_id": mark.kind}
            entries.append({**names, "segmentation": mask, "score": score, "area": 1, "iscrowd": 0})
        self._images += 1

    def by_class(self) -> dict[str, float]:
        evaluation = self._evaluate()
        precision = evaluation.eval["precision"][0, :, :, 0, 0].mean(0).round(12).tolist()
        # pycocotools gives -1 for a class that was never labelled.
        return {str(kind): value for kind, value in zip(evaluation.params.catIds, precision, strict=True) if value >= 0}

    def agreement(self, least_score: float) -> dict[str, MatchCounts]:
        labelled, found, both = Counter[str](), Counter[str](), Counter[str]()
        for image in filter(None, self._evaluate().evalImgs):
            kind, kept = str(image["category_id"]), np.array(image["dtScores"]) >= least_score
            labelled[kind] += len(image["gtIds"])
            found[kind] += int(kept.sum())
            both[kind] += int(np.count_nonzero(image["dtMatches"][0, kept]))
        return {kind: MatchCounts(labelled[kind], found[kind], both[kind]) for kind in labelled}

    def _evaluate(self) -> Any:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval

        images = [{"id": number, "width": 0, "height": 0} for number in range(self._images)]
        classes = [{"id": kind} for kind in {entry["category_id"] for entry in (*self._labelled, *self._found)}]
        sets = COCO(), COCO()
        # pycocotools prints its progress, which would end up in a command's JSON.
        with redirect_stdout(io.StringIO()):
            for coco, entries in zip(sets, (self._labelled, self._found), strict=True):
                coco.dataset = {"images": images, "categories": classes, "annotations": entries}
                coco.createIndex()
            evaluation = COCOeval(*sets, "segm")
            params = evaluation.params
            params.iouThrs, params.maxDets, params.areaRng = [MATCHING_IOU], [len(self._found) + 1], [[0, 1]]
            evaluation.evaluate()
            evaluation.accumulate()
        return evaluation


def _run_lengths(marks: Sequence[MarkedDefect]) -> list[dict[str, Any]]:
    """Encodes the marks as pycocotools' masks of one size. Painting a whole frame for each would be too slow."""
    boxes = np.array([mark.box for mark in marks], int).reshape(-1, 4)
    boxes[:, :2] -= boxes[:, :2].min(0, initial=0)
    # With a spare row, no run goes on from one column into the next.
    width, height = ((boxes[:, :2] + boxes[:, 2:]).max(0, initial=0) + 1).tolist()
    encoded = []
    for mark, (x, y, columns, rows) in zip(marks, boxes.tolist(), strict=True):
        pixels = np.ones((rows, columns), bool) if mark.mask is None else mark.mask
        column, row = np.divmod(np.flatnonzero(np.diff(pixels.T, prepend=False, append=False)), rows + 1)
        counts = np.diff((x + column) * height + y + row, prepend=0, append=width * height).tolist()
        encoded.append(rle.frPyObjects({"size": [height, width], "counts": counts}, height, width))
    return encoded


def _painted(size: tuple[int, int], marks: Sequence[MarkedDefect], kinds: Sequence[str]) -> Array:
    """Paints the smallest defect last, so that a defect inside another one shows."""
    layer = np.zeros(size[::-1], np.uint16)
    for mark in sorted(marks, key=lambda mark: mark.area, reverse=True):
        mark.paint(layer, kinds.index(mark.kind))
    return layer
