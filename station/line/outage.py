"""Starting with a disk that will not take records: the PLC is told why, until it does."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar

from station.core.config import Site
from station.core.errors import Fault
from station.core.exchange import PlcBlock, State, StationBlock
from station.core.reasons import Reason
from station.line.evidence import TROUBLE
from station.line.line import Devices
from station.store.evidence import Shelf, index_file
from station.store.image_space import FULL_DISK_WAIT_S, DiskShortage
from station.store.room import RECORDS_GIVE_WAY_BYTES, free_bytes

log = logging.getLogger(__name__)

_RETRY_S = 0.5
T = TypeVar("T")


class _Outage:
    """Without the store, the last run, the active recipe and any stop are unknown, so nothing can arm this."""

    def __init__(self, fault: Fault) -> None:
        self._reason = Reason.OK
        self._plc_clock = 0
        self.show(fault)

    def show(self, fault: Fault) -> None:
        if fault.reason != self._reason:
            log.warning("records: fault %d, %s. %s", fault.reason, fault.detail, fault.reason.remedy)
        self._reason = fault.reason

    def take_block(self, block: PlcBlock) -> bool:
        self._plc_clock = block.clock
        return True

    def status(self) -> StationBlock:
        return StationBlock(plc_clock=self._plc_clock, state=State.FAULT, fault=self._reason)

    def set_condition(self, source: str, fault: Fault | None) -> None:
        """The disk's fault is the one to show."""


async def wait_for_disk(site: Site, attempt: Callable[[], T], devices: Devices, stop: asyncio.Event) -> T | None:
    """None if the station is stopped first."""
    try:
        return attempt()
    except Fault as fault:
        outage = _Outage(fault)
    link = devices.link(outage)
    await link.open()
    serving, shortage = asyncio.create_task(link.serve()), DiskShortage(FULL_DISK_WAIT_S)
    try:
        while not stop.is_set():
            await asyncio.sleep(_RETRY_S)
            try:
                return attempt()
            except Fault as fault:
                outage.show(fault)
            make_room(site, shortage)
        return None
    finally:
        serving.cancel()
        await link.close()


def make_room(site: Site, shortage: DiskShortage) -> None:
    """Old images make room for the records, as they do while the line runs."""
    with suppress(*TROUBLE):
        if wanted := shortage.lasting(RECORDS_GIVE_WAY_BYTES - free_bytes(index_file(site))):
            with closing(Shelf(site, alone=True)) as shelf:
                shelf.free_for_records(wanted)
