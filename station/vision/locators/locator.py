"""The interface of a locator. To add a kind of locator, write a subclass and list it in `recipe/kinds.py`."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import AfterValidator, Field

from station.config import Length
from station.domain import Array, Fault
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import transform_points
from station.vision.steps.step import Step, StepEffect


def _check_order(limits: tuple[int, int]) -> tuple[int, int]:
    if limits[0] > limits[1]:
        raise ValueError("the smaller limit must come first")
    return limits


SizeLimits = Annotated[tuple[Length, Length], AfterValidator(_check_order)]
GreyLevel = Annotated[int, Field(ge=1, le=254)]


@dataclass(frozen=True, eq=False)
class FoundObject:
    """A large object in the frame. It is either a whole `part`, or it has a `fault` that says why it is not.

    `centre` and `outline` are in the frame's pixels. The centre of a part is that of its region image.
    """

    centre: tuple[float, float]
    outline: Array
    part: RegionImage | None
    fault: Fault | None
    is_joined: bool = False
    """Whether something that is no part touches the part or lies around it. In a fixture, that is normal."""

    @classmethod
    def of(
        cls, outline: Array, part: RegionImage | None, fault: Fault | None, *, is_joined: bool = False
    ) -> "FoundObject":
        middle = (
            transform_points(np.divide(part.size, 2), part.to_frame) if part else (outline.min(0) + outline.max(0)) / 2
        )
        x, y = middle.tolist()
        return cls((x, y), outline, part, fault, is_joined)

    def whole_part(self) -> RegionImage:
        """The part, as `apply` returns it. It raises the fault of an object that is no whole part."""
        if self.fault:
            raise self.fault
        assert self.part
        return self.part


class Locator(Step):
    """A step that finds the part and cuts it out, so that the later steps, the zones and the tools follow the part.

    Its `apply` returns `region_image.cropped(...)`, or `region_image.moved(...)` if it also turns the part.
    It raises a `Fault` with the reason `NO_PART`, `PART_CUT_OFF` or `EXTRA_PART` unless it finds one whole part.
    """

    effect = StepEffect.LOCATE
    search_keys: ClassVar[set[str]] = set()
    """The keys that decide only whether the part is found. A change of them keeps the appearance check."""
    finds_loose_parts: ClassVar[bool] = False
    """Whether this kind of locator has `find_all`."""

    def find_all(self, region_image: RegionImage) -> list[FoundObject]:
        """Every large object, also one that is no whole part. The order does not depend on the orientation."""
        raise NotImplementedError(f"The locator {self.step} finds only one part in a frame.")

    @property
    def output_size(self) -> tuple[int | None, int | None]:
        return None, None

    @property
    def picture_settings(self) -> str:
        return self.model_dump_json(exclude=self.search_keys, exclude_none=True)
