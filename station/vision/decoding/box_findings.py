"""From a detector's candidate boxes to separate findings, for boxes and instances."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np

from station.domain import Array
from station.system import Stopwatch
from station.vision.decoding.output_checks import Outputs, model_fault
from station.vision.decoding.tiling import TiledImage
from station.vision.findings.finding import MAX_FINDINGS, WHOLE_BOX, Finding, Findings
from station.vision.findings.joining import box_ious, corners_of, join_across_tiles
from station.vision.findings.refining import outline_round_spot, trace_continuations
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import box_within, shift_and_scale, transform_points, warp_image
from station.vision.model_spec import GOOD

_DUPLICATE_IOU = 0.5


def find_in_box_lists(
    lists: Iterable[Outputs],
    tiled: TiledImage,
    classes: tuple[str, ...],
    region_image: RegionImage,
    settings: ModelSettings,
    stopwatch: Stopwatch,
) -> Findings:
    """Pick each tile's best boxes from its `lists`, and join the pieces of defects that cross a seam."""
    tiles, lowest = tiled.tiles, settings.lowest_score
    ignored = region_image.excluded_mask(region_image.size) if region_image.has_excluded else None
    windows = np.array([tiled.corners(tile) for tile in tiles])
    # The end of a defect may look faint to the tile that sees only that end.
    floor = lowest / 2 if len(tiles) > 1 or settings.limits_size else lowest
    pieces, overflowed = [], False
    for tile, window, outputs in zip(tiles, windows, lists, strict=True):
        stopwatch.lap("network")
        candidates = _TileCandidates(
            outputs, classes, tiled.resized.to_region @ shift_and_scale(tile.x, tile.y), window
        )
        pieces.append(list(candidates.best(floor, region_image.size, ignored)))
        overflowed |= sum(piece.score >= lowest for piece in pieces[-1]) > MAX_FINDINGS
        overflowed |= "cut_off" in outputs and outputs["cut_off"].item() >= lowest
        stopwatch.lap("decode")

    highest = max((piece.score for found in pieces for piece in found), default=0.0)
    pieces = [[piece for piece in found if piece.score >= floor] for found in pieces]
    whole = [
        visible
        for found in _without_duplicates(join_across_tiles(pieces, windows))
        if (visible := _without_ignored(found, ignored))
    ]
    findings = [found for found in whole if found.score >= lowest]
    faint = []
    if findings and settings.limits_size:
        faint = [
            *_not_inside(whole[len(findings) :], findings),
            *trace_continuations(findings, region_image.grey, ignored),
        ]
        findings = [outline_round_spot(found, region_image.grey) for found in findings]
    stopwatch.lap("decode")
    return Findings(highest, tuple(findings[:MAX_FINDINGS]), overflowed or len(findings) > MAX_FINDINGS, tuple(faint))


class _TileCandidates:
    """The boxes that a model proposes for one tile. `window` holds the tile's corners in the region."""

    def __init__(self, outputs: Outputs, classes: tuple[str, ...], to_region: Array, window: Array) -> None:
        self._outputs, self._classes, self._window = outputs, classes, window
        self._boxes = transform_points(outputs["boxes"].reshape(-1, 2), to_region).reshape(-1, 2, 2)

    def best(self, floor: float, size: tuple[int, int], ignored: Array | None) -> Iterator[Finding]:
        """The findings by falling score, without duplicates, up to the first that is under `floor` or too many."""
        scores, labels = self._outputs["scores"], self._outputs["labels"]
        left = np.argsort(-scores.astype(np.float64), kind="stable")
        left = left[(np.array(self._classes) != GOOD)[labels[left]]]
        for _ in range(MAX_FINDINGS + 1):
            found = None
            while len(left) and not found:
                n, left = left[0], left[1:]
                found = self._finding(n, size, floor)
                found = found if _without_ignored(found, ignored) else None
            if not found:
                return
            yield found
            if found.score < floor:
                return
            same = box_ious(self._boxes[[n]], self._boxes.take(left, 0))[0] > _DUPLICATE_IOU
            left = left[~(same & (labels[left] == labels[n]))]

    def _finding(self, n: int, size: tuple[int, int], floor: float) -> Finding:
        score = min(max(float(self._outputs["scores"][n]), 0.0), 1.0)
        if score >= floor and (self._boxes[n, 1] < self._boxes[n, 0]).any():
            raise model_fault("one of the model's boxes ends before it starts. Check output.boxes in the manifest")
        x, y, width, height = box_within(size, *map(round, self._boxes[n].ravel().tolist()))
        mask = self._mask(n, shift_and_scale(x, y), (width, height)) if score >= floor else WHOLE_BOX
        kind = self._classes[self._outputs["labels"][n]]
        return Finding(kind, score, (x, y, width, height), mask if mask.any() else WHOLE_BOX)

    def _mask(self, n: int, to_region: Array, size: tuple[int, int]) -> Array:
        if "masks" in self._outputs:
            values, (start, end) = self._outputs["masks"][n].astype(np.float32) - 0.5, self._boxes[n]
        elif "prototypes" in self._outputs:
            values = np.tensordot(self._outputs["coefficients"][n], self._outputs["prototypes"], 1)
            start, end = self._window
        else:
            return WHOLE_BOX
        from_values = shift_and_scale(*start, *np.maximum(end - start, 1) / values.shape[::-1])
        return (warp_image(values, np.linalg.inv(from_values) @ to_region, size, cv2.INTER_LINEAR) > 0).view(np.uint8)


def _without_ignored(finding: Finding, ignored: Array | None) -> Finding | None:
    """What is left of the finding outside the ignored shapes."""
    x, y, width, height = map(int, finding.box)
    if ignored is None or not (hidden := ignored[y : y + height, x : x + width]).any():
        return finding
    mask = finding.mask & (hidden == 0)
    return replace(finding, mask=mask) if mask.any() else None


def _not_inside(faint: list[Finding], findings: list[Finding]) -> list[Finding]:
    """A faint box that is centred within a finding's is only a poorer guess at that same box."""
    centres, (start, end) = corners_of(faint).mean(1)[:, None], corners_of(findings).transpose(1, 0, 2)
    return list(compress(faint, ~((centres >= start) & (centres <= end)).all(2).any(1)))


def _without_duplicates(findings: list[Finding]) -> list[Finding]:
    """Neighbouring tiles both report what lies in their overlap. At most one finding past the limit is kept."""
    findings = sorted(findings, key=lambda finding: -finding.score)
    boxes, kinds = corners_of(findings), np.array([finding.kind for finding in findings])
    kept: list[int] = []
    for n in range(len(findings)):
        if len(kept) > MAX_FINDINGS:
            break
        if not ((box_ious(boxes[[n]], boxes[kept])[0] > _DUPLICATE_IOU) & (kinds[kept] == kinds[n])).any():
            kept.append(n)
    return [findings[n] for n in kept]
