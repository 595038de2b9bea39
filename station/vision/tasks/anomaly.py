"""The task `anomaly`: the model knows only good parts, and scores how unusual each place is."""

import numpy as np

from station.domain import Array
from station.vision.decoding.output_checks import Outputs, as_map, as_probabilities
from station.vision.model_spec import ANOMALY, ModelSpec
from station.vision.tasks.map_task import MapTask
from station.vision.tasks.task import TrialRun

_BACKGROUND_SAMPLES_ACROSS = 32


class AnomalyTask(MapTask):
    """The model gives one map of scores or of distances, or only a score for the whole image."""

    name = "anomaly"
    outputs = ("defect",)
    layouts = ("station", "logits", "probabilities")
    output_keys = (*MapTask.output_keys, "midpoint")
    fixed_classes = (ANOMALY,)
    good_parts_only = True

    def check_spec(self, spec: ModelSpec) -> None:
        super().check_spec(spec)
        if spec.output.midpoint and spec.output.layout != "station":
            raise ValueError("output.midpoint is for a model that gives distances. Remove it, or remove output.layout")

    def decode(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        names = self.names_in_file(raw, spec)
        if "defect" not in names and "score" in names:
            return {"defect": np.full((1, *size[::-1]), self.image_score(raw, spec), np.float32)}
        return super().decode(raw, spec, size)

    def decode_maps(self, raw: Outputs, spec: ModelSpec) -> dict[str, Array]:
        return {"defect": self.probabilities("defect", self.class_values(raw, spec), spec)}

    def class_values(self, raw: Outputs, spec: ModelSpec) -> Array:
        remedy = "If the model has a channel for each class, set task: segmentation"
        return as_map("defect", self.output(raw, "defect", spec), 1, spec.output, remedy)

    def probabilities(self, name: str, values: Array, spec: ModelSpec) -> Array:
        if midpoint := spec.output.midpoint:
            distances = np.maximum(values, 0)
            return np.asarray(distances / (distances + midpoint))
        remedy = "For distances, set output.midpoint to the model's threshold, and set no layout"
        return as_probabilities(name, values, spec.output, other_remedy=remedy)

    def background_score(self, scores: Array) -> float:
        """Such a model gives good surface a score well above 0."""
        step = max(1, min(scores.shape) // _BACKGROUND_SAMPLES_ACROSS)
        return float(np.median(scores[::step, ::step]))

    def check_file(self, trial: TrialRun, spec: ModelSpec) -> None:
        unused = self.unused_outputs(trial.outputs, spec)
        maps = [name for name, output in unused.items() if output.ndim > 1 and output.dtype.kind == "f"]
        if maps and "defect" not in self.names_in_file(trial.outputs, spec):
            raise ValueError(
                f"Station would not use the output {maps[0]!r}. If that is the anomaly map, name it as defect under "
                "output.names in the manifest. Otherwise list it under output.ignore"
            )
        super().check_file(trial, spec)
