"""Describes a buffer that the camera has delivered, and converts its pixels and its counters."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from pypylon import genicam

from station.devices.cameras.basler.families import Chunk
from station.domain.arrays import Array
from station.domain.errors import Fault

COUNT_WRAP = 65536
# OpenCV's two-letter names are offset from Basler's by a pixel; the four-letter ones are not.
_MOSAICS = {
    "RG": cv2.COLOR_BayerRGGB2GRAY,
    "BG": cv2.COLOR_BayerBGGR2GRAY,
    "GR": cv2.COLOR_BayerGRBG2GRAY,
    "GB": cv2.COLOR_BayerGBRG2GRAY,
}


@dataclass(frozen=True)
class GrabbedBuffer:
    """Holds one image from pylon, or its fault, with the camera's timestamp and counters.

    `numbers` is empty for a damaged image. `exposed_ms` is None if the image has no timestamp.
    """

    image: Array | Fault
    ticks: int
    exposed_ms: float | None
    block: int
    numbers: Mapping[Chunk, int] = field(default_factory=dict)


RetrieveBuffer = Callable[[float], GrabbedBuffer | None]
"""Waits for the next buffer, until a time on the station's clock."""


def read_chunks(result: Any, chunks: Iterable[Chunk]) -> dict[Chunk, int] | None:
    """Returns the value of each chunk, or None if one is missing."""
    numbers = {}
    try:
        for chunk in chunks:
            if not result.IsChunkDataAvailable():
                return None
            if chunk.counter:
                result.GetChunkNode("ChunkCounterSelector").SetValue(chunk.counter)
            numbers[chunk] = result.GetChunkNode(chunk.node).GetValue()
    except genicam.GenericException:
        return None
    return numbers


def to_grey(raw: Array, pixel_format: str) -> Array:
    if pixel_format.endswith("12"):
        raw = (raw >> 4).astype(np.uint8)
    if pixel_format.startswith("Bayer"):
        return cv2.cvtColor(raw, _MOSAICS[pixel_format[5:7]])
    return raw
