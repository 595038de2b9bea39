"""Placing each frame of a line-scan camera within its part, from the camera's counters alone."""

from station.config.cameras import LineScan
from station.devices.cameras.basler.buffer import COUNT_WRAP, GrabbedBuffer
from station.devices.cameras.basler.line_scan_setup import StripChunks
from station.devices.cameras.basler.strip_joiner import Strip
from station.domain.arrays import Array

_WRAP = 2**32


class StripReader:
    """For one start of grabbing. `parts` continues the count of edges for a camera that keeps none."""

    def __init__(self, scan: LineScan, chunks: StripChunks, wired: bool, parts_before: int) -> None:
        self.parts = self._parts_before = parts_before
        self._scan = scan
        self._chunks = chunks
        self._wired = wired
        self._origin: int | None = None
        self._serial = 0
        self._missed = 0

    def serial_of(self, counter: int) -> int:
        """From 0 at the start of grabbing, and without the counter's wrap."""
        return self._serial + (counter - (self._origin or 0) - self._serial) % _WRAP

    def read(self, frame: GrabbedBuffer, pixels: Array, exposed_ms: float) -> Strip:
        chunks, numbers = self._chunks, frame.numbers
        if self._origin is None:
            # GigE block IDs start at 1, which tells whether strips were lost before this one.
            self._origin = numbers[chunks.serial] - (frame.block - 1)
        self._serial = self.serial_of(numbers[chunks.serial])
        if chunks.edges and chunks.index:
            part, index = numbers[chunks.edges], numbers[chunks.index] - chunks.first_index
        else:
            part, index = divmod(self._serial, self._scan.strips)
        self.parts = numbers[chunks.edges] if chunks.edges else self._parts_before + part + 1
        count = self.parts % COUNT_WRAP if self._wired else None
        return Strip(part, index, self._serial, pixels, self._lines_missed(frame), exposed_ms, count)

    def _lines_missed(self, frame: GrabbedBuffer) -> int:
        total = frame.numbers[self._chunks.missed] if self._chunks.missed else 0
        before, self._missed = self._missed, total if self._chunks.missed_adds_up else 0
        return (total - before) % _WRAP
