"""Wired triggers: giving each frame to the part whose edge made it."""

from collections import deque
from dataclasses import dataclass

from station.domain.errors import Fault
from station.domain.frame import CameraFrames
from station.domain.plc_interface import TRIGGER_RANGE
from station.domain.reasons import Reason

_REMEMBERED = 256


@dataclass(frozen=True)
class AnnouncedTrigger:
    """The PLC's word that it sent an edge. `part` is the station's number for it."""

    trigger: int
    at_ms: float
    part: int


class WiredTriggerMatcher:
    """One camera's trigger counter, held against the PLC's.

    Camera families start their counters differently, so the first frame of a run fixes the difference between
    the two. From then on each frame must be its part's both by count and by time.
    """

    def __init__(self, window_ms: float) -> None:
        self._window_ms = window_ms
        self._announcements: deque[AnnouncedTrigger] = deque(maxlen=_REMEMBERED)
        self._frames: list[CameraFrames] = []
        self._difference: int | None = None
        self._claimed: AnnouncedTrigger | None = None

    def restart(self) -> None:
        """A new run, or a camera that was set up again."""
        self._difference = None

    def clear(self) -> None:
        self.restart()
        self._announcements.clear()
        self._frames.clear()
        self._claimed = None

    def add(self, event: AnnouncedTrigger | CameraFrames) -> list[tuple[int, CameraFrames]]:
        """The frames that now have their part. Raises a fault if the two counts have parted."""
        if isinstance(event, AnnouncedTrigger):
            self._announcements.append(event)
        else:
            self._frames.append(event)
        paired, waiting = [], []
        for frame in self._frames:
            if announcement := self._announcement_of(frame):
                self._check_count(frame, announcement)
                self._announcements.remove(announcement)
                self._claimed = announcement
                paired.append((announcement.part, frame))
            elif self._claimed and 0 <= self._claimed.at_ms - frame.first_ms <= self._window_ms:
                detail = f"camera {frame.camera} saw two edges that could be trigger {self._claimed.trigger}"
                raise Fault(Reason.COUNT_IN_DOUBT, detail)
            else:
                waiting.append(frame)
        self._frames = waiting
        return paired

    def drop_strays(self, now_ms: float) -> int:
        """Forget the frames that no announcement can claim any more, and count them."""
        before = len(self._frames)
        self._frames = [frame for frame in self._frames if now_ms - frame.first_ms <= self._window_ms]
        return before - len(self._frames)

    def _announcement_of(self, frame: CameraFrames) -> AnnouncedTrigger | None:
        near = [each for each in self._announcements if abs(each.at_ms - frame.first_ms) <= self._window_ms]
        # Two can be near when one came late, or when parts follow each other too closely.
        by_count = [each for each in near if self._difference in (None, self._apart(frame, each))]
        return min(by_count or near, key=lambda each: abs(each.at_ms - frame.first_ms), default=None)

    def _apart(self, frame: CameraFrames, announcement: AnnouncedTrigger) -> int | None:
        return self._difference if frame.count is None else (announcement.trigger - frame.count) % TRIGGER_RANGE

    def _check_count(self, frame: CameraFrames, announcement: AnnouncedTrigger) -> None:
        difference = self._apart(frame, announcement)
        if self._difference not in (None, difference):
            detail = f"at trigger {announcement.trigger}, camera {frame.camera} had counted a stray edge or missed one"
            raise Fault(Reason.COUNT_IN_DOUBT, detail)
        self._difference = difference
