"""A buffer from the camera, with what the camera says about it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pypylon import genicam

from station.devices.cameras.basler.families import Chunk
from station.domain.arrays import Array
from station.domain.errors import Fault

COUNT_WRAP = 65536


@dataclass(frozen=True)
class GrabbedBuffer:
    """Only a sound frame has `numbers`. `exposed_ms` is None without a timestamp."""

    image: Array | Fault
    ticks: int
    exposed_ms: float | None
    block: int
    numbers: Mapping[Chunk, int] = field(default_factory=dict)


RetrieveBuffer = Callable[[float], GrabbedBuffer | None]
"""The next frame, waited for until a time on the station's clock."""


def read_chunks(result: Any, chunks: Iterable[Chunk]) -> dict[Chunk, int] | None:
    """None if one is missing."""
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
