"""The task `boxes`: the model draws a box around each defect."""

from collections.abc import Collection
from typing import ClassVar, Literal

import numpy as np

from station.domain import Array
from station.system import Stopwatch
from station.vision.decoding import yolo
from station.vision.decoding.box_findings import find_in_box_lists
from station.vision.decoding.box_lists import BOX_FORMATS, read_box_list
from station.vision.decoding.output_checks import Outputs
from station.vision.decoding.tiling import tile_image
from station.vision.findings.finding import Findings
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.model_spec import GOOD, ModelOutput, ModelSpec
from station.vision.tasks.task import RunnableModel, Task, TaskMetric, TrialRun

_REFERENCE_SCORES = 8
_USUAL_MAX_BOXES = 100
"""The detectors of torchvision, TensorFlow and TensorRT usually give at most this many boxes."""


class BoxesTask(Task):
    """The model gives lists of boxes, scores and labels, or the table of a YOLO export.

    Each tile is decoded by itself. The pieces of a defect that crosses a seam are joined afterwards.
    """

    name = "boxes"
    outputs: ClassVar[tuple[str, ...]] = ("boxes", "scores", "labels")
    layouts = ("station", "yolo")
    output_keys: ClassVar[tuple[str, ...]] = ("boxes", "normalised", "first_label", "max_boxes")
    takes_margin = fixed_output_shapes = False
    ultralytics_task = "detect"
    # A detector reports nothing under some size, and that size may be a little larger at an edge.
    unseen_border_share = 1 / 32
    measures_size = separates_defects = True
    default_size_ratio = 0.7
    label_shape: ClassVar[Literal["box", "outline"] | None] = "box"
    metrics: ClassVar[tuple[TaskMetric, ...]] = ("average_precision",)

    def check_spec(self, spec: ModelSpec) -> None:
        super().check_spec(spec)
        if spec.output.layout == "yolo" and (spec.output.first_label or spec.output.masks):
            raise ValueError("output.first_label and output.masks do not apply to a YOLO export. Remove them")

    def decode(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        if spec.output.layout == "yolo":
            return yolo.read_table(raw, spec, size, with_masks="masks" in self.outputs)
        return read_box_list({name: self.output(raw, name, spec) for name in self.outputs}, spec, size)

    def find(
        self, model: RunnableModel, region_image: RegionImage, settings: ModelSettings, stopwatch: Stopwatch
    ) -> Findings:
        spec = model.spec
        tiled = tile_image(region_image.image, spec.input, settings.tiles)
        return find_in_box_lists(model.run_all(tiled.images), tiled, spec.classes, region_image, settings, stopwatch)

    def area_ratio_from(self, size_ratio: float) -> float:
        """A box can be too small on both sides, while a map misses only a defect's thin ends."""
        return size_ratio**2

    def names_in_file(self, given: Collection[str], spec: ModelSpec) -> dict[str, str]:
        """A file's only output is never taken for the boxes. It is more likely a table that needs another layout."""
        return self.default_names(set(given) - set(spec.output.ignore), spec) | spec.output.names

    def reference_outputs(self, outputs: Outputs) -> Outputs:
        scores = np.append(outputs.get("best_scores", outputs["scores"]), np.zeros(_REFERENCE_SCORES))
        return {"scores": np.sort(scores)[::-1][:_REFERENCE_SCORES]}

    def deciding_outputs(self, raw: Outputs, spec: ModelSpec) -> list[str]:
        return [name for name in raw if name not in spec.output.ignore]

    def complete_output(self, trial: TrialRun, spec: ModelSpec) -> ModelOutput:
        output = spec.output
        if output.layout == "yolo":
            return yolo.complete_output(trial.runner.metadata, trial.outputs, spec, with_masks="masks" in self.outputs)
        self.output(trial.outputs, "boxes", spec)
        has_batch_axis = len(trial.runner.shapes(trial.image)[self.names_in_file(trial.outputs, spec)["boxes"]]) != 2
        # Labels that are off by one put each class under the rules of the next.
        if output.first_label is None and (output.normalised or not has_batch_axis) and spec.classes[0] != GOOD:
            raise ValueError(
                "the model's outputs look like those of torchvision or TensorFlow, whose labels usually begin at 1. "
                f"In the manifest, set output.first_label to the label of {spec.classes[0]!r}, which is 0 or 1"
            )
        return output.model_copy(update={"max_boxes": output.max_boxes or _USUAL_MAX_BOXES})

    def check_file(self, trial: TrialRun, spec: ModelSpec) -> None:
        if spec.output.layout == "yolo":
            return
        super().check_file(trial, spec)
        outputs = self.read(trial.outputs, spec, (trial.image.shape[1], trial.image.shape[0]))
        boxes = outputs["boxes"][outputs["scores"] > 0]
        # A few weak boxes may end before they start. If many do, the last two values are a size.
        if not spec.output.boxes and 4 * (boxes[:, 2:] < boxes[:, :2]).any(1).sum() > len(boxes):
            raise ValueError(
                f"the model's boxes are not x0, y0, x1, y1. In the manifest, set output.boxes to {BOX_FORMATS}"
            )
