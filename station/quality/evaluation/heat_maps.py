"""Joins the heat maps of an image's regions and tiles into one small picture of the whole frame."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array
from station.vision.findings import HeatMap
from station.vision.geometry import shift_and_scale, warp_image

_SIDE = 300


@dataclass(frozen=True)
class FrameHeatMap:
    """One model's response over a frame, as a PNG file. It is 0 at the median response, and 255 at the highest."""

    model: str
    png: bytes

    @property
    def levels(self) -> Array:
        return np.asarray(cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_GRAYSCALE))


def frame_heat_maps(maps: Iterable[tuple[str, HeatMap, Array]], frame_size: tuple[int, int]) -> list[FrameHeatMap]:
    """Each of the `maps` comes with the name of its model, and with the transform from its region to the frame."""
    width, height = (max(1, round(side * _SIDE / max(frame_size))) for side in frame_size)
    to_frame = shift_and_scale(0, 0, frame_size[0] / width, frame_size[1] / height)
    joined: dict[str, Array] = defaultdict(lambda: np.full((height, width), -np.inf, np.float32))
    for model, heat, region_to_frame in maps:
        to_cells = np.linalg.inv(region_to_frame @ heat.to_region) @ to_frame
        # A peak that is smaller than a pixel of the picture must not get lost.
        reach = 2 * math.ceil((np.abs(to_cells[:2, :2]).sum(1).max() - 1) / 2) + 1
        values = cv2.dilate(heat.values.max(0).astype(np.float32), np.ones((reach, reach), np.uint8))
        inside = np.pad(np.ones(values.shape, np.uint8), 1)
        covered = warp_image(inside, shift_and_scale(1, 1) @ to_cells, (width, height), cv2.INTER_NEAREST) > 0
        warped = warp_image(values, to_cells, (width, height), cv2.INTER_LINEAR)
        np.maximum(joined[model], warped, out=joined[model], where=covered)
    return [FrameHeatMap(model, _as_png(values)) for model, values in joined.items() if np.isfinite(values).any()]


def _as_png(values: Array) -> bytes:
    usual = np.median(values[np.isfinite(values)])
    levels = 255 * (values - usual).clip(0) / max(values.max() - usual, 1e-12)
    return cv2.imencode(".png", levels.round().astype(np.uint8))[1].tobytes()
