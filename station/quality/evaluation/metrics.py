"""Adds up the metrics of an evaluation, one image at a time. It keeps no frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.datasets import MarkedDefect, Sample, words_of
from station.datasets.scores import (
    NEUTRAL_THRESHOLD,
    AveragePrecisionAccumulator,
    MatchCounts,
    PixelIouAccumulator,
    ScoredImage,
)
from station.domain import Array, Defect, InspectionResult
from station.inspection import Reinspection
from station.quality.evaluation.heat_maps import FrameHeatMap
from station.quality.evaluation.sample_inspector import SampleImages, SampleInspector
from station.recipe import LoadedRecipe
from station.vision import GOOD
from station.vision.defects import paint_defect

FAULT = "(fault)"
_MOST_DRAWN = 10
_MOST_CONTOURS = 20


@dataclass(frozen=True)
class OutlinedDefect:
    """A defect that the model found, with the outline that a report draws."""

    kind: str
    score: float
    box: tuple[int, int, int, int]
    contours: Sequence[Array]


@dataclass(frozen=True)
class EvaluatedImage:
    """What an evaluation keeps of one image. `named` is a classifier's answer.

    `found` has the worst defects, or else the strongest faint one. `unanswered` has the marks with nothing found.
    """

    scored: ScoredImage
    fold: str | None
    found: Sequence[OutlinedDefect] = ()
    unanswered: Sequence[MarkedDefect] = ()
    named: str | None = None
    heat_maps: Sequence[FrameHeatMap] = ()
    """Only a mistake has them."""


class MetricsAccumulator:
    """Adds up the overlaps of findings and labels. `task` is None unless all models have the same task."""

    def __init__(self, loaded_recipe: LoadedRecipe, samples: Sequence[Sample]) -> None:
        regions = loaded_recipe.recipe.views[0].regions
        manifests = [loaded_recipe.models[region.model].manifest for region in regions if region.model]
        tasks = {manifest.task for manifest in manifests}
        self.task = tasks.pop() if len(tasks) == 1 else None
        self._metrics = self.task.metrics if self.task else ()
        self._kinds = _as_labelled((name for manifest in manifests for name in manifest.classes), samples)
        self.classes = frozenset(self._kinds.values())
        marks = [mark for sample in samples for mark in sample.marks]
        outlined = "pixel_iou" in self._metrics and any(mark.mask is not None for mark in marks)
        self.pixels = PixelIouAccumulator() if outlined else None
        self.defects = AveragePrecisionAccumulator() if "average_precision" in self._metrics and marks else None

    def add(self, each: Reinspection[SampleImages], inspector: SampleInspector, fold: str | None) -> EvaluatedImage:
        sample, result = each.part.sample, each.result
        wanted = (not sample.good and self._kinds) or self.defects or "accuracy" in self._metrics
        faint = inspector.faint.inspect(each.images) if wanted else result
        # If a defective image has no marks, nobody knows which findings are right.
        if sample.good or sample.marks:
            self._add_overlaps(
                sample, inspector.clear.inspect(each.images).defects if self.pixels else (), faint.defects
            )
        drawn = result.defects[:_MOST_DRAWN] or faint.defects[:1]
        marks = self._marks(drawn, sample)
        responses = [defect.box for defect in (*result.defects, *faint.defects)]
        scored = scored_of(sample, result)
        return EvaluatedImage(
            scored,
            fold,
            [OutlinedDefect(m.kind, d.score, m.box, outline(m)) for d, m in zip(drawn, marks, strict=True)],
            [mark for mark in sample.marks if not any(boxes_overlap(mark.box, box) for box in responses)],
            self._named(faint) if "accuracy" in self._metrics else None,
            inspector.heat_maps(each) if not scored.fault and scored.accepted != scored.good else (),
        )

    def agreement(self) -> dict[str, MatchCounts]:
        """In defects where the model gives them one by one, and otherwise in pixels."""
        if self.defects:
            return self.defects.agreement(NEUTRAL_THRESHOLD)
        return self.pixels.agreement() if self.pixels else {}

    def _add_overlaps(self, sample: Sample, clear: Sequence[Defect], faint: Sequence[Defect]) -> None:
        if self.pixels:
            self.pixels.add(sample.size, sample.marks, self._marks(clear, sample))
        if self.defects and self.pixels:
            self.defects.add(sample.marks, list(zip((d.score for d in faint), self._marks(faint, sample), strict=True)))
        elif self.defects:
            boxes = [MarkedDefect(mark.kind, mark.box) for mark in sample.marks]
            self.defects.add(
                boxes,
                [
                    (defect.score, MarkedDefect(self._kinds.get(defect.kind, defect.kind), defect.box))
                    for defect in faint
                ],
            )

    def _named(self, faint: InspectionResult) -> str:
        if faint.score is None:
            return FAULT
        if not faint.defects or (GOOD in self.classes and faint.score < NEUTRAL_THRESHOLD):
            return GOOD
        return self._kinds[faint.defects[0].kind]

    def _marks(self, defects: Sequence[Defect], sample: Sample) -> list[MarkedDefect]:
        layer, marks = np.zeros(sample.size[::-1], np.uint8), []
        for defect in defects:
            mark = MarkedDefect(self._kinds.get(defect.kind, defect.kind), defect.box)
            paint_defect(defect, layer, 1)
            marks.append(replace(mark, mask=layer[mark.window] > 0))
            layer[mark.window] = 0
        return marks


def _as_labelled(names: Iterable[str], samples: Sequence[Sample]) -> dict[str, str]:
    """A model's classes in the labels' spelling, where they differ only in case or spaces."""

    def gist(name: str) -> str:
        return "".join(words_of(name))

    labelled = {kind for sample in samples for kind in sample.kinds}
    spelled = {gist(kind): kind for kind in sorted(labelled)}
    return {name: name if name in labelled else spelled.get(gist(name), name) for name in names}


def scored_of(sample: Sample, result: InspectionResult) -> ScoredImage:
    """The defects' masks are left out, because each can be as large as the frame.

    An empty nest is no false reject, and it must not hide a missed defect. It counts only if the label names it.
    If several parts in a frame have marks, the one with the best verdict counts, because each of them must be stopped.
    """
    marked = [result.result_at("", mark.box) for mark in sample.marks if result.positions]
    result = result if "empty" in words_of(sample.label) else result.without_empty_nests
    result = min([result, *marked], key=lambda each: (each.severity, each.score or 0))
    defects = tuple(replace(defect, footprint=None) for defect in result.defects)
    return ScoredImage(sample, replace(result.without_defects, defects=defects))


def outline(mark: MarkedDefect) -> Sequence[Array]:
    x, y, width, height = mark.box
    if mark.mask is None:
        return [np.array([(x, y), (x + width - 1, y), (x + width - 1, y + height - 1), (x, y + height - 1)])]
    contours = cv2.findContours(mark.mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y))
    return [contour[:, 0] for contour in sorted(contours[0], key=len, reverse=True)[:_MOST_CONTOURS]]


def boxes_overlap(one: tuple[int, int, int, int], other: tuple[int, int, int, int]) -> bool:
    return all(max(one[n], other[n]) < min(one[n] + one[n + 2], other[n] + other[n + 2]) for n in (0, 1))
