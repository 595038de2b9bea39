"""Segmentation models: from a map of scores to separate findings."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.manifest import Manifest
from station.core.reasons import Reason
from station.core.recipe import Region
from station.core.stopwatch import Stopwatch
from station.vision.cutout import Cutout
from station.vision.findings import MAX_FINDINGS, Finding, Findings
from station.vision.runtime import Network
from station.vision.tiling import run_tiled

_LEAST_INSPECTED = 0.05
_OWN_DEFECT_PX = 256
"""A patch of another class within a defect is reported too once it has this many pixels."""


@dataclass(frozen=True)
class ScoreMap:
    """A defect score for each square of `cell` pixels, and class logits for each square of `class_cell`."""

    scores: Array
    cell: int
    logits: Array
    class_cell: int


class Segmenter:
    """A network with the outputs `defect` (one channel, 0 to 1) and `classes` (one channel a class)."""

    def __init__(self, network: Network, manifest: Manifest) -> None:
        self._network = network
        self._manifest = manifest

    def find(self, cutout: Cutout, region: Region, stopwatch: Stopwatch) -> Findings:
        score_map = self._score_map(cutout, region)
        stopwatch.lap("network")
        if cutout.ignored:
            ignored = cutout.ignore_mask(score_map.scores.shape[::-1])
            if np.count_nonzero(ignored) > (1 - _LEAST_INSPECTED) * ignored.size:
                raise Fault(Reason.FRAME_MISMATCH, f"the ignore steps leave under {_LEAST_INSPECTED:.0%} of the region")
            score_map.scores[ignored > 0] = 0
        findings = pick_findings(score_map, self._manifest.classes, region)
        stopwatch.lap("decode")
        return findings

    def _score_map(self, cutout: Cutout, region: Region) -> ScoreMap:
        multiple = self._manifest.input.size_multiple
        maps = run_tiled(self._network.run, cutout.image, region.tiles, multiple)
        channels = {name: len(output) if output.ndim == 3 else None for name, output in maps.items()}
        expected = {"defect": 1, "classes": len(self._manifest.classes)}
        if channels != expected:
            raise Fault(Reason.MODEL_FAILED, f"the manifest calls for the channels {expected}, not {channels}")
        width, height = cutout.size
        cell, class_cell = ((width + -width % multiple) // maps[name].shape[2] for name in expected)
        scores = maps["defect"][0, : -(-height // cell), : -(-width // cell)]
        if scores.min() < -1e-3 or scores.max() > 1 + 1e-3:
            raise Fault(Reason.MODEL_FAILED, "the model's defect scores are not between 0 and 1")
        return ScoreMap(scores, cell, maps["classes"], class_cell)


def pick_findings(score_map: ScoreMap, classes: tuple[str, ...], region: Region) -> Findings:
    """Each connected patch whose peak can matter, outlined at half that peak or at the threshold, if lower."""
    scores, lowest = score_map.scores, region.lowest_score
    highest = float(scores.max())
    if highest < lowest:
        return Findings(max(highest, 0.0))
    raised = (scores >= lowest / 2).view(np.uint8)
    left, top, width, height = cv2.boundingRect(raised)
    window = np.s_[top : top + height, left : left + width]
    count, patches, stats, _ = cv2.connectedComponentsWithStats(raised[window])
    inside = patches > 0
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, patches[inside].astype(np.intp), scores[window][inside])
    worst = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks.astype(np.float64) >= lowest)]

    findings: list[Finding] = []
    for patch in worst[:MAX_FINDINGS]:
        x, y, across, down = stats[patch, :4].tolist()
        box = np.s_[y : y + down, x : x + across]
        own = np.where(patches[box] == patch, scores[window][box], 0)
        findings += _name(own, (left + x, top + y), score_map, classes, region)
    return Findings(highest, tuple(findings), overflowed=len(worst) > MAX_FINDINGS)


def _name(
    scores: Array, corner: tuple[int, int], score_map: ScoreMap, classes: tuple[str, ...], region: Region
) -> Iterator[Finding]:
    """The patch at its full size under its main class, so that a split vote cannot shrink it under a limit.

    A crack that runs into a reworkable patch must not hide in it, so large parts of other classes follow.
    """
    cell, ratio = score_map.cell, score_map.class_cell / score_map.cell
    outline = scores >= min(scores.max() / 2, region.threshold)
    columns, rows = (
        ((start + np.arange(n)) / ratio).astype(int) for start, n in zip(corner, scores.shape[::-1], strict=True)
    )
    coarse = score_map.logits[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].argmax(0).astype(np.uint8)
    kinds = coarse[rows - rows[0]][:, columns - columns[0]]
    votes = np.bincount(kinds[outline], minlength=len(classes))
    main = votes.argmax()
    for kind in dict.fromkeys([main, *np.flatnonzero(votes * cell**2 >= _OWN_DEFECT_PX)]):
        mask = (outline if kind == main else outline & (kinds == kind)).view(np.uint8)
        if (score := float(scores[mask > 0].max())) >= region.lowest_score:
            x, y, width, height = cv2.boundingRect(mask)
            box = ((corner[0] + x) * cell, (corner[1] + y) * cell, width * cell, height * cell)
            yield Finding(classes[kind], score, box, mask[y : y + height, x : x + width])
