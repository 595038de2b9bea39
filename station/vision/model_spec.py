"""What a manifest says about a model's classes, input and outputs. The tasks and the runtimes work from these."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from station.config import Name, Section, Text

GOOD = "good"
"""The class of a part or a pixel that has no defect."""
ANOMALY = "anomaly"
"""The only class of a model that has learned from good parts alone."""

OutputLayout = Literal[
    "station", "logits", "probabilities", "multilabel_logits", "multilabel_probabilities", "class_map", "yolo"
]
BoxFormat = Literal["xyxy", "yxyx", "xywh", "cxcywh"]
InputSide = Annotated[int, Field(ge=16, le=4096)]
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class ModelInput(Section):
    """How a region becomes the model's input. Station reads the data type and the number of channels from the file."""

    channels: Literal["grey", "rgb", "bgr"] | None = None
    """The order of the channels of a colour model, or `grey`. A file with 3 channels needs this on a colour view."""
    size_multiple: Annotated[int, Field(ge=1, le=128)] = 16
    """The image is padded to a multiple of this many pixels, unless it is resized to a fixed size."""
    width: InputSide | None = None
    """The fixed width of the input in pixels. Leave it out if the file fixes the size, or takes any size."""
    height: InputSide | None = None
    """The fixed height of the input in pixels. Give it together with `width`."""
    fit: Literal["stretch", "letterbox", "tiles"] | None = None
    """How a region reaches a fixed size: stretched (the usual way), centred with grey bars, or cut into tiles."""
    scale: Annotated[float, Field(ge=0.01, le=8)] = 1
    """The region is resized by this factor before it is padded and tiled. With a fixed size, it needs `fit: tiles`."""
    white: Annotated[float, Field(gt=0)] = 1
    """The value of a white pixel in a float input, before `mean` and `std` apply. Many Keras models need 255."""
    mean: Annotated[tuple[float, ...], _ONE_OR_MORE, Field(min_length=1, max_length=3)] = (0,)
    """Subtracted from a float input, as in the model's training. Give one value, or one for each of its channels."""
    std: Annotated[tuple[Annotated[float, Field(gt=0)], ...], _ONE_OR_MORE, Field(min_length=1, max_length=3)] = (1,)
    """A float input is divided by this after `mean` is subtracted. Give one value, or one for each of its channels."""
    margin: Annotated[int, Field(ge=0, le=1024)] | None = None
    """The pixels along each edge that the model does not inspect. Station keeps the region out of this border."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("give both width and height, or neither")
        if self.resizes and self.scale != 1:
            raise ValueError("scale has no effect when the region is resized to a fixed size. Add fit: tiles")
        return self

    @property
    def size(self) -> tuple[int, int] | None:
        return (self.width, self.height) if self.width and self.height else None

    @property
    def needs_colour(self) -> bool:
        return self.channels in ("rgb", "bgr")

    @property
    def resizes(self) -> bool:
        """Whether the whole region becomes one image of a fixed size."""
        return self.size is not None and self.fit != "tiles"

    def size_near(self, width: int, height: int) -> tuple[int, int]:
        """The size for a test image: the fixed size if there is one, or else this size, padded."""
        return self.size or (width + -width % self.size_multiple, height + -height % self.size_multiple)


class ModelOutput(Section):
    """What the model's outputs mean. Station reads what you leave out from the file, and refuses a model in doubt."""

    layout: OutputLayout = "station"
    """The form of the outputs. `station` is the form that `station teach` writes, and `yolo` is that of Ultralytics."""
    names: dict[Name, Text] = Field(default={})
    """The file's own name for each output that Station reads, as in `{boxes: dets, scores: conf}`."""
    midpoint: Annotated[float, Field(gt=0)] | None = None
    """For an anomaly model that gives distances: the distance that scores 0.5."""
    ignore: tuple[Text, ...] = ()
    """Outputs of the file that Station must not use."""
    channels_last: bool | None = None
    """Whether the channels of a map come last. It is needed only if the map's shape allows both orders."""
    includes_margin: bool | None = None
    """Whether a map also shows the border that `input.margin` adds."""
    boxes: BoxFormat | None = None
    """The four values of a box: two corners (`xyxy`, `yxyx`), a corner and a size (`xywh`), or centre and size."""
    normalised: bool | None = None
    """Whether boxes are given as fractions of the image, and not in pixels."""
    first_label: Literal[0, 1] | None = None
    """The number that the model gives to the first class in `classes`. It is 0 for most models."""
    masks: Literal["box", "image"] | None = None
    """Whether each mask covers only its box, or the whole input."""
    max_boxes: Annotated[int, Field(ge=1, le=100)] | None = None
    """The most boxes that the file can give, if under 100. A full list of defects may lack some, so it rejects."""

    @property
    def multilabel(self) -> bool:
        """Whether each class has a score of its own, so that the scores need not add up to 1."""
        return self.layout.startswith("multilabel")


@dataclass(frozen=True)
class ModelSpec:
    """All that a task needs to know about one model in order to read its outputs."""

    classes: tuple[str, ...]
    input: ModelInput
    output: ModelOutput

    @property
    def defect_classes(self) -> tuple[str, ...]:
        return tuple(name for name in self.classes if name != GOOD)
