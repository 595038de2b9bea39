"""Resizing a region's image to what its model takes."""

from dataclasses import dataclass

import cv2
import numpy as np

from station.config.cameras import MAX_SIDE
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.vision.geometry.transforms import resize_image, shift_and_scale
from station.vision.model_spec import ModelInput

_LETTERBOX_GREY = 114


@dataclass(frozen=True)
class ResizedInput:
    """A region's image at the model's scale. `content` (x, y, width, height) is its place within any grey bars."""

    image: Array
    content: tuple[int, int, int, int]
    to_region: Array


def resize_for_model(region: Array, spec: ModelInput) -> ResizedInput:
    """What the model sees of a region, before padding and tiling."""
    height, width = region.shape
    x = y = 0
    if not spec.size or not spec.resizes:
        size = _scaled_size(region, spec.scale)
        image = region if size == (width, height) else resize_image(region, size)
    elif spec.fit == "letterbox":
        size = _scaled_size(region, min(spec.size[0] / width, spec.size[1] / height))
        x, y = (spec.size[0] - size[0]) // 2, (spec.size[1] - size[1]) // 2
        image = np.full(spec.size[::-1], _LETTERBOX_GREY, np.uint8)
        # Models that expect a letterbox were trained on plain interpolation, however much it shrinks.
        image[y : y + size[1], x : x + size[0]] = cv2.resize(region, size, interpolation=cv2.INTER_LINEAR)
    else:
        size = spec.size
        image = resize_image(region, size)
    return ResizedInput(
        image, (x, y, *size), shift_and_scale(0, 0, width / size[0], height / size[1]) @ shift_and_scale(-x, -y)
    )


def _scaled_size(region: Array, scale: float) -> tuple[int, int]:
    height, width = (max(1, round(side * scale)) for side in region.shape)
    if scale > 1 and max(width, height) > MAX_SIDE:
        raise Fault(Reason.FRAME_MISMATCH, f"the model's input.scale would make the region {width}x{height} px")
    return width, height
