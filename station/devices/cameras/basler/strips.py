"""Joins the strips of a line scan into one image for each part. It does no I/O and reads no clock."""

from dataclasses import dataclass

import numpy as np

from station.config import LineScan
from station.devices.cameras.basler.buffer import COUNT_WRAP, GrabbedBuffer
from station.devices.cameras.basler.line_scan_setup import StripChunks
from station.devices.cameras.camera import Shot
from station.domain import Array, Fault, Reason

_WRAP = 2**32


@dataclass(frozen=True)
class Strip:
    """Holds some scan lines of a part. `serial` counts all the camera's strips, and `index` those of this part."""

    part: int
    index: int
    serial: int
    pixels: Array
    lines_missed: int
    exposed_ms: float
    count: int | None


class StripJoiner:
    """Joins strips, and gives exactly one shot for each part of which a strip arrived.

    `last` is the latest strip of the part that is being joined.
    """

    def __init__(self, scan: LineScan) -> None:
        self._scan = scan
        self._part: int | None = None
        self._begun: tuple[Strip, Array] | None = None
        self._strips = self.lines = 0
        self.last: Strip | None = None

    def add(self, strip: Strip) -> list[Shot]:
        shots = []
        if strip.part != self._part:
            self._part = strip.part
            shots = self.end(strips_made=strip.serial - strip.index - 1)
            shots += self.fail_part(Reason.LINES_LOST, "the part's last strip is missing")
        elif not self._strips:
            return []  # this part has already had its shot
        self._place(strip)
        return shots + self._check(strip)

    def end(self, strips_made: int) -> list[Shot]:
        """Ends the part when its signal is gone. If its last strip is full, the camera must have made no more."""
        complete = self._scan.ends == "signal" and self.last is not None and self.last.serial == strips_made
        return self._join() if complete else []

    def fail_part(self, reason: Reason, detail: str) -> list[Shot]:
        return self._close(Fault(reason, detail)) if self._strips else []

    def _place(self, strip: Strip) -> None:
        """Copies each strip as it arrives, so that no verdict waits for a copy of the whole part."""
        self._begun = self._begun or (strip, np.empty((self._scan.lines, *strip.pixels.shape[1:]), strip.pixels.dtype))
        rows = self._begun[1][self.lines : self.lines + len(strip.pixels)]
        rows[:] = strip.pixels[: len(rows)]
        self.last, self._strips, self.lines = strip, self._strips + 1, self.lines + len(strip.pixels)

    def _check(self, strip: Strip) -> list[Shot]:
        scan, short = self._scan, len(strip.pixels) < self._scan.strip_lines
        if strip.index != self._strips - 1:
            return self.fail_part(Reason.LINES_LOST, f"strip {self._strips} of the part is missing")
        if strip.lines_missed:
            return self.fail_part(Reason.LINES_LOST, f"the camera was too busy for {strip.lines_missed} lines")
        if scan.ends == "signal":
            if self.lines > scan.lines:
                return self.fail_part(Reason.PART_TOO_LONG, f"the part is longer than {scan.lines} lines")
            return self._join() if short else []
        if short:
            return self.fail_part(Reason.LINES_LOST, f"a strip has {len(strip.pixels)} of {scan.strip_lines} lines")
        return self._join() if self.lines >= scan.lines else []

    def _join(self) -> list[Shot]:
        assert self._begun
        image = self._begun[1]
        # Resized in place, as nothing refers to it yet. A view would keep the memory for the longest part.
        image.resize((min(self.lines, len(image)), *image.shape[1:]), refcheck=False)
        return self._close(image)

    def _close(self, image: Array | Fault) -> list[Shot]:
        assert self._begun
        first = self._begun[0]
        self._begun, self.last, self._strips, self.lines = None, None, 0, 0
        return [Shot(image, first.exposed_ms, first.count)]


class StripReader:
    """Works out each strip's part and position from the camera's counters, for one start of grabbing.

    `parts` continues the count of trigger edges for a camera that has no such counter.
    """

    def __init__(self, scan: LineScan, chunks: StripChunks, wired: bool, parts_before: int) -> None:
        self.parts = self._parts_before = parts_before
        self._scan = scan
        self._chunks = chunks
        self._wired = wired
        self._origin: int | None = None
        self._serial = 0
        self._missed = 0

    def serial_of(self, counter: int) -> int:
        """Counts from 0 at the start of grabbing, and does not wrap as the camera's counter does."""
        return self._serial + (counter - (self._origin or 0) - self._serial) % _WRAP

    def read(self, buffer: GrabbedBuffer, pixels: Array, exposed_ms: float) -> Strip:
        chunks, numbers = self._chunks, buffer.numbers
        if self._origin is None:
            # GigE block IDs start at 1, which tells whether strips were lost before this one.
            self._origin = numbers[chunks.serial] - (buffer.block - 1)
        self._serial = self.serial_of(numbers[chunks.serial])
        if chunks.edges and chunks.index:
            part, index = numbers[chunks.edges], numbers[chunks.index] - chunks.first_index
        else:
            part, index = divmod(self._serial, self._scan.strips)
        self.parts = numbers[chunks.edges] if chunks.edges else self._parts_before + part + 1
        count = self.parts % COUNT_WRAP if self._wired else None
        return Strip(part, index, self._serial, pixels, self._lines_missed(buffer), exposed_ms, count)

    def _lines_missed(self, buffer: GrabbedBuffer) -> int:
        total = buffer.numbers[self._chunks.missed] if self._chunks.missed else 0
        before, self._missed = self._missed, total if self._chunks.missed_adds_up else 0
        return (total - before) % _WRAP
