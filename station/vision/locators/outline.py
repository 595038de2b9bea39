"""Finding the part, or its groove, in a frame."""

from dataclasses import replace

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.steps import GrooveLocator, OutlineLocator
from station.vision.geometry.region_image import RegionImage, Symmetry
from station.vision.geometry.transforms import rotation, shift_and_scale, warp_image
from station.vision.locators.pose import find_pose

_SAMPLES_ACROSS = 128
_EXTRA_PART_SHARE = 0.25
_MOST_BLOBS_TRACED = 60_000
_SAMPLES_FOR_A_BLOB = 16


def find_part(region_image: RegionImage, step: OutlineLocator, position: int = 0) -> RegionImage:
    """Cut out the part, straightened. Anything but exactly one whole part is a fault.

    Where the outline looks alike in several positions, `position` chooses among them.
    """
    # Every few pixels are enough to place the part, and cost a fraction of the full frame.
    stride = max(1, min(step.width_px[0] // _SAMPLES_ACROSS, *region_image.size))
    size = (region_image.size[0] // stride, region_image.size[1] // stride)
    sampled = cv2.resize(
        region_image.image[: size[1] * stride, : size[0] * stride], size, interpolation=cv2.INTER_NEAREST
    )
    mode = cv2.THRESH_BINARY if step.polarity == "bright" else cv2.THRESH_BINARY_INV
    solid = cv2.threshold(sampled, step.threshold, 255, mode)[1]
    solid = cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    outline = _only_blob(solid, step)

    width, length = sorted(cv2.minAreaRect(outline)[1])
    fill = cv2.contourArea(outline) / max(length * width, 1)
    # Sampling misses half a stride at each side, on average.
    length, width = (length + 1) * stride, (width + 1) * stride
    if not (step.length_px[0] <= length <= step.length_px[1] and step.width_px[0] <= width <= step.width_px[1]):
        limits = "{}-{} by {}-{}".format(*step.length_px, *step.width_px)
        raise Fault(Reason.NO_PART, f"the largest object is {length:.0f} by {width:.0f} px; the part is {limits}")
    left, top, across, down = cv2.boundingRect(outline)
    if min(left, top) == 0 or left + across == size[0] or top + down == size[1]:
        raise Fault(Reason.PART_CUT_OFF, "the part touches the edge of the frame")
    if fill < step.min_fill:
        raise Fault(Reason.NO_PART, f"the object fills {fill:.3f} of its rectangle, and min_fill is {step.min_fill:g}")

    pose = find_pose(outline, solid, step.feed_angle)
    if position and pose.positions > 1:
        pose = pose.turned(position * 4 // pose.positions)
    across, down = (round((side + 1) * stride) + 2 * step.margin_px for side in (pose.length, pose.width))
    from_centre = shift_and_scale(pose.centre[0] * stride + 0.5, pose.centre[1] * stride + 0.5) @ rotation(pose.angle)
    to_here = from_centre @ shift_and_scale(-across / 2, -down / 2)
    symmetry = Symmetry(
        pose.positions, region_image.to_frame @ from_centre, pose.slack * stride, len(region_image.ignored)
    )
    part = region_image.moved(warp_image(region_image.image, to_here, (across, down), cv2.INTER_LINEAR), to_here)
    return replace(part, symmetry=None if pose.positions == 1 else symmetry, beyond=(-step.margin_px,) * 4)


def _only_blob(solid: Array, step: OutlineLocator) -> Array:
    smallest_part = step.length_px[0] * step.width_px[0] / max(1, step.width_px[0] // _SAMPLES_ACROSS) ** 2
    if _is_speckled(solid):
        solid = _without_specks(solid, _EXTRA_PART_SHARE * smallest_part)
    blobs = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not blobs:
        raise Fault(Reason.NO_PART, f"nothing in the frame is {step.polarity}er than {step.threshold}")
    areas = np.array([cv2.contourArea(blob) for blob in blobs])
    if (large := np.count_nonzero(areas > _EXTRA_PART_SHARE * smallest_part)) > 1:
        raise Fault(Reason.EXTRA_PART, f"{large} large objects are in the frame")
    return blobs[int(areas.argmax())]


def _is_speckled(solid: Array) -> bool:
    """Whether tracing every blob could take long. Each has a top left corner."""
    if solid.size <= _MOST_BLOBS_TRACED * _SAMPLES_FOR_A_BLOB:
        return False
    return bool(np.count_nonzero(solid[1:, 1:] > (solid[:-1, 1:] | solid[1:, :-1])) > _MOST_BLOBS_TRACED)


def _without_specks(solid: Array, least_box: float) -> Array:
    """The largest blob stays in any case, for the fault to describe."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(solid)
    boxes = stats[:, cv2.CC_STAT_WIDTH] * stats[:, cv2.CC_STAT_HEIGHT]
    boxes[0] = 0
    kept = boxes > least_box
    kept[boxes.argmax()] = True
    return np.asarray(kept.view(np.uint8).take(blobs.astype(np.intp)))


def find_groove(region_image: RegionImage, step: GrooveLocator) -> RegionImage:
    """Cut out the band between the two brightest ridges that lie a groove's width apart."""
    horizontal = step.direction == "horizontal"
    profile = cv2.reduce(region_image.image, int(horizontal), cv2.REDUCE_AVG, dtype=cv2.CV_32F).reshape(1, -1)
    profile = cv2.GaussianBlur(profile, (0, 0), 1.5)
    # A ridge is what stands above its surroundings on both sides, whatever the shading.
    reach = np.ones((1, max(3, step.width_px[0] | 1)), np.uint8)
    height = cv2.morphologyEx(profile, cv2.MORPH_TOPHAT, reach)
    is_peak = (height >= step.min_edge) & (height == cv2.dilate(height, reach)) & (height > np.roll(height, 1))
    ridges = np.flatnonzero(is_peak)
    apart = ridges[None, :] - ridges[:, None]
    strength = np.minimum.outer(height[0, ridges], height[0, ridges])
    strength[(apart < step.width_px[0]) | (apart > step.width_px[1])] = 0
    if not strength.any():
        wanted = "two that are {}-{} px apart".format(*step.width_px)
        raise Fault(Reason.NO_PART, f"found {len(ridges)} bright edges, but not {wanted}")
    first, second = ridges[list(np.unravel_index(strength.argmax(), strength.shape))].tolist()
    start, end = max(0, first - step.margin_px), min(profile.size, second + 1 + step.margin_px)
    (left, top, right, bottom), before, after = region_image.beyond, start - first, second + 1 - end
    if horizontal:
        return replace(
            region_image.cropped(0, start, region_image.size[0], end - start), beyond=(left, before, right, after)
        )
    return replace(
        region_image.cropped(start, 0, end - start, region_image.size[1]), beyond=(before, top, after, bottom)
    )
