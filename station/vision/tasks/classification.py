"""The task `classification`: the model gives one class for a whole image."""

import math

import cv2
import numpy as np

from station.domain import Array
from station.system import Stopwatch
from station.vision.decoding.output_checks import Outputs, as_map, as_probabilities, require_scores, require_shape
from station.vision.decoding.tiling import tile_image
from station.vision.findings.finding import WHOLE_BOX, Finding, Findings, HeatMap
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale, warp_image
from station.vision.model_spec import GOOD, ModelSpec
from station.vision.tasks.task import RunnableModel, Task

_OUTLINE_CELLS = 256


class ClassificationTask(Task):
    """The model gives a probability for each class. It may add heat maps, which show roughly where, but not how large.

    Each tile is classified by itself, and each class is reported once, from its worst tile.
    """

    name = "classification"
    outputs = ("probabilities", "heat")
    layouts = ("station", "logits", "probabilities", "multilabel_logits", "multilabel_probabilities", "yolo")
    ultralytics_task = "classify"
    # Ultralytics crops the centre for its classifiers, which would leave the rest of the region unseen.
    ultralytics_fit = None
    metrics = ("accuracy",)

    def decode(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        outputs = {"probabilities": as_probabilities("probabilities", self.class_values(raw, spec), spec.output)}
        if "heat" in self.names_in_file(raw, spec):
            heat = self.output(raw, "heat", spec)
            outputs["heat"] = as_map(
                "heat", heat, len(spec.defect_classes) if heat.shape[:-2] > (1,) else 1, spec.output
            )
            require_scores("heat", outputs["heat"], "Scale it to that range in the export, or list it in output.ignore")
        return outputs

    def find(
        self, model: RunnableModel, region_image: RegionImage, settings: ModelSettings, stopwatch: Stopwatch
    ) -> Findings:
        spec = model.spec
        tiled = tile_image(self.input_image(region_image), spec.input, settings.tiles)
        outputs = list(model.run_all(tiled.images))
        stopwatch.lap("network")
        scored = [(*pair, n) for n, each in enumerate(outputs) for pair in _scores(each["probabilities"], spec)]
        scored.sort(key=lambda each: -each[1])
        findings: dict[str, Finding] = {}
        for kind, score, n in scored:
            if score >= settings.lowest_score and kind not in findings:
                heat = _heat_of(kind, outputs[n].get("heat"), spec.defect_classes)
                findings[kind] = Finding(kind, score, *_hot_area(heat, tiled.corners(tiled.tiles[n]), region_image))
        stopwatch.lap("decode")
        heat_maps = tuple(
            HeatMap(each["heat"], _heat_to_region(each["heat"], tiled.corners(tile)))
            for each, tile in zip(outputs, tiled.tiles, strict=True)
            if "heat" in each
        )
        return Findings(scored[0][1], tuple(findings.values()), heat_maps=heat_maps)

    def class_values(self, raw: Outputs, spec: ModelSpec) -> Array:
        values = np.atleast_1d(self.output(raw, "probabilities", spec).squeeze()).astype(np.float64)
        remedy = "List a class for each value. A single value must be the score of a defect, so list only that class"
        require_shape("probabilities", values, len(spec.classes), remedy=remedy)
        return values

    def reference_outputs(self, outputs: Outputs) -> Outputs:
        return {"probabilities": outputs["probabilities"]}


def _scores(probabilities: Array, spec: ModelSpec) -> list[tuple[str, float]]:
    """The likeliest defect gets the probability of any defect. The others keep their own, so that none is hidden."""
    pairs = zip(spec.classes, probabilities.clip(0, 1).tolist(), strict=True)
    scores = sorted((pair for pair in pairs if pair[0] != GOOD), key=lambda pair: -pair[1])
    if spec.output.multilabel:
        # These scores are independent, so the sum of many low ones would reject a good part.
        return scores
    return [(scores[0][0], min(1.0, sum(score for _, score in scores))), *scores[1:]]


def _heat_of(kind: str, maps: Array | None, defect_classes: tuple[str, ...]) -> Array | None:
    """The class's own heat map. One map for several classes is not used, because it may show another class's defect."""
    return maps[defect_classes.index(kind)] if maps is not None and len(maps) == len(defect_classes) else None


def _heat_to_region(heat: Array, corners: Array) -> Array:
    return shift_and_scale(*corners[0], *(corners[1] - corners[0]) / (heat.shape[-1], heat.shape[-2]))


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
    from_heat = _heat_to_region(heat, corners)
    values = warp_image(heat, np.linalg.inv(from_heat) @ to_region, (columns, rows), cv2.INTER_LINEAR).clip(0)
    return box, (values >= values.max() / 2).view(np.uint8)
