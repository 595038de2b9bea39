"""Carries frames from a simulated camera to the driver."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from pypylon import genicam

from station.domain import Array
from station.sim.cameras.nodes import NodeDefinition, SimulatedNodeMap, SimulatedParameter, choice
from station.system import now_ms

_FRAMES_REMEMBERED = 8


@dataclass(frozen=True)
class SimulatedGrabResult:
    """Stands in for pylon's grab result. Without pixels, it means a timeout."""

    pixels: Array | None = None
    ticks: int = 0
    chunks: dict[str, int] = field(default_factory=dict)
    block: int = 0
    succeeded: bool = True
    pool: set[int] = field(default_factory=set)

    def IsValid(self) -> bool:
        return self.pixels is not None

    def GrabSucceeded(self) -> bool:
        return self.succeeded

    def GetErrorDescription(self) -> str:
        return ""

    def GetArray(self) -> Array:
        return np.array(self.pixels)

    def GetImageMemoryView(self) -> memoryview:
        return self._buffer.data

    def GetHeight(self) -> int:
        return len(self._buffer)

    def GetWidth(self) -> int:
        return len(self._buffer[0])

    def GetPaddingX(self) -> int:
        return 0

    @cached_property
    def _buffer(self) -> Array:
        return np.array(self.pixels, order="C")

    def GetTimeStamp(self) -> int:
        return self.ticks

    def GetBlockID(self) -> int:
        return self.block

    def IsChunkDataAvailable(self) -> bool:
        return bool(self.chunks)

    def GetChunkNode(self, name: str) -> SimulatedParameter:
        return SimulatedParameter(self._chunk_nodes, name, lambda: None)

    @cached_property
    def _chunk_nodes(self) -> SimulatedNodeMap:
        table = {key: NodeDefinition(value, read_only=True) for key, value in self.chunks.items() if "Chunk" in key}
        if counters := {key: value for key, value in self.chunks.items() if "Chunk" not in key}:
            table["ChunkCounterSelector"] = choice(" ".join(counters))
            table["ChunkCounterValue"] = NodeDefinition(0, selector="ChunkCounterSelector", defaults=counters)
        return SimulatedNodeMap(table)

    def Release(self) -> None:
        self.pool.discard(id(self))


class ImageStream:
    """Queues frames, and can lose, damage or delay them. Callers hold the lock `changed`, except for `retrieve`."""

    def __init__(self, gige: bool) -> None:
        self.changed = threading.Condition()
        self.delay_ms = 0.0
        self.hang_s = 0.0
        self.frame_faults: deque[str] = deque()
        self._gige = gige
        self.frozen_frames: deque[Array] = deque()
        self.latest: deque[Array] = deque(maxlen=_FRAMES_REMEMBERED)
        self._queue: deque[tuple[float, SimulatedGrabResult]] = deque()
        self.restart(0)

    def restart(self, buffers: int) -> None:
        self._queue.clear()
        self._buffers = buffers
        self._in_use: set[int] = set()
        self._sent = 0

    def send(self, pixels: Array, ticks: int, chunks: dict[str, int], ready_ms: float) -> None:
        block = self._sent % 65535 + 1 if self._gige else self._sent
        self._sent += 1
        fault = self.frame_faults.popleft() if self.frame_faults else None
        if fault == "lost" or len(self._in_use) >= self._buffers:
            return
        if self.frozen_frames:
            pixels = self.frozen_frames[0]
            self.frozen_frames.rotate(-1)
        if fault == "failed":
            pixels = self.latest[-1] if self.latest and self.latest[-1].shape == pixels.shape else np.zeros_like(pixels)
        result = SimulatedGrabResult(pixels, ticks, chunks, block, succeeded=fault != "failed", pool=self._in_use)
        self.latest.append(pixels)
        self._in_use.add(id(result))
        self._queue.append((ready_ms + self.delay_ms, result))
        self.changed.notify_all()

    def retrieve(self, timeout_ms: Any) -> SimulatedGrabResult:
        if type(timeout_ms) is not int or timeout_ms < 0:
            raise genicam.InvalidArgumentException(f"{timeout_ms!r} is not a valid timeout")
        with self.changed:
            hang_s, self.hang_s = self.hang_s, 0.0
        if hang_s:
            time.sleep(hang_s)
        until_ms = now_ms() + timeout_ms
        with self.changed:
            while True:
                due_ms = self._queue[0][0] if self._queue else float("inf")
                if due_ms <= (now := now_ms()):
                    return self._queue.popleft()[1]
                if until_ms <= now:
                    return SimulatedGrabResult()
                self.changed.wait((min(due_ms, until_ms) - now) / 1000)
