"""From a map of scores to separate findings, for segmentation and anomaly models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array
from station.vision.decoding.tiling import RunAll, TiledImage, cell_size, run_tiled
from station.vision.findings.finding import MAX_FINDINGS, Finding, Findings
from station.vision.findings.joining import box_ious, corners_of, join_findings
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale

_ONE_CLASS = np.zeros((1, 1, 1))
"""The logits of a map that has only one class."""
_FINE_CELL_PX = 2
_SAMPLES_ACROSS_CELL = 16
_SECOND_CLASS_PX = 256
"""A patch of another class within a defect is reported too once it has this many pixels."""
_MAX_COVERS, _CELLS_ALWAYS_MEASURED = 4, 2_000_000
"""A patch takes time for its whole box, so patches are measured only until their boxes cover the map this often."""


@dataclass(frozen=True)
class ScoreMap:
    """Defect scores and class logits, each a grid over the model's whole padded input.

    `to_region` takes cells of `scores` to the region's pixels. `stride` is how many of them a cell of `logits` spans.
    """

    scores: Array
    to_region: Array
    logits: Array
    stride: tuple[float, float]
    class_scores: Array | None = None
    """For a multi-label model, each class's own scores, in cells of the same size as `scores`."""
    background: float = 0.0
    """What good surface scores. A patch is outlined half way between this and its peak."""
    image_score: float = 0.0
    """The model's own score for the whole image, if it gives one."""


def join_score_map(run_all: RunAll, tiled: TiledImage) -> ScoreMap:
    """Run a model on all tiles of a region, and join its maps into one."""
    resized, tiles = tiled.resized, tiled.tiles
    maps = run_tiled(run_all, tiles)
    defect, logits = maps["defect"], maps.get("classes", _ONE_CLASS)
    if len(tiles) == 1 and not tiled.has_fixed_size:
        cell_size(tiles[0], defect)
    rows, columns = defect.shape[1:]
    across, down = tiles[-1].core[2] / columns, tiles[-1].core[3] / rows
    # Padding and a letterbox's bars do not belong to the region.
    x, y, width, height = resized.content
    scores = defect[0, : math.ceil((y + height) / down), : math.ceil((x + width) / across)]
    scores[: int(y / down)] = scores[:, : int(x / across)] = 0
    stride = (columns / logits.shape[2], rows / logits.shape[1])
    image_score = float(maps["image_score"].max()) if "image_score" in maps else 0
    to_region = resized.to_region @ shift_and_scale(0, 0, across, down)
    return ScoreMap(scores, to_region, logits, stride, maps.get("class_scores"), image_score=image_score)


def raised_to(defect: Array, score: float) -> Array:
    """The map, raised until its peak reaches the image's score. The two are often scaled to different thresholds."""
    peak = defect.max()
    return defect.copy() if score <= peak else np.asarray(np.float32(score) - (peak - defect))


def ignored_cells(score_map: ScoreMap, region_image: RegionImage) -> Array:
    """The cells that lie wholly in an ignored shape. One that reaches out of it may show a defect beside the shape."""
    rows, columns = score_map.scores.shape
    cell = score_map.to_region.diagonal()[:2].max()
    n = 1 if cell <= _FINE_CELL_PX else min(math.ceil(cell), _SAMPLES_ACROSS_CELL)
    hidden = region_image.excluded_mask(
        (columns * n, rows * n), score_map.to_region @ shift_and_scale(0, 0, 1 / n, 1 / n)
    )
    return np.asarray(cv2.erode(hidden, np.ones((n, n), np.uint8), anchor=(0, 0))[::n, ::n] > 0)


