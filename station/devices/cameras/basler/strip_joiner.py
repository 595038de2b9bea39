"""Joining a line scan's strips into one image for each part. No I/O and no clock."""

from dataclasses import dataclass

import numpy as np

from station.config.cameras import LineScan
from station.devices.cameras.camera import Shot
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason


@dataclass(frozen=True)
class Strip:
    """`serial` numbers all strips that the camera made, `index` those of one part, from 0."""

    part: int
    index: int
    serial: int
    pixels: Array
    lines_missed: int
    exposed_ms: float
    count: int | None


class StripJoiner:
    """Gives one shot for each part of which a strip came. It holds no more than one part's lines.

    `last` is the latest strip of the part being joined.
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
            shots += self.spoil(Reason.LINES_LOST, "the part's last strip is missing")
        elif not self._strips:
            return []  # the remains of a part that has had its shot
        self._place(strip)
        return shots + self._judge(strip)

    def end(self, strips_made: int) -> list[Shot]:
        """The signal has gone. A part that fills its last strip is whole only if the camera made no further one."""
        whole = self._scan.ends == "signal" and self.last is not None and self.last.serial == strips_made
        return self._join() if whole else []

    def spoil(self, reason: Reason, detail: str) -> list[Shot]:
        return self._close(Fault(reason, detail)) if self._strips else []

    def _place(self, strip: Strip) -> None:
        """As it comes, so that no verdict waits for a copy of the whole part."""
        self._begun = self._begun or (strip, np.empty((self._scan.lines, strip.pixels.shape[1]), strip.pixels.dtype))
        rows = self._begun[1][self.lines : self.lines + len(strip.pixels)]
        rows[:] = strip.pixels[: len(rows)]
        self.last, self._strips, self.lines = strip, self._strips + 1, self.lines + len(strip.pixels)

    def _judge(self, strip: Strip) -> list[Shot]:
        scan, short = self._scan, len(strip.pixels) < self._scan.strip_lines
        if strip.index != self._strips - 1:
            return self.spoil(Reason.LINES_LOST, f"strip {self._strips} of the part is missing")
        if strip.lines_missed:
            return self.spoil(Reason.LINES_LOST, f"the camera was too busy for {strip.lines_missed} lines")
        if scan.ends == "signal":
            if self.lines > scan.lines:
                return self.spoil(Reason.PART_TOO_LONG, f"the part is longer than {scan.lines} lines")
            return self._join() if short else []
        if short:
            return self.spoil(Reason.LINES_LOST, f"a strip has {len(strip.pixels)} of {scan.strip_lines} lines")
        return self._join() if self.lines >= scan.lines else []

    def _join(self) -> list[Shot]:
        assert self._begun
        image = self._begun[1]
        # In place, as nothing else refers to it yet. A view would keep the room for the longest part alive.
        image.resize((min(self.lines, len(image)), image.shape[1]), refcheck=False)
        return self._close(image)

    def _close(self, image: Array | Fault) -> list[Shot]:
        assert self._begun
        first = self._begun[0]
        self._begun, self.last, self._strips, self.lines = None, None, 0, 0
        return [Shot(image, first.exposed_ms, first.count)]
