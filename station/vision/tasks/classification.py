"""Classifiers: one answer for a whole picture."""

import math

import cv2
import numpy as np

from station.domain.arrays import Array
from station.recipe.schema import Region
from station.system.stopwatch import Stopwatch
from station.vision.decoding.resizing import resize_for_model
from station.vision.decoding.tiling import cut_tiles
from station.vision.findings.finding import WHOLE_BOX, Finding, Findings
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale, transform_points, warp_image
from station.vision.models.loaded_model import LoadedModel
from station.vision.models.manifest import GOOD, Manifest

_OUTLINE_CELLS = 256


def find_class(model: LoadedModel, region_image: RegionImage, region: Region, stopwatch: Stopwatch) -> Findings:
    """Each tile is classified, and each class is reported once, from its worst tile."""
    shown = resize_for_model(region_image.blanked(), model.input)
    tiles = cut_tiles(shown.image, model.input, region.tiles)
    answers = list(model.run_all([tile.image for tile in tiles]))
    stopwatch.lap("network")
    scored = [
        (score, kind, n)
        for n, outputs in enumerate(answers)
        for kind, score in _scores(outputs["probabilities"], model.manifest)
    ]
    scored.sort(key=lambda each: -each[0])
    findings: dict[str, Finding] = {}
    for score, kind, n in scored:
        if score >= region.lowest_score and kind not in findings:
            corners = transform_points(tiles[n].corners, shown.to_region)
            heat = _heat_of(kind, answers[n].get("heat"), model.manifest.defect_classes)
            findings[kind] = Finding(kind, score, *_hot_area(heat, corners, region_image))
    stopwatch.lap("decode")
    return Findings(scored[0][0], tuple(findings.values()))


def _scores(probabilities: Array, manifest: Manifest) -> list[tuple[str, float]]:
    """The likeliest defect takes the chance of any defect. The others keep their own, so that none hides behind it."""
    pairs = zip(manifest.classes, probabilities.clip(0, 1).tolist(), strict=True)
    chances = sorted((pair for pair in pairs if pair[0] != GOOD), key=lambda pair: -pair[1])
    if manifest.output.multilabel:
        # These scores are independent, so the sum of many low ones would reject a good part.
        return chances
    return [(chances[0][0], min(1.0, sum(chance for _, chance in chances))), *chances[1:]]


def _heat_of(kind: str, maps: Array | None, defect_classes: tuple[str, ...]) -> Array | None:
    """The class's own heat map. One map for several classes is not used, because it may show another class's defect."""
    return maps[defect_classes.index(kind)] if maps is not None and len(maps) == len(defect_classes) else None


def _hot_area(
    heat: Array | None, corners: Array, region_image: RegionImage
) -> tuple[tuple[float, float, float, float], Array]:
    """Where the heat reaches half of its peak. `corners` are those of the model's input, which may overhang."""
    (left, top), (right, bottom) = np.clip(corners, 0, region_image.size).tolist()
    box = (left, top, right - left, bottom - top)
    if heat is None:
        return box, WHOLE_BOX
    columns, rows = (min(_OUTLINE_CELLS, math.ceil(side)) for side in box[2:])
    to_region = shift_and_scale(left, top, box[2] / columns, box[3] / rows)
    from_heat = shift_and_scale(*corners[0], *(corners[1] - corners[0]) / heat.shape[::-1])
    values = warp_image(heat, np.linalg.inv(from_heat) @ to_region, (columns, rows), cv2.INTER_LINEAR).clip(0)
    return box, (values >= values.max() / 2).view(np.uint8)
