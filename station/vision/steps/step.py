"""The interface of an image step. To add a kind of step, write a subclass and list it in `recipe/kinds.py`."""

from abc import abstractmethod
from enum import Enum, auto
from typing import ClassVar

from station.vision.geometry.lens import Lens
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.shapes import Shape
from station.vision.steps.step_file import SectionWithFiles


class StepEffect(Enum):
    """What a kind of step does to the image. The rest of the program knows a step only by this."""

    CHECK = auto()
    """It leaves the image as it is, or raises a fault."""
    LOCATE = auto()
    """It cuts out the part, wherever the part lies."""
    CROP = auto()
    """It cuts out a fixed area."""
    RESIZE = auto()
    """It moves or scales the pixels, and keeps their grey values."""
    FILTER = auto()
    """It changes grey values. The image checks see the image from before the first such step."""
    IGNORE = auto()
    """It excludes an area from the inspection, and changes no pixel."""

    @property
    def cuts_out(self) -> bool:
        return self in (StepEffect.LOCATE, StepEffect.CROP)


class Step(SectionWithFiles):
    """One entry of a region's `steps`. The steps run in order, each on the image that the one before it made."""

    step: str
    """The kind of step."""

    effect: ClassVar[StepEffect] = StepEffect.FILTER

    @abstractmethod
    def apply(self, region_image: RegionImage) -> RegionImage:
        """Return the new image, and leave the given pixels unchanged. Raise a `Fault` if the image does not fit."""

    def prepare_for(self, lens: Lens | None) -> None:
        """Do the work that needs the camera's lens distortion, so that the first part does not wait for it."""

    @property
    def output_size(self) -> tuple[int | None, int | None] | None:
        """The width and height of the new image, with None for a side that varies. It is None if the size is kept."""
        return None

    @property
    def shape(self) -> Shape | None:
        """The shape that the recipe editor draws for this step, on the image that the step is given."""
        return None

    @property
    def picture_settings(self) -> str | None:
        """The keys that decide how the region image looks, as JSON. A change of them needs a new appearance check."""
        return None if self.effect in (StepEffect.CHECK, StepEffect.IGNORE) else self.model_dump_json(exclude_none=True)
