"""Compressing a frame for the image store.

The result has the frame's size, so that defects, labels and the recipe's steps still fit it. Outside the
inspected regions, each block of 8 by 8 pixels has only its mean, which takes almost no space in a JPEG file.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from station.domain import Array, CompressedImage, ImageMetrics, as_8_bit
from station.recipe import Region, View
from station.system import encode_image
from station.vision.geometry import transform_points
from station.vision.steps import StepEffect

_BLOCK = 8
_MARGIN = 16
_LONGEST_JPEG_SIDE = 65_500


def compress_frame(frame: Array, view: View, image_metrics: Sequence[ImageMetrics], quality: int) -> CompressedImage:
    """All of the frame keeps its detail if the place of a region is not known, or if it shows several parts."""
    frame = as_8_bit(frame)
    by_region = {
        metrics.region: metrics for metrics in image_metrics if metrics.view == view.name and not metrics.position
    }
    areas = [_area(region, by_region.get(region.name)) for region in view.regions]
    if None not in areas and min(frame.shape[:2]) >= _BLOCK:
        coarse = _block_means(frame)
        for area in areas:
            coarse[area] = frame[area]
        frame = coarse
    if max(frame.shape) > _LONGEST_JPEG_SIDE:
        return CompressedImage(".png", encode_image(frame, ".png"))
    return CompressedImage(".jpg", cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes())


def _area(region: Region, metrics: ImageMetrics | None) -> tuple[slice, slice] | None:
    """The rows and columns that teaching needs to cut the region out again, in whole blocks."""
    cuts = [step.effect for step in region.steps if step.effect.cuts_out]
    # A piece of a part can only be found again from the outline of the whole part.
    is_piece = StepEffect.LOCATE in cuts[:-1]
    if metrics is None or metrics.to_frame is None or not cuts or is_piece:
        return None
    corners = transform_points(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * metrics.size, metrics.to_frame)
    left, top = (np.floor((corners.min(0) - _MARGIN) / _BLOCK).clip(0).astype(int) * _BLOCK).tolist()
    right, bottom = (np.ceil((corners.max(0) + _MARGIN) / _BLOCK).astype(int) * _BLOCK).tolist()
    return slice(top, bottom), slice(left, right)


def _block_means(frame: Array) -> Array:
    height, width = frame.shape[:2]
    across, down = width // _BLOCK, height // _BLOCK
    means = cv2.resize(frame[: down * _BLOCK, : across * _BLOCK], (across, down), interpolation=cv2.INTER_AREA)
    means = cv2.copyMakeBorder(means, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    rows = cv2.resize(means, ((across + 1) * _BLOCK, down + 1), interpolation=cv2.INTER_NEAREST)
    return np.repeat(rows[:, :width], _BLOCK, axis=0)[:height]
