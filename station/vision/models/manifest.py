"""A manifest: everything that belongs to one model."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from station.config.yaml_file import Name, Section, Text

MANIFEST_FILE = "manifest.yaml"
MODEL_FILE = "model.onnx"
GOOD = "good"
ANOMALY = "anomaly"
MAX_CLASSES = 254

TaskName = Literal["segmentation", "instances", "boxes", "classification", "anomaly"]
OutputLayout = Literal[
    "station", "logits", "probabilities", "multilabel_logits", "multilabel_probabilities", "class_map", "yolo"
]
BoxFormat = Literal["xyxy", "yxyx", "xywh", "cxcywh"]
Precision = Literal["float32", "float16", "int8"]
Side = Annotated[int, Field(ge=16, le=4096)]
MIN_SIZE_RATIO = 0.01
Ratio = Annotated[float, Field(ge=MIN_SIZE_RATIO, le=1)]
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

OUTPUTS: dict[TaskName, tuple[str, ...]] = {
    "segmentation": ("defect", "classes"),
    "anomaly": ("defect",),
    "classification": ("probabilities", "heat"),
    "boxes": ("boxes", "scores", "labels"),
    "instances": ("boxes", "scores", "labels", "masks"),
}
MAP_TASKS = ("segmentation", "anomaly")
BOX_TASKS = ("boxes", "instances")
IMAGE_OUTPUTS = ("score", "label")
"""A model that gives a map may also give its own score and verdict for the whole image."""
_KEYS_OF_TASKS = {
    "includes_margin": MAP_TASKS,
    "channels_last": MAP_TASKS,
    "boxes": BOX_TASKS,
    "normalised": BOX_TASKS,
    "first_label": BOX_TASKS,
    "masks": ("instances",),
}
_SIZE_RATIOS: dict[TaskName, float] = {"boxes": 0.7, "instances": 0.7, "segmentation": 0.75, "anomaly": 0.75}
_LAYOUTS: dict[TaskName, tuple[OutputLayout, ...]] = {
    "segmentation": get_args(OutputLayout),
    "anomaly": ("station", "logits", "probabilities"),
    "classification": tuple(layout for layout in get_args(OutputLayout) if layout != "class_map"),
    "boxes": ("station", "yolo"),
    "instances": ("station", "yolo"),
}


class ModelInput(Section):
    """How a region becomes the model's input. Its type, its channels and a fixed size are read from the file."""

    size_multiple: Annotated[int, Field(ge=1, le=128)] = 16
    width: Side | None = None
    height: Side | None = None
    fit: Literal["stretch", "letterbox", "tiles"] | None = None
    scale: Annotated[float, Field(ge=0.01, le=8)] = 1
    white: Annotated[float, Field(gt=0)] = 1
    mean: Annotated[tuple[float, ...], _ONE_OR_MORE, Field(min_length=1, max_length=3)] = (0,)
    std: Annotated[tuple[Annotated[float, Field(gt=0)], ...], _ONE_OR_MORE, Field(min_length=1, max_length=3)] = (1,)
    margin: Annotated[int, Field(ge=0, le=1024)] | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        if self.resizes and self.scale != 1:
            raise ValueError("scale has no effect on a region that is resized to a fixed size; see fit: tiles")
        return self

    @property
    def size(self) -> tuple[int, int] | None:
        return (self.width, self.height) if self.width and self.height else None

    @property
    def resizes(self) -> bool:
        """Whether the whole region becomes one image of a fixed size."""
        return self.size is not None and self.fit != "tiles"


class ModelOutput(Section):
    """`names` gives the file's own name for an output. A distance of `midpoint` scores 0.5.

    What is None is read from the file as the model is opened. If the file leaves it in doubt, the model is refused.
    """

    layout: OutputLayout = "station"
    names: dict[Name, Text] = Field(default={})
    midpoint: Annotated[float, Field(gt=0)] | None = None
    ignore: tuple[Text, ...] = ()
    channels_last: bool | None = None
    includes_margin: bool | None = None
    boxes: BoxFormat | None = None
    normalised: bool | None = None
    first_label: Literal[0, 1] | None = None
    masks: Literal["box", "image"] | None = None

    @property
    def multilabel(self) -> bool:
        """Whether each class has a score of its own, so that the scores need not add up to 1."""
        return self.layout.startswith("multilabel")


