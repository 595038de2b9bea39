"""The station's clock. Deadlines use it, never the time of day, which can be stepped."""

import time


def now_ms() -> float:
    # Unlike time.monotonic, this is finer than 15 ms on Windows before Python 3.13.
    return time.perf_counter() * 1000
