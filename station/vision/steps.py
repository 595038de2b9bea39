"""Running a region's steps on a frame."""

from dataclasses import replace
from typing import assert_never

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.reasons import Reason
from station.core.steps import MAX_SIDE, Clahe, FindGroove, FindPart, Ignore, Rectangle, Resize, Step, WholeFrame
from station.vision.correction import Shading
from station.vision.cutout import ANY_ANGLE, Cutout, outline_of, placing, transformed
from station.vision.locate import find_groove, find_part

_SAME_CROP_PX = 2
_CENTRED_SHARE = 0.05


def cut_region(
    frame: Array, steps: tuple[Step, ...], shading: Shading | None = None, position: int = 0
) -> tuple[Cutout, Array]:
    """What the model is to see, and the same region before correction and enhancement, for the gates.

    Shading is corrected once the region is located, which costs only the region's pixels.
    `position` counts up to the cutout's `positions`.
    """
    locating = [n for n, step in enumerate(steps, 1) if isinstance(step, Rectangle | FindPart | FindGroove)]
    located = max(locating, default=0)
    enhanced = next((n for n, step in enumerate(steps) if isinstance(step, Clahe)), len(steps))
    cutout = _run(steps[:located], Cutout(frame), position)
    as_shot = _run(steps[located:enhanced], cutout)
    if shading:
        return _run(steps[located:], shading.corrected(cutout)), as_shot.image
    return _run(steps[max(located, enhanced) :], as_shot), as_shot.image


def _run(steps: tuple[Step, ...], cutout: Cutout, position: int = 0) -> Cutout:
    for step in steps:
        cutout = _apply(step, cutout, position)
    return cutout


def _apply(step: Step, cutout: Cutout, position: int) -> Cutout:
    match step:
        case WholeFrame():
            return _whole(cutout, step)
        case Rectangle():
            return _in_each_position(_crop(cutout, step))
        case FindPart():
            return find_part(cutout, step, position)
        case FindGroove():
            return _in_each_position(find_groove(cutout, step))
        case Resize():
            return _resize(cutout, step)
        case Clahe():
            return replace(cutout, image=cv2.createCLAHE(step.clip_limit, (step.grid, step.grid)).apply(cutout.image))
        case Ignore():
            return replace(cutout, ignored=(*cutout.ignored, transformed(outline_of(step), cutout.to_frame)))
        case _:
            assert_never(step)


def _whole(cutout: Cutout, step: WholeFrame) -> Cutout:
    width, height = cutout.size
    for side, size, least, most in (
        ("width", width, step.min_width, step.max_width),
        ("height", height, step.min_height, step.max_height),
    ):
        if not least <= size <= (most or size):
            limit = f"min_{side} is {least}" if size < least else f"max_{side} is {most}"
            raise Fault(Reason.FRAME_MISMATCH, f"the frame is {width}x{height} px, and {limit}")
    return cutout


def _crop(cutout: Cutout, step: Rectangle) -> Cutout:
    (width, height), right, bottom = cutout.size, step.x + step.width, step.y + step.height
    if right > width or bottom > height:
        raise Fault(Reason.FRAME_MISMATCH, f"the rectangle ends at ({right}, {bottom}), outside {width}x{height} px")
    return cutout.cropped(step.x, step.y, step.width, step.height)


def _in_each_position(crop: Cutout) -> Cutout:
    """Unless a crop of a symmetric part shows the same piece in every position, it has to be made in each."""
    if not (symmetry := crop.symmetry):
        return crop
    corners = transformed(np.array([(0, 0), crop.size]), np.linalg.inv(symmetry.to_frame) @ crop.to_frame)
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


def _resize(cutout: Cutout, step: Resize) -> Cutout:
    width, height = cutout.size
    scale = step.width / width if step.width else (step.height or height) / height
    size = (step.width or max(1, round(width * scale)), step.height or max(1, round(height * scale)))
    if max(size) > MAX_SIDE:
        raise Fault(Reason.FRAME_MISMATCH, f"{width}x{height} px would be resized to {size[0]}x{size[1]}")
    across, down = width / size[0], height / size[1]
    beyond = tuple(pixels / shrink for pixels, shrink in zip(cutout.beyond, (across, down) * 2, strict=True))
    return replace(cutout.moved(resized(cutout.image, size), placing(0, 0, across, down)), beyond=beyond)


def resized(image: Array, size: tuple[int, int]) -> Array:
    # Plain interpolation skips pixels when it shrinks by much, and a thin crack with them.
    shrink = max(image.shape[1] / size[0], image.shape[0] / size[1])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrink > 1.25 else cv2.INTER_LINEAR)
