"""Defines the PLC link and the station behind it, and explains why a link does not work."""

import os
from typing import Protocol

from station.domain import Fault, PlcBlock, Reason, StationBlock

PLC_LINK_SOURCE = "PLC link"
RETRY_S = 0.25

# From here on the numbers are those of Windows sockets, which os.strerror does not know.
_WINSOCK = 10_000


class PlcEndpoint(Protocol):
    """Connects a link to the station. The link calls it on the event loop, and each call returns at once."""

    def take_block(self, block: PlcBlock) -> bool:
        """Returns False if the block was out of date and was ignored."""

    def status(self) -> StationBlock: ...

    def set_condition(self, source: str, fault: Fault | None) -> None: ...


class PlcLink(Protocol):
    """Carries the register blocks between the PLC and a `PlcEndpoint`."""

    async def open(self) -> None:
        """Raises InputError if the link can never work as configured."""

    async def serve(self) -> None:
        """Keeps the link up until the task is cancelled."""

    async def close(self) -> None: ...


def cause_of(error: Exception) -> str:
    """Returns the operating system's own message, which asyncio and pyserial wrap in longer ones."""
    number = error.args[0] if error.args else None
    return os.strerror(number) if isinstance(number, int) and 0 < number < _WINSOCK else str(error)


def link_lost(where: str, error: OSError) -> Fault:
    return Fault(Reason.LINK_LOST, f"{where}: {cause_of(error)}")
