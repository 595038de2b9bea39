"""Keeping what the line must still know after a restart."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from station.store.records import RetainedState


class RetainedMemory:
    """Holds the line's retained state, and has it saved after every change."""

    def __init__(self, state: RetainedState, save: Callable[[RetainedState], None]) -> None:
        self.state = state
        self._save = save

    def update(self, **fields: Any) -> None:
        self.state = replace(self.state, **fields)
        self._save(self.state)
