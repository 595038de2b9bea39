"""What a long job tells whoever waits for it."""

from typing import Protocol


class ProgressListener(Protocol):
    def begin(self, stage: str, total: int, done: int = 0) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, note: str) -> None: ...


class NoProgress:
    """The listener of a job that nobody watches."""

    def begin(self, stage: str, total: int, done: int = 0) -> None: ...

    def advance(self, count: int = 1) -> None: ...

    def tell(self, note: str) -> None: ...
