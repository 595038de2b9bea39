"""The station's clock for deadlines. They never use the time of day, which can jump."""

import time


def now_ms() -> float:
    # Unlike time.monotonic, this is finer than 15 ms on Windows before Python 3.13.
    return time.perf_counter() * 1000
