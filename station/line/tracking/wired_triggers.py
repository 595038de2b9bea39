"""Wired triggers: finding the part whose trigger pulse has made each frame."""

from collections import deque
from dataclasses import dataclass

from station.domain import TRIGGER_RANGE, CameraFrames, Fault, Reason

_MAX_ANNOUNCEMENTS = 256


@dataclass(frozen=True)
class AnnouncedTrigger:
    """The PLC's message that it has sent a trigger pulse. `part` is the station's number for that part."""

    trigger: int
    at_ms: float
    part: int


class WiredTriggerMatcher:
    """Matches one wired camera's frames with the triggers that the PLC announces.

    Camera families start their counters differently, so the first frame of a run fixes the difference between
    the camera's counter and the PLC's. From then on, each frame must match its trigger both by count and by time.
    """

    def __init__(self, window_ms: float) -> None:
        self._window_ms = window_ms
        self._announcements: deque[AnnouncedTrigger] = deque(maxlen=_MAX_ANNOUNCEMENTS)
        self._frames: list[CameraFrames] = []
        self._difference: int | None = None
        self._last_matched: AnnouncedTrigger | None = None

    def restart(self) -> None:
        """Forget the difference between the counters, after a new run or a new set-up of the camera."""
        self._difference = None

    def clear(self) -> None:
        self.restart()
        self._announcements.clear()
        self._frames.clear()
        self._last_matched = None

    def add(self, arrival: AnnouncedTrigger | CameraFrames) -> list[tuple[int, CameraFrames]]:
        """Returns the frames that now have a part, with its number. Raises a Fault if the two counters disagree."""
        if isinstance(arrival, AnnouncedTrigger):
            self._announcements.append(arrival)
        else:
            self._frames.append(arrival)
        matched, waiting = [], []
        for frame in self._frames:
            if announcement := self._announcement_of(frame):
                self._check_count(frame, announcement)
                self._announcements.remove(announcement)
                self._last_matched = announcement
                matched.append((announcement.part, frame))
            elif self._last_matched and 0 <= self._last_matched.at_ms - frame.first_ms <= self._window_ms:
                detail = f"camera {frame.camera} got two pulses that could be trigger {self._last_matched.trigger}"
                raise Fault(Reason.COUNT_IN_DOUBT, detail)
            else:
                waiting.append(frame)
        self._frames = waiting
        return matched

    def drop_unmatched_frames(self, now_ms: float) -> int:
        """Drop the frames that are too old for any announcement, and return their number."""
        before = len(self._frames)
        self._frames = [frame for frame in self._frames if now_ms - frame.first_ms <= self._window_ms]
        return before - len(self._frames)

    def _announcement_of(self, frame: CameraFrames) -> AnnouncedTrigger | None:
        near = [each for each in self._announcements if abs(each.at_ms - frame.first_ms) <= self._window_ms]
        # Two triggers can be near when one came late, or when parts follow each other too closely.
        by_count = [each for each in near if self._difference in (None, self._count_difference(frame, each))]
        return min(by_count or near, key=lambda each: abs(each.at_ms - frame.first_ms), default=None)

    def _count_difference(self, frame: CameraFrames, announcement: AnnouncedTrigger) -> int | None:
        return self._difference if frame.count is None else (announcement.trigger - frame.count) % TRIGGER_RANGE

    def _check_count(self, frame: CameraFrames, announcement: AnnouncedTrigger) -> None:
        difference = self._count_difference(frame, announcement)
        if self._difference not in (None, difference):
            detail = (
                f"at trigger {announcement.trigger}, camera {frame.camera} had counted an extra pulse or missed one"
            )
            raise Fault(Reason.COUNT_IN_DOUBT, detail)
        self._difference = difference
