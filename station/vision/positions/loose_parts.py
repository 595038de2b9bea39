"""The key `loose_parts` of a view: several parts that may lie anywhere in the frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from station.config import Section
from station.domain import MAX_POSITIONS, Array, Fault, InspectionResult, Reason, Verdict, image_size
from station.vision.calibration.shading import ShadingCorrection
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.shapes import mask_of_outlines
from station.vision.geometry.transforms import box_within
from station.vision.locators.locator import FoundObject, Locator
from station.vision.positions.found_position import FoundPosition
from station.vision.steps.cutting import frame_image
from station.vision.steps.step import Step, StepEffect

_LEAST_GAP_PX = 4
"""The blurred edge of a neighbour reaches about this far past its outline."""
_TOUCHES = "The part touches another object, or lies too near to it."


class LooseParts(Section):
    """Parts that lie apart on a plain ground. The regions' locator finds them all, and each gets its own verdict."""

    max_parts: Annotated[int, Field(ge=1, le=MAX_POSITIONS)] = MAX_POSITIONS
    """The largest number of objects in one frame. With more, none is inspected, and the frame is a fault."""

    def find(self, frame: Array, steps: Sequence[Step], shading: ShadingCorrection | None) -> list[FoundPosition]:
        """Every object, from left to right. `steps` are those of a region, up to and with its locator."""
        *before, locator = steps
        assert isinstance(locator, Locator)
        searched = frame_image(frame, shading)
        for step in before:
            searched = step.apply(searched)

        @cache
        def objects(orientation: int) -> list[FoundObject]:
            return locator.find_all(replace(searched, orientation=orientation))

        @cache
        def part(index: int, orientation: int) -> RegionImage:
            return _without_neighbours(objects(orientation), index)

        if not (found := objects(0)):
            raise Fault(Reason.NO_PART, "There is no object of the part's size in the frame.")
        if len(found) > self.max_parts:
            raise Fault(Reason.EXTRA_PART, f"The frame has {len(found)} objects, but max_parts is {self.max_parts}.")
        order = sorted(range(len(found)), key=lambda index: found[index].centre)
        return [
            _position(str(number), found, index, partial(part, index), image_size(frame))
            for number, index in enumerate(order, 1)
        ]


def search_steps(steps: Sequence[Step]) -> Sequence[Step]:
    """The steps up to and with the first locator, if that can find loose parts. Otherwise there are none."""
    for count, step in enumerate(steps, 1):
        if isinstance(step, Locator):
            return steps[:count] if step.finds_loose_parts else ()
    return ()


def without_other_objects(frame: Array, found: Sequence[FoundPosition], name: str) -> Array:
    """A copy of the frame, with ground in place of every object but this one."""
    outlines = {each.name: each.outline for each in found if each.outline is not None}
    if (own := outlines.pop(name, None)) is None:
        raise Fault(Reason.NO_PART, f"Nothing was found at position {name}.")
    return _with_ground_over(frame, list(outlines.values()), own, np.eye(3))


class _FoundPart(Step):
    """Takes the place of the locator, which has found all parts at once."""

    step: str = "found part"
    in_orientation: Callable[[int], RegionImage]

    effect = StepEffect.LOCATE

    def apply(self, region_image: RegionImage) -> RegionImage:
        return self.in_orientation(region_image.orientation)


def _position(
    name: str, found: Sequence[FoundObject], index: int, part: Callable[[int], RegionImage], size: tuple[int, int]
) -> FoundPosition:
    own = found[index]
    box = box_within(size, *map(math.floor, own.outline.min(0)), *map(math.ceil, own.outline.max(0)))
    position = FoundPosition(name, box, own.centre, outline=own.outline)
    try:
        to_frame = part(0).to_frame
    except Fault as fault:
        # Another part that was recognised shows that the picture and the recipe are in order.
        if fault.reason == Reason.NO_PART and any(other.part for other in found):
            detail = f"Rejected: object {name} is not the part, or is several parts that touch. {fault.detail}"
            return replace(position, result=InspectionResult(Verdict.REJECT, Reason.WRONG_PART, detail))
        return replace(position, result=InspectionResult.from_fault(fault))
    angle = math.degrees(math.atan2(to_frame[1, 0], to_frame[0, 0])) % 360
    return replace(position, angle=angle, step=_FoundPart(in_orientation=part))


def _without_neighbours(found: Sequence[FoundObject], index: int) -> RegionImage:
    """The part's image, with ground in place of any other object. A tool must not find a neighbour's hole or code."""
    part = found[index].whole_part()
    if found[index].is_joined:
        raise Fault(Reason.EXTRA_PART, _TOUCHES)
    others = [each.outline for n, each in enumerate(found) if n != index]
    image = _with_ground_over(part.image, others, found[index].outline, np.linalg.inv(part.to_frame))
    return replace(part, image=image, ground=part.ground and replace(part.ground, image=image))


def _with_ground_over(image: Array, others: Sequence[Array], outline: Array, to_image: Array) -> Array:
    """Cover the `others`. It raises a fault if that would also cover a piece of the part, which has this `outline`."""
    if not (covered := mask_of_outlines(others, image_size(image), to_image)).any():
        return image
    near = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _LEAST_GAP_PX + 1,) * 2)
    own, covered = mask_of_outlines([outline], image_size(image), to_image), cv2.dilate(covered, near) > 0
    ground = image[~covered & (cv2.dilate(own, near) == 0)]
    if own[covered].any() or not len(ground):
        raise Fault(Reason.EXTRA_PART, _TOUCHES)
    # Real pixels of the ground keep its noise, which the image checks expect.
    image = image.copy()
    image[covered] = ground[np.arange(np.count_nonzero(covered)) % len(ground)]
    return image