class ReferenceOutput(Section):
    """Evenly spaced values of each output, for a test pattern of this size.

    `rounding` is how far an int8 model's outputs move, on average, when its sums are rounded another way.
    `covers` is what the model's output was found to cover when it was sealed, so that a load need not test it again.
    """

    width: Side
    height: Side
    outputs: Annotated[dict[Name, Annotated[tuple[float, ...], Field(min_length=8)]], Field(min_length=1)]
    rounding: dict[Name, Annotated[float, Field(ge=0)]] = Field(default={})
    covers: Literal["image", "image and margin"] | None = None


class AppearanceEntry(Section):
    """The appearance check in the model's folder. `picture` is a hash of the steps that cut its good images."""

    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]
    picture: Name


class Manifest(Section):
    """One without a `reference` is unsealed: it can judge files, but not a real camera's parts."""

    format: Literal[1] = 1
    task: TaskName
    classes: Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_CLASSES)]
    input: ModelInput = ModelInput()
    output: ModelOutput = ModelOutput()
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")] = ""
    trained_on: Literal["photographs", "rendered parts"] = "photographs"
    example: bool = False
    precision: Precision = "float32"
    size_ratio: dict[Name, Ratio] = Field(default={})
    area_ratio: dict[Name, Ratio] = Field(default={})
    reference: ReferenceOutput | None = None
    appearance: AppearanceEntry | None = None

    @model_validator(mode="before")
    @classmethod
    def _anomaly_has_one_class(cls, data: object) -> object:
        return {"classes": [ANOMALY], **data} if isinstance(data, dict) and data.get("task") == "anomaly" else data

    @model_validator(mode="after")
    def _classes_fit(self) -> Self:
        if self.task == "anomaly" and self.classes != (ANOMALY,):
            raise ValueError(f"the classes of an anomaly model are [{ANOMALY}]")
        if self.classes.count(GOOD) > 1 or not self.defect_classes:
            raise ValueError(f"the classes must name a defect, and {GOOD!r} once at most")
        for key in ("size_ratio", "area_ratio"):
            if unknown := [name for name in getattr(self, key) if name not in self.classes]:
                raise ValueError(f"{key} names {unknown[0]!r}, but the classes are {', '.join(self.classes)}")
        plain = self.task == "segmentation" and self.output.layout != "station" and not self.output.multilabel
        if plain and len(self.classes) > 1 and GOOD not in self.classes:
            raise ValueError(
                f"if the model has a background class, list it in its place and name it {GOOD!r}; if it has only a "
                "channel for each defect, set output.layout to multilabel_logits or multilabel_probabilities"
            )
        return self

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        layout, known = self.output.layout, OUTPUTS[self.task] + IMAGE_OUTPUTS * (self.task in MAP_TASKS)
        if layout not in _LAYOUTS[self.task]:
            raise ValueError(f"output.layout for {self.task} is one of {', '.join(_LAYOUTS[self.task])}, not {layout}")
        if unknown := [name for name in self.output.names if name not in known]:
            raise ValueError(f"output.names has the key {unknown[0]!r}; for {self.task} it takes {', '.join(known)}")
        if self.output.midpoint and (self.task, layout) != ("anomaly", "station"):
            raise ValueError("output.midpoint is for an anomaly model's distances, with no layout")
        for key, tasks in _KEYS_OF_TASKS.items():
            if getattr(self.output, key) is not None and self.task not in tasks:
                raise ValueError(f"output.{key} is only for {' and '.join(tasks)}")
        if layout == "yolo" and (self.output.first_label or self.output.masks):
            raise ValueError("output.first_label and output.masks do not apply to a YOLO export")
        if self.input.margin and self.task in BOX_TASKS:
            raise ValueError("input.margin is not for boxes and instances")
        if self.reference and not self.sha256:
            raise ValueError("sha256 is missing beside the reference")
        return self

    def size_ratio_of(self, kind: str, *, area: bool = False) -> float:
        """The smallest share of a defect's true length, or area, that the model measures. Size rules allow for it."""
        if area and kind in self.area_ratio:
            return self.area_ratio[kind]
        ratio = self.size_ratio.get(kind) or _SIZE_RATIOS.get(self.task, 1)
        # A box can be too small on both sides, while a map misses only a defect's thin ends.
        return ratio**2 if area and self.task in BOX_TASKS else ratio

    @property
    def rendered_only(self) -> bool:
        return self.trained_on == "rendered parts"

    @property
    def defect_classes(self) -> tuple[str, ...]:
        return tuple(name for name in self.classes if name != GOOD)