def pick_findings(score_map: ScoreMap, classes: tuple[str, ...], settings: ModelSettings) -> Findings:
    """Find each connected patch whose peak matters, and outline it at half that peak or at a lower threshold."""
    scores, lowest = score_map.scores, settings.lowest_score
    highest = float(scores.max())
    if highest < lowest:
        return Findings(max(highest, 0.0))
    raised = (scores >= (score_map.background + lowest) / 2).view(np.uint8)
    left, top, width, height = cv2.boundingRect(raised)
    window = np.s_[top : top + height, left : left + width]
    count, patches, stats, _ = cv2.connectedComponentsWithStats(raised[window])
    inside = patches > 0
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, patches[inside].astype(np.intp), scores[window][inside])
    strong = np.count_nonzero(peaks.astype(np.float64) >= lowest)
    worst = np.argsort(-peaks, kind="stable")[: count - 1 if settings.limits_size else strong]
    cells = np.cumsum(stats[worst[:MAX_FINDINGS], 2:4].prod(1))
    measured = np.count_nonzero(cells <= max(_MAX_COVERS * scores.size, _CELLS_ALWAYS_MEASURED))

    findings: list[Finding] = []
    faint: list[Finding] = []
    for n, patch in enumerate(worst[:measured]):
        x, y, across, down = stats[patch, :4].tolist()
        box = np.s_[y : y + down, x : x + across]
        own = np.where(patches[box] == patch, scores[window][box], 0)
        named = _findings_in_patch(own, (left + x, top + y), score_map, classes, settings)
        if n < strong:
            findings += (finding for finding in named if finding.score >= lowest)
        else:
            faint.append(next(named))
    found = Findings(highest, tuple(findings), bool(strong > measured), tuple(faint))
    if score_map.class_scores is not None:
        for kind, own in zip(classes, score_map.class_scores[:, : len(scores), : scores.shape[1]], strict=True):
            alone = ScoreMap(own * (scores > 0), score_map.to_region, _ONE_CLASS, own.shape[::-1])
            found = _with_covered_defects(found, pick_findings(alone, (kind,), settings))
    return found


def _with_covered_defects(visible: Findings, of_class: Findings) -> Findings:
    """Add what one class of a multi-label model shows by itself, because another class may cover some or all of it.

    Each defect extends the visible finding of its class that it overlaps most, or else is a finding of its own. So it
    is measured whole and counted once.
    """
    items, extended = list(visible.items), np.zeros(len(visible.items), bool)
    overlaps = box_ious(corners_of(of_class.items), corners_of(items))
    for defect, overlap in zip(of_class.items, overlaps, strict=True):
        overlap *= ~extended & np.array([each.kind == defect.kind for each in visible.items], bool)
        if overlap.any():
            n = overlap.argmax()
            items[n], extended[n] = join_findings([items[n], defect]), True
        else:
            items.append(defect)
    overflowed = visible.overflowed or of_class.overflowed or len(items) > MAX_FINDINGS
    return Findings(visible.score, tuple(items[:MAX_FINDINGS]), overflowed, visible.faint + of_class.faint)


def _findings_in_patch(
    scores: Array, corner: tuple[int, int], score_map: ScoreMap, classes: tuple[str, ...], settings: ModelSettings
) -> Iterator[Finding]:
    """First the whole patch under its main class, so that a mix of classes cannot shrink it under a size limit.

    A crack that runs into a reworkable patch must not hide in it, so large areas of other classes follow.
    """
    (across, _, left), (_, down, top) = score_map.to_region[:2].tolist()
    outline = scores >= min((score_map.background + scores.max()) / 2, settings.threshold)
    columns, rows = (
        ((start + np.arange(n)) / stride).astype(int)
        for start, n, stride in zip(corner, scores.shape[::-1], score_map.stride, strict=True)
    )
    coarse = score_map.logits[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].argmax(0).astype(np.uint8)
    kinds = coarse[rows - rows[0]][:, columns - columns[0]]
    votes = np.bincount(kinds[outline], minlength=len(classes))
    main = int(votes.argmax())
    for kind in dict.fromkeys([main, *np.flatnonzero(votes * across * down >= _SECOND_CLASS_PX).tolist()]):
        mask = (outline if kind == main else outline & (kinds == kind)).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        box = (left + (corner[0] + x) * across, top + (corner[1] + y) * down, width * across, height * down)
        yield Finding(classes[kind], float(scores[mask > 0].max()), box, mask[y : y + height, x : x + width])
