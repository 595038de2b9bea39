"""What the line must still know after a restart, written whenever it changes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from station.store.records.entries import RetainedState


class RetainedMemory:
    def __init__(self, memory: RetainedState, record: Callable[[RetainedState], None]) -> None:
        self.state = memory
        self._record = record

    def update(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)
        self._record(self.state)
