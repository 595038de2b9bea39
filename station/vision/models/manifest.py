"""The file `manifest.yaml`, which describes one model."""

from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from station.config import Name, Section
from station.vision.model_spec import GOOD, InputSide, ModelInput, ModelOutput, ModelSpec
from station.vision.tasks.table import task_named
from station.vision.tasks.task import Task

MANIFEST_FILE = "manifest.yaml"
MODEL_FILE = "model.onnx"
MAX_CLASSES = 254
MIN_SIZE_RATIO = 0.01

Precision = Literal["float32", "float16", "int8"]
_Ratio = Annotated[float, Field(ge=MIN_SIZE_RATIO, le=1)]
_Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


class ReferenceOutput(Section):
    """The model's outputs for a test pattern. `station model seal` writes them, and every load compares with them."""

    width: InputSide
    """The width of the test pattern in pixels."""
    height: InputSide
    """The height of the test pattern in pixels."""
    outputs: Annotated[dict[Name, Annotated[tuple[float, ...], Field(min_length=8)]], Field(min_length=1)]
    """Evenly spaced values of each output. For boxes and instances, these are the 8 best scores."""
    rounding: dict[Name, Annotated[float, Field(ge=0)]] = Field(default={})
    """How far each output of an int8 model moves, on average, when its sums are rounded in another way."""
    covers: Literal["image", "image and margin"] | None = None
    """What the model's output covered when it was sealed, so that a load need not test this again."""


class AppearanceEntry(Section):
    """The appearance check that lies in the model's folder. `station teach` writes this section."""

    sha256: _Sha256
    """The SHA-256 hash of the check's file."""
    picture: Name
    """A hash of the image steps that cut the good images from which the check has learned."""


class Manifest(Section):
    """A model's description. Without `reference`, a model is unsealed: it can judge files, but not a camera's parts."""

    format: Literal[1] = 1
    """The version of this file format."""
    task: Annotated[Task, PlainValidator(task_named, str), PlainSerializer(str, str)]
    """The kind of model, such as `segmentation`, `instances`, `boxes`, `classification` or `anomaly`."""
    classes: Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_CLASSES)]
    """The class names, in the model's order. Name a background class `good`. An anomaly model needs no list."""
    input: ModelInput = ModelInput()
    """How a region becomes the model's input."""
    output: ModelOutput = ModelOutput()
    """What the model's outputs mean."""
    sha256: _Sha256 = ""
    """The SHA-256 hash of `model.onnx`, including any weights in other files. `station model seal` writes it."""
    trained_on: Literal["photographs", "rendered parts"] = "photographs"
    """Whether the model has seen real parts. Reports point out a model that has seen only rendered parts."""
    example: bool = False
    """Whether the model is one of the examples that come with Station."""
    precision: Precision = "float32"
    """The number format that the model computes in. It decides how closely `reference` must be met."""
    size_ratio: dict[Name, _Ratio] = Field(default={})
    """For each class, the smallest share of a defect's true length that the model measures. Limits allow for it."""
    area_ratio: dict[Name, _Ratio] = Field(default={})
    """The same for a defect's area. Without it, the ratio follows from `size_ratio`."""
    reference: ReferenceOutput | None = None
    """The outputs for a test pattern, which show that this PC runs the model correctly."""
    appearance: AppearanceEntry | None = None
    """The appearance check that belongs to the model."""

    @model_validator(mode="before")
    @classmethod
    def _add_fixed_classes(cls, data: object) -> object:
        with suppress(ValueError):  # The key `task` reports a wrong name by itself.
            if isinstance(data, dict) and (classes := task_named(data.get("task")).fixed_classes):
                return {"classes": classes, **data}
        return data

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.classes.count(GOOD) > 1 or not self.defect_classes:
            raise ValueError(f"the classes must name a defect, and may name {GOOD!r} only once")
        self.task.check_spec(self.spec)
        for key, ratios in (("size_ratio", self.size_ratio), ("area_ratio", self.area_ratio)):
            if unknown := [name for name in ratios if name not in self.classes]:
                raise ValueError(f"{key} names {unknown[0]!r}, but the classes are {', '.join(self.classes)}")
        if self.reference and not self.sha256:
            raise ValueError("sha256 is missing beside the reference. Remove the reference, and seal the model again")
        return self

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(self.classes, self.input, self.output)

    @property
    def defect_classes(self) -> tuple[str, ...]:
        return self.spec.defect_classes

    @property
    def rendered_only(self) -> bool:
        return self.trained_on == "rendered parts"

    def size_ratio_of(self, kind: str, *, area: bool = False) -> float:
        """The smallest share of a defect's true length, or area, that the model measures. Size rules allow for it."""
        ratio = self.size_ratio.get(kind) or self.task.default_size_ratio
        return (self.area_ratio.get(kind) or self.task.area_ratio_from(ratio)) if area else ratio
