"""The thread that writes the line's entries in the audit database."""

import logging
from collections import deque
from collections.abc import Callable

from station.domain import InputError
from station.line.workers.worker import Worker

log = logging.getLogger(__name__)

MAX_WAITING = 100


class AuditWriter(Worker):
    """Writes the line's entries in order, and keeps them while they cannot be written. `error` then says why."""

    def __init__(self) -> None:
        super().__init__("ledger")
        self.error = ""
        self._entries: deque[Callable[[], object]] = deque()

    @property
    def waiting(self) -> int:
        return len(self._entries)

    def enter(self, entry: Callable[[], object]) -> None:
        self._entries.append(entry)
        self.submit(self.idle)

    def pause_s(self) -> float:
        return 1

    def idle(self) -> None:
        try:
            while self._entries:
                self._entries[0]()
                self._entries.popleft()
            self.error = ""
        except InputError as error:
            if str(error) != self.error:
                log.error("the audit trail cannot be written, so its entries wait: %s", error)
            self.error = str(error)

    def finish(self) -> None:
        self.idle()
