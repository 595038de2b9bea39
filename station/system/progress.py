"""How a long job reports its progress to whoever waits for it."""

from typing import Protocol


class ProgressListener(Protocol):
    """Receives the stages of a long job, the steps done in each, and notes for the user."""

    def begin(self, stage: str, total: int, done: int = 0) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, note: str) -> None: ...


class NoProgress:
    """The listener of a job that nobody watches."""

    def begin(self, stage: str, total: int, done: int = 0) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, note: str) -> None: ...
