"""What segmentation and anomaly models share: both give a map of scores."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar

import numpy as np

from station.domain import Array
from station.system import Stopwatch
from station.vision.decoding.output_checks import Outputs, require_shape
from station.vision.decoding.score_maps import ignored_cells, join_score_map, pick_findings, raised_to
from station.vision.decoding.tiling import tile_image
from station.vision.findings.finding import Findings, HeatMap
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.model_spec import ModelOutput, ModelSpec
from station.vision.tasks.task import RunnableModel, Task, TrialRun

_ANOMALIB_NAMES = {"defect": "anomaly_map", "score": "pred_score", "label": "pred_label"}


class MapTask(Task):
    """A task whose model scores each place of the image. It may also give a score and a verdict for the whole image.

    The maps of all tiles are joined before defects are picked from them, so a defect on a seam is found once, whole.
    """

    optional_outputs = ("score", "label")
    output_keys: ClassVar[tuple[str, ...]] = ("includes_margin", "channels_last")
    gives_map = measures_size = True
    default_size_ratio = 0.75

    @abstractmethod
    def decode_maps(self, raw: Outputs, spec: ModelSpec) -> dict[str, Array]:
        """The map `defect`, and any maps of classes, each as (channels, height, width)."""

    @abstractmethod
    def probabilities(self, name: str, values: Array, spec: ModelSpec) -> Array:
        """The values of an output, with the classes on the first axis, as scores from 0 to 1."""

    def background_score(self, scores: Array) -> float:
        """What good surface scores in this map."""
        return 0

    def decode(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        maps = self.decode_maps(raw, spec)
        if spec.input.margin and spec.output.includes_margin:
            maps = {name: _without_margin(values, spec.input.margin, size) for name, values in maps.items()}
        if (score := self.image_score(raw, spec)) is not None:
            own = maps["defect"]
            # The score gets the shape of a map, so that it is joined over tiles in the same way.
            maps |= {"own_map": own, "defect": raised_to(own, score), "image_score": np.full_like(own, score)}
        return maps

    def find(
        self, model: RunnableModel, region_image: RegionImage, settings: ModelSettings, stopwatch: Stopwatch
    ) -> Findings:
        spec = model.spec
        score_map = join_score_map(model.run_all, tile_image(region_image.image, spec.input, settings.tiles))
        stopwatch.lap("network")
        scores, image_score = score_map.scores, score_map.image_score
        ignored = ignored_cells(score_map, region_image) if region_image.has_excluded else np.s_[:0]
        scores[ignored] = 0
        if (
            region_image.has_excluded
            and image_score >= settings.lowest_score
            and scores.max() < np.float32(image_score)
        ):
            # The score may come from an ignored shape or from a defect beside it. Only a run without the shapes tells.
            blanked = tile_image(region_image.blanked(), spec.input, settings.tiles)
            image_score = join_score_map(model.run_all, blanked).image_score
            stopwatch.lap("network")
        if image_score:
            # The map's peak may have been in the padding, in an ignored shape, or in the overlap of two tiles.
            scores[:] = raised_to(scores, image_score)
            scores[ignored] = 0
        background = min(self.background_score(scores), settings.lowest_score)
        findings = pick_findings(replace(score_map, background=background), spec.classes, settings)
        stopwatch.lap("decode")
        return replace(findings, heat_maps=(HeatMap(scores[None], score_map.to_region),))

    def image_score(self, raw: Outputs, spec: ModelSpec) -> float | None:
        """The model's own score for the whole image, if it gives one. Where its verdict is bad, this is 0.5 or more."""
        names, score = self.names_in_file(raw, spec), 0.0
        values = {name: self.output(raw, name, spec).ravel() for name in self.optional_outputs if name in names}
        for name, value in values.items():
            require_shape(f"{name}s", value, 1, remedy=f"The key output.names.{name} must name an output of one value")
        if "score" in values:
            score = float(self.probabilities(names["score"], values["score"].astype(np.float64), spec)[0])
        # An anomalib model without a threshold repeats its score as its label.
        if "label" in values and values["label"][0] and not np.array_equal(values["label"], values.get("score", [])):
            score = max(score, 0.5)
        return score if values else None

    def default_names(self, given: Collection[str], spec: ModelSpec) -> dict[str, str]:
        wanted = self.outputs if spec.output.layout == "station" else self.outputs[:1]
        anomalib = {name: own for name, own in _ANOMALIB_NAMES.items() if own in given}
        return anomalib | {name: name for name in wanted if name in given}

    def reference_outputs(self, outputs: Outputs) -> Outputs:
        if "own_map" not in outputs:
            return outputs
        # A reference holds the map as the file gives it, and the score of the whole image beside it.
        maps = {name: output for name, output in outputs.items() if name not in ("own_map", "image_score")}
        return maps | {"defect": outputs["own_map"], "score": outputs["defect"].max(keepdims=True)}

    def deciding_outputs(self, raw: Outputs, spec: ModelSpec) -> list[str]:
        names = self.names_in_file(raw, spec)
        return [names.get("defect") or names["score"]]

    def complete_output(self, trial: TrialRun, spec: ModelSpec) -> ModelOutput:
        if spec.output.channels_last is not None:
            return spec.output
        return spec.output.model_copy(update={"channels_last": trial.runner.channels_last})


def _without_margin(values: Array, margin: int, size: tuple[int, int]) -> Array:
    """A map without the cells that lie wholly in the margin."""
    rows, columns = values.shape[1:]
    x, y = (margin * cells // (side + 2 * margin) for cells, side in zip((columns, rows), size, strict=True))
    return values[:, y : rows - y, x : columns - x]
