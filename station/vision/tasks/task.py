"""The interface of a task: all that differs between one kind of model and another.

To add a task, subclass `Task` in a file of this folder and list it in `table.py`. It needs `name`, `outputs`, `decode`
and `find`. Everything else has a cautious default: for example, a recipe may not limit the size of its defects.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

import numpy as np

from station.domain import Array
from station.system import Stopwatch
from station.vision.decoding.output_checks import Outputs, model_fault, sums_to_one
from station.vision.findings.finding import Findings
from station.vision.findings.settings import ModelSettings, Tiles
from station.vision.geometry.region_image import RegionImage
from station.vision.model_spec import ModelOutput, ModelSpec, OutputLayout
from station.vision.runtimes.onnx_runner import OnnxRunner

TaskMetric = Literal["pixel_iou", "average_precision", "accuracy"]

_MIN_FEATURES = 64
_BOX_COUNTS = ("num_dets", "num_detections", "valid_detections")


class RunnableModel(Protocol):
    """The model as its task sees it."""

    @property
    def spec(self) -> ModelSpec: ...

    def input_tiles(self, region_image: RegionImage, tiles: Tiles) -> list[Array]:
        """The region, resized for the model and cut into tiles."""

    def run_all(self, images: Sequence[Array]) -> Iterator[dict[str, Array]]:
        """The decoded outputs for each image. All images have one size."""


@dataclass(frozen=True)
class TrialRun:
    """A run of an ONNX file on a test image, from which a task learns what the file's outputs mean."""

    runner: OnnxRunner
    image: Array
    outputs: Outputs


