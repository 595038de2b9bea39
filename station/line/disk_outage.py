"""Waiting at the start for a disk that does not take records. Meanwhile, the PLC can read the fault."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

from station.config import StationContext
from station.domain import Fault, PlcBlock, Reason, StationBlock, StationState
from station.line.line import DeviceFactories
from station.line.workers.image_writer import make_room
from station.store.images import FULL_DISK_WAIT_S, DiskShortage

log = logging.getLogger(__name__)

_RETRY_S = 0.5
T = TypeVar("T")


class _OutageEndpoint:
    """Shows the fault to the PLC. It cannot be armed, because the last run, the recipe and any stop are unknown."""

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
        return StationBlock(plc_clock=self._plc_clock, state=StationState.FAULT, fault=self._reason)

    def set_condition(self, source: str, fault: Fault | None) -> None:
        """The disk's fault is the one to show."""


async def wait_for_disk(
    context: StationContext, attempt: Callable[[], T], devices: DeviceFactories, stop: asyncio.Event
) -> T | None:
    """Repeat `attempt` until it raises no Fault, and return its value. Returns None if the station is stopped first."""
    try:
        return attempt()
    except Fault as fault:
        outage = _OutageEndpoint(fault)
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
            make_room(context, shortage)
        return None
    finally:
        serving.cancel()
        await link.close()
