"""The two sides of the PLC link."""

from typing import Protocol

from station.domain.errors import Fault
from station.domain.plc_interface import PlcBlock, StationBlock

PLC_LINK_SOURCE = "PLC link"


class PlcEndpoint(Protocol):
    """The station, as a link sees it. Every call is made on the event loop, and returns at once."""

    def take_block(self, block: PlcBlock) -> bool:
        """False if the block was stale, and so ignored."""

    def status(self) -> StationBlock: ...

    def set_condition(self, source: str, fault: Fault | None) -> None: ...


class PlcLink(Protocol):
    async def open(self) -> None:
        """Raises InputError if the link can never work as configured."""

    async def serve(self) -> None:
        """Keep the link up until cancelled."""

    async def close(self) -> None: ...
