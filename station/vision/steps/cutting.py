"""Running a region's steps on a frame."""

from dataclasses import replace
from typing import assert_never

import cv2
import numpy as np

from station.config.cameras import MAX_SIDE
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.steps import (
    ClaheStep,
    FrameSizeStep,
    GrooveLocator,
    IgnoreStep,
    OutlineLocator,
    RectangleStep,
    ResizeStep,
    Step,
)
from station.vision.calibration.shading import ShadingCorrection
from station.vision.geometry.region_image import ANY_ANGLE, RegionImage, outline_of
from station.vision.geometry.transforms import resize_image, shift_and_scale, transform_points
from station.vision.locators.outline import find_groove, find_part

_SAME_CROP_PX = 2
_CENTRED_SHARE = 0.05


def cut_region(
    frame: Array, steps: tuple[Step, ...], shading: ShadingCorrection | None = None, position: int = 0
) -> tuple[RegionImage, Array]:
    """What the model is to see, and the same region before correction and enhancement, for the gates.

    Shading is corrected once the region is located, which costs only the region's pixels.
    `position` counts up to the cutout's `positions`.
    """
    locating = [
        n for n, step in enumerate(steps, 1) if isinstance(step, RectangleStep | OutlineLocator | GrooveLocator)
    ]
    located = max(locating, default=0)
    enhanced = next((n for n, step in enumerate(steps) if isinstance(step, ClaheStep)), len(steps))
    region_image = _run(steps[:located], RegionImage(frame), position)
    as_shot = _run(steps[located:enhanced], region_image)
    if shading:
        return _run(steps[located:], shading.corrected(region_image)), as_shot.image
    return _run(steps[max(located, enhanced) :], as_shot), as_shot.image


def _run(steps: tuple[Step, ...], region_image: RegionImage, position: int = 0) -> RegionImage:
    for step in steps:
        region_image = _apply(step, region_image, position)
    return region_image


def _apply(step: Step, region_image: RegionImage, position: int) -> RegionImage:
    match step:
        case FrameSizeStep():
            return _whole(region_image, step)
        case RectangleStep():
            return _in_each_position(_crop(region_image, step))
        case OutlineLocator():
            return find_part(region_image, step, position)
        case GrooveLocator():
            return _in_each_position(find_groove(region_image, step))
        case ResizeStep():
            return _resize(region_image, step)
        case ClaheStep():
            return replace(
                region_image, image=cv2.createCLAHE(step.clip_limit, (step.grid, step.grid)).apply(region_image.image)
            )
        case IgnoreStep():
            return replace(
                region_image, ignored=(*region_image.ignored, transform_points(outline_of(step), region_image.to_frame))
            )
        case _:
            assert_never(step)


def _whole(region_image: RegionImage, step: FrameSizeStep) -> RegionImage:
    width, height = region_image.size
    for side, size, least, most in (
        ("width", width, step.min_width, step.max_width),
        ("height", height, step.min_height, step.max_height),
    ):
        if not least <= size <= (most or size):
            limit = f"min_{side} is {least}" if size < least else f"max_{side} is {most}"
            raise Fault(Reason.FRAME_MISMATCH, f"the frame is {width}x{height} px, and {limit}")
    return region_image


def _crop(region_image: RegionImage, step: RectangleStep) -> RegionImage:
    (width, height), right, bottom = region_image.size, step.x + step.width, step.y + step.height
    if right > width or bottom > height:
        raise Fault(Reason.FRAME_MISMATCH, f"the rectangle ends at ({right}, {bottom}), outside {width}x{height} px")
    return region_image.cropped(step.x, step.y, step.width, step.height)


def _in_each_position(crop: RegionImage) -> RegionImage:
    """Unless a crop of a symmetric part shows the same piece in every position, it has to be made in each."""
    if not (symmetry := crop.symmetry):
        return crop
    corners = transform_points(np.array([(0, 0), crop.size]), np.linalg.inv(symmetry.to_frame) @ crop.to_frame)
    # A half turn leaves a centred crop in its place, and a quarter turn a centred square.
    off = float(np.abs(corners.sum(0)).max() if symmetry.positions == 2 else np.ptp(corners * [[-1], [1]]))
    if symmetry.positions != ANY_ANGLE:
        return crop if off <= _SAME_CROP_PX else replace(crop, symmetry=None, positions=symmetry.positions)
    if off > _CENTRED_SHARE * np.ptp(corners):
        raise Fault(
            Reason.FRAME_MISMATCH,
            "the part's outline does not show its angle, so the crop after the part step could land anywhere on it; "
            "crop a square around the part's centre, or set feed_angle if every part arrives at one angle",
        )
    return crop


def _resize(region_image: RegionImage, step: ResizeStep) -> RegionImage:
    width, height = region_image.size
    scale = step.width / width if step.width else (step.height or height) / height
    size = (step.width or max(1, round(width * scale)), step.height or max(1, round(height * scale)))
    if max(size) > MAX_SIDE:
        raise Fault(Reason.FRAME_MISMATCH, f"{width}x{height} px would be resized to {size[0]}x{size[1]}")
    across, down = width / size[0], height / size[1]
    beyond = tuple(pixels / shrink for pixels, shrink in zip(region_image.beyond, (across, down) * 2, strict=True))
    return replace(
        region_image.moved(resize_image(region_image.image, size), shift_and_scale(0, 0, across, down)), beyond=beyond
    )
