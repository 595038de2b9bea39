"""Measuring the time that each stage of a part's inspection takes."""

import time


class Stopwatch:
    """Adds up milliseconds by the name of the stage."""

    def __init__(self) -> None:
        self.ms: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Add the time since the last lap to `stage`."""
        now = time.perf_counter()
        self.ms[stage] = self.ms.get(stage, 0) + (now - self._last) * 1000
        self._last = now
