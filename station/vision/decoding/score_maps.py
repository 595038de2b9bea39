"""Segmentation and anomaly models: from a map of scores to separate findings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain.arrays import Array
from station.recipe.schema import Region
from station.system.stopwatch import Stopwatch
from station.vision.decoding.class_scores import raised_to
from station.vision.decoding.resizing import resize_for_model
from station.vision.decoding.tiling import cut_tiles, run_tiled, whole_cell
from station.vision.findings.finding import MAX_FINDINGS, Finding, Findings
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale
from station.vision.models.loaded_model import LoadedModel

_FINE_CELL_PX = 2
_SAMPLES_ACROSS_CELL = 16
_GROUND_SAMPLES_ACROSS = 32
_OWN_DEFECT_PX = 256
"""A patch of another class within a defect is reported too once it has this many pixels."""
_MOST_COVERS, _CELLS_ALWAYS_MEASURED = 4, 2_000_000
"""A patch costs its whole box, so a tangle of long ones is measured only until the boxes cover the map so often."""


@dataclass(frozen=True)
class ScoreMap:
    """Defect scores and class logits, each a grid over the model's whole padded input.

    `to_region` takes cells of `scores` to the region's pixels. `stride` is how many of them a cell of `logits` spans.
    """

    scores: Array
    to_region: Array
    logits: Array
    stride: tuple[float, float]
    ground: float = 0.0
    """What a sound surface scores. Patches are outlined half way up from it."""
    image_score: float = 0.0
    """The model's own score for the whole image, if it gives one."""


def find_patches(model: LoadedModel, region_image: RegionImage, region: Region, stopwatch: Stopwatch) -> Findings:
    score_map = _score_map(model, region_image.image, region)
    stopwatch.lap("network")
    scores, image_score = score_map.scores, score_map.image_score
    ignored = _ignored_cells(score_map, region_image) if region_image.ignored else np.s_[:0]
    scores[ignored] = 0
    if region_image.ignored and image_score >= region.lowest_score and scores.max() < np.float32(image_score):
        # The score may come from an ignored shape or from a defect beside it. Only a run without the shapes can tell.
        image_score = _score_map(model, region_image.blanked(), region).image_score
        stopwatch.lap("network")
    if image_score:
        # The map's peak may have been in the padding, in an ignored shape, or in the overlap of two tiles.
        scores[:] = raised_to(scores, image_score)
        scores[ignored] = 0
    if model.manifest.task == "anomaly":
        step = max(1, min(score_map.scores.shape) // _GROUND_SAMPLES_ACROSS)
        usual = float(np.median(score_map.scores[::step, ::step]))
        score_map = replace(score_map, ground=min(usual, region.lowest_score))
    findings = pick_findings(score_map, model.manifest.classes, region)
    stopwatch.lap("decode")
    return findings


def _score_map(model: LoadedModel, image: Array, region: Region) -> ScoreMap:
    shown = resize_for_model(image, model.input)
    tiles = cut_tiles(shown.image, model.input, region.tiles)
    maps = run_tiled(model.run_all, tiles)
    defect, logits = maps["defect"], maps.get("classes", np.zeros((1, 1, 1)))
    if len(tiles) == 1 and not model.input.size:
        whole_cell(tiles[0], defect)
    rows, columns = defect.shape[1:]
    across, down = tiles[-1].own[2] / columns, tiles[-1].own[3] / rows
    # Padding and a letterbox's bars are no part of the region.
    x, y, width, height = shown.content
    scores = defect[0, : math.ceil((y + height) / down), : math.ceil((x + width) / across)]
    scores[: int(y / down)] = scores[:, : int(x / across)] = 0
    stride = (columns / logits.shape[2], rows / logits.shape[1])
    image_score = float(maps["image_score"].max()) if "image_score" in maps else 0
    return ScoreMap(
        scores, shown.to_region @ shift_and_scale(0, 0, across, down), logits, stride, image_score=image_score
    )


def _ignored_cells(score_map: ScoreMap, region_image: RegionImage) -> Array:
    """A coarse cell that reaches out of an ignored shape still counts, since the defect may lie in that part."""
    rows, columns = score_map.scores.shape
    cell = score_map.to_region.diagonal()[:2].max()
    n = 1 if cell <= _FINE_CELL_PX else min(math.ceil(cell), _SAMPLES_ACROSS_CELL)
    hidden = region_image.ignore_mask(
        (columns * n, rows * n), score_map.to_region @ shift_and_scale(0, 0, 1 / n, 1 / n)
    )
    return np.asarray(cv2.erode(hidden, np.ones((n, n), np.uint8), anchor=(0, 0))[::n, ::n] > 0)


def pick_findings(score_map: ScoreMap, classes: tuple[str, ...], region: Region) -> Findings:
    """Each connected patch whose peak can matter, outlined at half that peak or at the threshold, if lower."""
    scores, lowest = score_map.scores, region.lowest_score
    highest = float(scores.max())
    if highest < lowest:
        return Findings(max(highest, 0.0))
    raised = (scores >= (score_map.ground + lowest) / 2).view(np.uint8)
    left, top, width, height = cv2.boundingRect(raised)
    window = np.s_[top : top + height, left : left + width]
    count, patches, stats, _ = cv2.connectedComponentsWithStats(raised[window])
    inside = patches > 0
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, patches[inside].astype(np.intp), scores[window][inside])
    strong = np.count_nonzero(peaks.astype(np.float64) >= lowest)
    worst = np.argsort(-peaks, kind="stable")[: count - 1 if region.limits_size else strong]
    cells = np.cumsum(stats[worst[:MAX_FINDINGS], 2:4].prod(1))
    measured = np.count_nonzero(cells <= max(_MOST_COVERS * scores.size, _CELLS_ALWAYS_MEASURED))

    findings: list[Finding] = []
    faint: list[Finding] = []
    for n, patch in enumerate(worst[:measured]):
        x, y, across, down = stats[patch, :4].tolist()
        box = np.s_[y : y + down, x : x + across]
        own = np.where(patches[box] == patch, scores[window][box], 0)
        named = _name(own, (left + x, top + y), score_map, classes, region)
        if n < strong:
            findings += (finding for finding in named if finding.score >= lowest)
        else:
            faint.append(next(named))
    return Findings(highest, tuple(findings), bool(strong > measured), tuple(faint))


def _name(
    scores: Array, corner: tuple[int, int], score_map: ScoreMap, classes: tuple[str, ...], region: Region
) -> Iterator[Finding]:
    """The patch at its full size under its main class, so that a split vote cannot shrink it under a limit.

    A crack that runs into a reworkable patch must not hide in it, so large parts of other classes follow.
    """
    (across, _, left), (_, down, top) = score_map.to_region[:2].tolist()
    outline = scores >= min((score_map.ground + scores.max()) / 2, region.threshold)
    columns, rows = (
        ((start + np.arange(n)) / stride).astype(int)
        for start, n, stride in zip(corner, scores.shape[::-1], score_map.stride, strict=True)
    )
    coarse = score_map.logits[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].argmax(0).astype(np.uint8)
    kinds = coarse[rows - rows[0]][:, columns - columns[0]]
    votes = np.bincount(kinds[outline], minlength=len(classes))
    main = votes.argmax()
    for kind in dict.fromkeys([main, *np.flatnonzero(votes * across * down >= _OWN_DEFECT_PX)]):
        mask = (outline if kind == main else outline & (kinds == kind)).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        box = (left + (corner[0] + x) * across, top + (corner[1] + y) * down, width * across, height * down)
        yield Finding(classes[kind], float(scores[mask > 0].max()), box, mask[y : y + height, x : x + width])
