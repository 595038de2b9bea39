"""The interface of a locator. To add a kind of locator, write a subclass and list it in `recipe/kinds.py`."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from station.config import Length
from station.vision.steps.step import Step, StepEffect


def _check_order(limits: tuple[int, int]) -> tuple[int, int]:
    if limits[0] > limits[1]:
        raise ValueError("the smaller limit must come first")
    return limits


SizeLimits = Annotated[tuple[Length, Length], AfterValidator(_check_order)]
GreyLevel = Annotated[int, Field(ge=1, le=254)]


class Locator(Step):
    """A step that finds the part and cuts it out, so that the later steps, the zones and the tools follow the part.

    Its `apply` returns `region_image.cropped(...)`, or `region_image.moved(...)` if it also turns the part.
    It raises a `Fault` with the reason `NO_PART`, `PART_CUT_OFF` or `EXTRA_PART` unless it finds one whole part.
    """

    effect = StepEffect.LOCATE
    search_keys: ClassVar[set[str]] = set()
    """The keys that decide only whether the part is found. A change of them keeps the appearance check."""

    @property
    def output_size(self) -> tuple[int | None, int | None]:
        return None, None

    @property
    def picture_settings(self) -> str:
        return self.model_dump_json(exclude=self.search_keys, exclude_none=True)
