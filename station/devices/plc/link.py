"""Defines the two interfaces of the PLC link: the link itself, and the station behind it."""

from typing import Protocol

from station.domain.errors import Fault
from station.domain.plc_interface import PlcBlock, StationBlock

PLC_LINK_SOURCE = "PLC link"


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
