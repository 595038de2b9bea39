"""The one way by which events reach the line's logic."""

import asyncio
from collections.abc import Callable

from station.line.tracking.events import LineEvent


class EventQueue:
    """Passes events to `Line.handle`, which runs on the event loop. Create it while that loop is running."""

    def __init__(self, handle: Callable[[LineEvent], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._handle = handle

    def put(self, event: LineEvent) -> None:
        """Any thread may call this. The events of one thread keep their order."""
        self._loop.call_soon_threadsafe(self._handle, event)

    def handle_now(self, event: LineEvent) -> None:
        """Only code on the event loop may call this."""
        self._handle(event)
