"""What all open pages share, so that five cost the line no more than one. Nothing is done until a page asks."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from flask import current_app

from station.domain.errors import OperationError
from station.domain.status import LineStatus
from station.operations.production import line
from station.web.shared.access import context

T = TypeVar("T")

STATUS_S = 0.25
_KEPT = 64


@dataclass
class _CacheEntry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    expires: float = float("-inf")
    value: Any = None


class ExpiringCache:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._slots: dict[Hashable, _CacheEntry] = {}

    def get(self, key: Hashable, seconds: float, compute: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, _CacheEntry())
            if len(self._slots) > _KEPT:
                del self._slots[next(iter(self._slots))]
        with slot.lock:
            if self._clock() >= slot.expires:
                slot.value = compute()
                slot.expires = self._clock() + seconds
            value: T = slot.value
            return value

    def forget(self) -> None:
        with self._lock:
            slots = list(self._slots.values())
        for slot in slots:
            slot.expires = float("-inf")


def cached(key: Hashable, seconds: float, compute: Callable[[], T]) -> T:
    """Computed once for all who ask within `seconds`, or until someone changes something."""
    cache: ExpiringCache = current_app.extensions["shared"]
    return cache.get(key, seconds, compute)


def line_status() -> LineStatus | None:
    return cached("status", STATUS_S, _ask_status)


def _ask_status() -> LineStatus | None:
    try:
        return line.read_line_status(context())
    except OperationError:  # every screen asks, the error page too
        return None


def clear_cache() -> None:
    current_app.extensions["shared"].forget()
