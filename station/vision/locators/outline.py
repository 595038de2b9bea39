"""The locator `part`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from station.domain import Array, Fault, Reason, as_8_bit, as_grey, image_size
from station.vision.geometry.region_image import RegionImage, Symmetry
from station.vision.geometry.transforms import rotation, shift_and_scale, transform_points, warp_image
from station.vision.locators.locator import FoundObject, GreyLevel, Locator, SizeLimits
from station.vision.locators.pose import find_pose

_SAMPLES_ACROSS = 128
_EXTRA_PART_SHARE = 0.25
_MAX_BLOBS_TRACED = 60_000
_SAMPLES_FOR_A_BLOB = 16


class OutlineLocator(Locator):
    """Finds the part by its outline, and turns it so that its long side lies across the image.

    It is a fault if there is no part of the right size, if the part touches the frame's edge, or if there are two.
    """

    step: Literal["part"]
    threshold: GreyLevel
    """The grey level that separates the part from the ground."""
    polarity: Literal["bright", "dark"] = "bright"
    """Whether the part is brighter or darker than the ground."""
    length_px: SizeLimits
    """The smallest and the largest length of the part."""
    width_px: SizeLimits
    """The smallest and the largest width of the part."""
    min_fill: Annotated[float, Field(ge=0.1, lt=1)] = 0.75
    """The share of the rectangle around the part that the part must fill. A disc fills 0.785."""
    margin_px: Annotated[int, Field(ge=0, le=1000)] = 8
    """How many pixels of the ground are kept on each side of the part."""
    feed_angle: Annotated[float, Field(ge=-180, le=360)] | None = None
    """Set this if every part arrives at about the same angle. It is in degrees, clockwise from the image's rows."""

    search_keys: ClassVar = {"threshold", "polarity", "length_px", "width_px", "min_fill"}
    finds_loose_parts = True

    def apply(self, region_image: RegionImage) -> RegionImage:
        mask, stride = self._part_mask(region_image)
        blobs, large = self._outlines(mask)
        if not blobs:
            raise Fault(Reason.NO_PART, f"Nothing in the frame is {self.polarity}er than {self.threshold}.")
        if len(large) > 1:
            raise Fault(Reason.EXTRA_PART, f"There are {len(large)} large objects in the frame.")
        return self._cut_out(region_image, max(blobs, key=cv2.contourArea), mask, stride, "largest object")

    def find_all(self, region_image: RegionImage) -> list[FoundObject]:
        (mask, stride), found = self._part_mask(region_image), []
        for outline in self._outlines(mask)[1]:
            in_frame = transform_points(outline.reshape(-1, 2) * stride + 0.5, region_image.to_frame)
            # A neighbour in the rectangle around the part must not change which of its ends is the heavier one.
            own = cv2.fillPoly(np.zeros_like(mask), [outline], (255,)) & mask
            try:
                found.append(
                    FoundObject.of(in_frame, self._cut_out(region_image, outline, own, stride, "object"), None)
                )
            except Fault as fault:
                found.append(FoundObject.of(in_frame, None, fault))
        return found

    def _cut_out(self, region_image: RegionImage, outline: Array, mask: Array, stride: int, name: str) -> RegionImage:
        self._require_whole_part(outline, image_size(mask), stride, name)
        pose = find_pose(outline, mask, self.feed_angle)
        if region_image.orientation and pose.orientations > 1:
            pose = pose.turned(region_image.orientation * 4 // pose.orientations)
        width, height = (round((side + 1) * stride) + 2 * self.margin_px for side in (pose.length, pose.width))
        from_centre = shift_and_scale(*(place * stride + 0.5 for place in pose.centre)) @ rotation(pose.angle)
        to_here = from_centre @ shift_and_scale(-width / 2, -height / 2)
        part = region_image.moved(warp_image(region_image.image, to_here, (width, height), cv2.INTER_LINEAR), to_here)
        to_frame = region_image.to_frame @ from_centre
        symmetry = Symmetry(pose.orientations, to_frame, pose.centre_error * stride, len(region_image.ignored))
        return replace(part, symmetry=None if pose.orientations == 1 else symmetry, beyond=(-self.margin_px,) * 4)

    def _part_mask(self, region_image: RegionImage) -> tuple[Array, int]:
        """The mask, and its stride. Every few pixels are enough to find the part, and take a fraction of the time."""
        stride = max(1, min(self.width_px[0] // _SAMPLES_ACROSS, *region_image.size))
        width, height = (side // stride for side in region_image.size)
        whole_strides = region_image.image[: height * stride, : width * stride]
        sampled = cv2.resize(whole_strides, (width, height), interpolation=cv2.INTER_NEAREST)
        mode = cv2.THRESH_BINARY if self.polarity == "bright" else cv2.THRESH_BINARY_INV
        mask = cv2.threshold(as_8_bit(as_grey(sampled)), self.threshold, 255, mode)[1]
        return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), stride

    def _outlines(self, mask: Array) -> tuple[Sequence[Array], list[Array]]:
        """The outlines of all blobs, and those that are too large for a speck of dirt."""
        smallest_part = self.length_px[0] * self.width_px[0] / max(1, self.width_px[0] // _SAMPLES_ACROSS) ** 2
        if _has_many_specks(mask):
            mask = _without_specks(mask, _EXTRA_PART_SHARE * smallest_part)
        blobs = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return blobs, [blob for blob in blobs if cv2.contourArea(blob) > _EXTRA_PART_SHARE * smallest_part]

    def _require_whole_part(self, outline: Array, mask_size: tuple[int, int], stride: int, name: str) -> None:
        width, length = sorted(cv2.minAreaRect(outline)[1])
        fill = cv2.contourArea(outline) / max(length * width, 1)
        # On average, the sampling misses half a stride at each side.
        length, width = (length + 1) * stride, (width + 1) * stride
        if not (self.length_px[0] <= length <= self.length_px[1] and self.width_px[0] <= width <= self.width_px[1]):
            found, wanted = f"{length:.0f} by {width:.0f}", "{}-{} by {}-{}".format(*self.length_px, *self.width_px)
            raise Fault(Reason.NO_PART, f"The {name} is {found} px, but the part must be {wanted}.")
        left, top, across, down = cv2.boundingRect(outline)
        if min(left, top) == 0 or left + across == mask_size[0] or top + down == mask_size[1]:
            raise Fault(Reason.PART_CUT_OFF, "The part touches the edge of the frame.")
        if fill < self.min_fill:
            detail = f"The object fills {fill:.3f} of its rectangle, but min_fill is {self.min_fill:g}."
            raise Fault(Reason.NO_PART, detail)


def _has_many_specks(mask: Array) -> bool:
    """Whether it could take long to trace every blob. It counts top left corners, as each blob has at least one."""
    if mask.size <= _MAX_BLOBS_TRACED * _SAMPLES_FOR_A_BLOB:
        return False
    return bool(np.count_nonzero(mask[1:, 1:] > (mask[:-1, 1:] | mask[1:, :-1])) > _MAX_BLOBS_TRACED)


def _without_specks(mask: Array, min_box_area: float) -> Array:
    """The largest blob is always kept, so that a fault can give its size."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(mask)
    boxes = stats[:, cv2.CC_STAT_WIDTH] * stats[:, cv2.CC_STAT_HEIGHT]
    boxes[0] = 0
    kept = boxes > min_box_area
    kept[boxes.argmax()] = True
    return np.asarray(kept.view(np.uint8).take(blobs.astype(np.intp)))
