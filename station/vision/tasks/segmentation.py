"""The task `segmentation`: the model says for each pixel whether it shows a defect, and of which class."""

from typing import get_args

import numpy as np

from station.domain import Array
from station.vision.decoding.output_checks import (
    Outputs,
    as_map,
    as_probabilities,
    from_logits,
    model_fault,
    require_labels,
    require_scores,
    require_shape,
)
from station.vision.model_spec import GOOD, ModelSpec, OutputLayout
from station.vision.tasks.map_task import MapTask


class SegmentationTask(MapTask):
    """The model gives a map for each class, a map of class numbers, or Station's pair of `defect` and `classes`."""

    name = "segmentation"
    outputs = ("defect", "classes")
    layouts = get_args(OutputLayout)
    ultralytics_task = "semantic"
    label_shape = "outline"
    metrics = ("pixel_iou",)

    def check_spec(self, spec: ModelSpec) -> None:
        shares_one_softmax = spec.output.layout != "station" and not spec.output.multilabel and len(spec.classes) > 1
        if shares_one_softmax and GOOD not in spec.classes:
            raise ValueError(
                f"if the model has a background class, list it in its place and name it {GOOD!r}. If it has only a "
                "channel for each defect, set output.layout to multilabel_logits or multilabel_probabilities"
            )
        super().check_spec(spec)

    def decode_maps(self, raw: Outputs, spec: ModelSpec) -> dict[str, Array]:
        classes, layout, values = spec.classes, spec.output.layout, self.output(raw, "defect", spec)
        if layout == "station":
            if len(raw) == 1:
                raise model_fault(
                    f"the model has only the output {next(iter(raw))!r}, of the shape {values.shape}. To say what it "
                    f"holds, set output.layout in the manifest to one of {', '.join(self.layouts[1:])}"
                )
            logits = as_map("classes", self.output(raw, "classes", spec), len(classes), spec.output)
            defect = as_map("defect", values, 1, spec.output)
            require_scores("defect", defect, "Export the model with a sigmoid on this output")
            return {"defect": defect, "classes": logits}
        if layout == "class_map" or (layout == "yolo" and values.ndim == 2):
            scores = _from_class_map(values, classes)
        else:
            scores = self.probabilities("defect", self.class_values(raw, spec), spec)
        if GOOD in classes:
            scores = scores.copy()
            scores[classes.index(GOOD)] = 0
        if spec.output.multilabel:
            return {"defect": scores.max(0, keepdims=True), "classes": _smallest_on_top(scores), "class_scores": scores}
        return {"defect": np.minimum(scores.sum(0, np.float32, keepdims=True), 1), "classes": scores}

    def class_values(self, raw: Outputs, spec: ModelSpec) -> Array:
        return as_map("defect", self.output(raw, "defect", spec), len(spec.classes), spec.output)

    def probabilities(self, name: str, values: Array, spec: ModelSpec) -> Array:
        if spec.output.layout == "yolo":
            return from_logits(values, spec.output)
        remedy = "For class numbers or a mask of 0 and 255, set output.layout: class_map"
        return as_probabilities(name, values, spec.output, other_remedy=remedy)

    def reference_outputs(self, outputs: Outputs) -> Outputs:
        kept = {name: output for name, output in super().reference_outputs(outputs).items() if name != "class_scores"}
        if kept["classes"].dtype != np.uint8:
            return kept
        # A class map holds choices, so only the share of each class is the same on every machine.
        return {"shares": kept["classes"].mean((1, 2))} | {name: kept[name] for name in kept.keys() & {"score"}}

    def comparable_classes(self, in_file: list[str], in_manifest: list[str]) -> tuple[list[str], list[str]]:
        """The metadata of a model for one class does not list its background."""
        if len(in_file) != 1:
            return in_file, in_manifest
        return ["", *in_file], ["", *in_manifest] if len(in_manifest) == 1 else in_manifest


def _from_class_map(values: Array, classes: tuple[str, ...]) -> Array:
    """The export has already picked each pixel's class. If there is one class, it is 1 on a background of 0."""
    remedy = "A class_map has one class number for each pixel. For a channel for each class, set another output.layout"
    require_shape("class numbers", labels := values.squeeze() if values.ndim > 2 else values, -1, -1, remedy=remedy)
    if classes in ((classes[-1],), (GOOD, classes[-1])):
        labels = labels == 255 if set(np.unique(labels)) <= {0, 255} else labels
    numbers = np.arange(len(classes)) if GOOD in classes else np.array([1])
    require_labels(labels, numbers[-1] + 1)
    return np.asarray((labels == numbers[:, None, None]).view(np.uint8))


def _smallest_on_top(scores: Array) -> Array:
    """Where classes overlap, the one with the smallest area names the pixel.

    A class that this ranking covers up is still found and measured, from `class_scores`.
    """
    found = scores >= 0.5
    ranks = np.argsort(np.argsort(-found.sum((1, 2)), kind="stable"))
    return np.asarray(scores + found * ranks[:, None, None].astype(np.float32))
