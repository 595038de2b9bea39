"""Shares answers between all open pages, so that five pages cost the line no more than one."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from flask import current_app

from station.domain import LineStatus, OperationError
from station.operations.production import read_line_status
from station.web.shared.access import context

T = TypeVar("T")

STATUS_S = 0.25
_MAX_ENTRIES = 64


@dataclass
class _CacheEntry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    expires: float = float("-inf")
    value: Any = None


class ExpiringCache:
    """Keeps values for a short time. While one request computes a value, the others wait for it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._entries: dict[Hashable, _CacheEntry] = {}

    def get(self, key: Hashable, seconds: float, compute: Callable[[], T]) -> T:
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _CacheEntry())
            if len(self._entries) > _MAX_ENTRIES:
                del self._entries[next(iter(self._entries))]
        with entry.lock:
            if self._clock() >= entry.expires:
                entry.value = compute()
                entry.expires = self._clock() + seconds
            value: T = entry.value
            return value

    def clear(self) -> None:
        with self._lock:
            entries = list(self._entries.values())
        for entry in entries:
            entry.expires = float("-inf")


def app_state(name: str, create: Callable[[], T]) -> T:
    """Give an object that all requests to this application share. It is created when it is first needed."""
    extensions = current_app.extensions
    state: T = extensions[name] if name in extensions else extensions.setdefault(name, create())
    return state


def cached(key: Hashable, seconds: float, compute: Callable[[], T]) -> T:
    """Compute a value once for all requests within `seconds`. Any change by a user clears it earlier."""
    return app_state("cache", ExpiringCache).get(key, seconds, compute)


def line_status() -> LineStatus | None:
    return cached("status", STATUS_S, _ask_status)


def _ask_status() -> LineStatus | None:
    try:
        return read_line_status(context())
    except OperationError:  # the error page needs the status too
        return None


def clear_cache() -> None:
    app_state("cache", ExpiringCache).clear()