@dataclass(frozen=True)
class Task(ABC):
    """One kind of model: its outputs, how they become findings, and what rules and evaluations may do with them."""

    # What a manifest may say.
    name: ClassVar[str]
    """The value of the manifest's key `task`."""
    outputs: ClassVar[tuple[str, ...]]
    """Station's names for the outputs, with the main output first."""
    optional_outputs: ClassVar[tuple[str, ...]] = ()
    layouts: ClassVar[tuple[OutputLayout, ...]] = ("station",)
    output_keys: ClassVar[tuple[str, ...]] = ()
    """The keys under `output` that apply, besides `layout`, `names` and `ignore`."""
    fixed_classes: ClassVar[tuple[str, ...]] = ()
    """The classes of every such model, if its manifest need not list them."""
    takes_margin: ClassVar[bool] = True
    ultralytics_task: ClassVar[str | None] = None
    """The name of this task in the metadata of an Ultralytics export."""
    ultralytics_fit: ClassVar[Literal["letterbox"] | None] = "letterbox"

    # What the model gives.
    gives_map: ClassVar[bool] = False
    """Whether the decoded outputs hold `defect`, a map of scores that covers the input."""
    fixed_output_shapes: ClassVar[bool] = True
    """Whether the input's size decides the outputs' shapes. Only then can a GPU keep buffers for them."""
    unseen_border_share: ClassVar[float] = 0
    """The share of the input's side, along each edge, in which a change may leave the outputs as they are."""
    measures_size: ClassVar[bool] = False
    """Whether a finding has its defect's real size and place, so that rules may limit size, zone and count."""
    default_size_ratio: ClassVar[float] = 1
    """The smallest share of a defect's true length that such a model is assumed to measure."""

    # What it learns from, and how it is evaluated.
    good_parts_only: ClassVar[bool] = False
    """Whether it learns from good parts alone. Only such a model may stand under a region's key `anomaly`."""
    label_shape: ClassVar[Literal["box", "outline"] | None] = None
    """How a label marks a defect. None means that a label is only the class of the whole image."""
    separates_defects: ClassVar[bool] = False
    """Whether defects that touch each other stay separate, in its labels and in its findings."""
    metrics: ClassVar[tuple[TaskMetric, ...]] = ()
    """What an evaluation reports besides escapes, false rejects and AUROC, which apply to every task."""

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def decode(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        """Check the file's outputs for an image of this width and height, and bring them into the form for `find`."""

    @abstractmethod
    def find(
        self, model: RunnableModel, region_image: RegionImage, settings: ModelSettings, stopwatch: Stopwatch
    ) -> Findings:
        """Run the model on the tiles of a region, and join its outputs into findings."""

    def input_image(self, region_image: RegionImage) -> Array:
        """The pixels that the model sees. Ignored shapes are filled in, unless findings there can be dropped later."""
        return region_image.image if self.measures_size else region_image.blanked()

    def area_ratio_from(self, size_ratio: float) -> float:
        """The smallest share of a defect's true area that goes with this share of its length."""
        return size_ratio

    def rule_problems(self, verdict: str, limits: Iterable[str]) -> Iterator[tuple[str, str]]:
        """The keys of a rule that such a model cannot apply safely, each with the reason."""
        if self.measures_size:
            return
        model = f"a model for {self.name}"
        if verdict == "accept":
            yield "verdict", f"{model} names one class for a part, so an accepted class could hide a worse one"
        for limit in limits:
            yield limit, f"{model} does not measure, place or count defects, so this limit could pass a bad part"

    def check_spec(self, spec: ModelSpec) -> None:
        """Raise ValueError if a manifest has keys that do not fit this task."""
        output, known = spec.output, self.outputs + self.optional_outputs
        if self.fixed_classes and spec.classes != self.fixed_classes:
            raise ValueError(f"the classes of a model for {self.name} are [{', '.join(self.fixed_classes)}]")
        if output.layout not in self.layouts:
            raise ValueError(f"output.layout for {self.name} is one of {', '.join(self.layouts)}, not {output.layout}")
        if unknown := [name for name in output.names if name not in known]:
            raise ValueError(f"output.names has the key {unknown[0]!r}. For {self.name}, it takes {', '.join(known)}")
        for key in output.model_dump(exclude_none=True, exclude={"layout", "names", "ignore", *self.output_keys}):
            raise ValueError(f"output.{key} does not apply to the task {self.name}. Remove it")
        if spec.input.margin and not self.takes_margin:
            raise ValueError(f"input.margin does not apply to the task {self.name}. Export the model without its crop")

    def read(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        """Decode the outputs, after the checks that apply to every task."""
        raw = {name: output for name, output in raw.items() if name not in spec.output.ignore}
        if not all(np.isfinite(output).all() for output in raw.values()):
            raise model_fault("the model's output holds NaN or infinity")
        return self.decode(raw, spec, size)

    def names_in_file(self, given: Collection[str], spec: ModelSpec) -> dict[str, str]:
        """The file's own name for each output that Station reads. A file's only output may have any name."""
        given = [name for name in given if name not in spec.output.ignore]
        names = self.default_names(given, spec) | spec.output.names
        if len(given) == 1 and given[0] not in names.values():
            names.setdefault(self.outputs[0], given[0])
        return names

    def default_names(self, given: Collection[str], spec: ModelSpec) -> dict[str, str]:
        """The outputs that are recognised without an entry in `output.names`."""
        return {name: name for name in self.outputs if name in given}

    def output(self, raw: Outputs, name: str, spec: ModelSpec) -> Array:
        """One of the file's outputs, by Station's name for it."""
        own = self.names_in_file(raw, spec).get(name, name)
        if own not in raw:
            raise model_fault(
                f"the model has no output {own!r}, only {', '.join(raw)}. In the manifest, set output.layout, "
                f"or name the right output as in output.names: {{{name}: NAME}}"
            )
        return raw[own]

    def class_values(self, raw: Outputs, spec: ModelSpec) -> Array:
        """The main output as the file gives it, with the classes on the first axis."""
        return self.output(raw, self.outputs[0], spec)

    def reference_outputs(self, outputs: Outputs) -> Outputs:
        """The decoded outputs that are the same on every machine, so that a seal can hold them.

        Machines break near ties differently, so leave out whatever follows from a choice or an order.
        """
        return outputs

    def deciding_outputs(self, raw: Outputs, spec: ModelSpec) -> list[str]:
        """The file's names of the outputs that must react to a change anywhere in the image."""
        return [self.names_in_file(raw, spec)[self.outputs[0]]]

    def comparable_classes(self, in_file: list[str], in_manifest: list[str]) -> tuple[list[str], list[str]]:
        """The class names in the file's metadata and in the manifest, as two lists that must match in order."""
        return in_file, in_manifest

    def complete_output(self, trial: TrialRun, spec: ModelSpec) -> ModelOutput:
        """The manifest's `output` with what the file shows about itself. Raises ValueError if that leaves doubt."""
        return spec.output

    def check_file(self, trial: TrialRun, spec: ModelSpec) -> None:
        """Raise ValueError if the outputs of a file from another program could mean something else."""
        # A single value or a short list may be the model's own verdict, so only the manifest can leave it out.
        unused = self.unused_outputs(trial.outputs, spec)
        if unread := [name for name, output in unused.items() if output.ndim < 2 and output.size < _MIN_FEATURES]:
            use = "Under output.names, name a score for the whole image as score, and a verdict (1 for bad) as label. "
            raise ValueError(
                f"Station would not use the output {unread[0]!r}, which may hold a verdict. {use * self.gives_map}"
                f"If it does not matter, set output.ignore: [{', '.join(map(repr, unread))}] in the manifest"
            )
        if spec.output.layout.endswith("logits"):
            self._require_logits(trial, spec)

    def unused_outputs(self, raw: Outputs, spec: ModelSpec) -> Mapping[str, Array]:
        used = (*self.names_in_file(raw, spec).values(), *_BOX_COUNTS)
        return {name: output.squeeze() for name, output in raw.items() if name not in used}

    def _require_logits(self, trial: TrialRun, spec: ModelSpec) -> None:
        """A second softmax or sigmoid moves the scores together, so that a clear defect can stay under a threshold."""
        if not (name := self.names_in_file(trial.outputs, spec).get(self.outputs[0])):
            return
        images = (trial.image, np.zeros_like(trial.image), np.full_like(trial.image, 255))
        values = [self.class_values(trial.runner.run(image), spec) for image in images]
        independent = spec.output.multilabel or len(spec.classes) == 1
        in_range = all(each.min() >= 0 and each.max() <= 1 and (independent or sums_to_one(each)) for each in values)
        # Logits may lie between 0 and 1 by chance.
        if in_range and not trial.runner.ends_in_linear_layer(name):
            layout = spec.output.layout.replace("logits", "probabilities")
            raise ValueError(f"the model gives probabilities from 0 to 1, and not logits. Set output.layout: {layout}")
