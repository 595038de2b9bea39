"""Explains why a link does not work, and sets how soon to try it again."""

import os

from station.domain.errors import Fault
from station.domain.reasons import Reason

RETRY_S = 0.25

# From here on the numbers are those of Windows sockets, which os.strerror does not know.
_WINSOCK = 10_000


def cause_of(error: Exception) -> str:
    """Returns the operating system's own message, which asyncio and pyserial wrap in longer ones."""
    number = error.args[0] if error.args else None
    return os.strerror(number) if isinstance(number, int) and 0 < number < _WINSOCK else str(error)


def link_lost(where: str, error: OSError) -> Fault:
    return Fault(Reason.LINK_LOST, f"{where}: {cause_of(error)}")
