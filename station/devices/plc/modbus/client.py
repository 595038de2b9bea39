"""Runs the station as a Modbus client of the PLC."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from station.config import RtuClientConfig, TcpClientConfig
from station.devices.plc.detail_registers import blocks_by_address, encode_details
from station.devices.plc.link import PLC_LINK_SOURCE, RETRY_S, PlcEndpoint, link_lost
from station.devices.plc.modbus.messages import read_request, registers_of, write_request
from station.devices.plc.registers import PLC_SIZE, STATION_OFFSET, STATION_SIZE, decode_plc, encode_station
from station.domain import DETAIL_SIZE, PlcDetails
from station.system import now_ms


class ClientTransport(Protocol):
    """Sends requests to the PLC over TCP or RTU."""

    async def ask(self, request: bytes) -> bytes:
        """Sends the request once, and connects first if needed. Returns its reply, or raises OSError."""

    async def close(self) -> None: ...


TransportFactory = Callable[[Any], ClientTransport]
_ClientConfig = TcpClientConfig | RtuClientConfig


class ClientLink:
    """Polls the PLC: it reads the PLC's block, and then writes the station's block and any new detail blocks."""

    def __init__(self, transport: TransportFactory, config: _ClientConfig, endpoint: PlcEndpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._transport = transport(config)
        self._written: dict[int, PlcDetails] = {}

    async def open(self) -> None:
        """A PLC that is missing now may be switched on later."""

    async def serve(self) -> None:
        while True:
            started_ms = now_ms()
            try:
                await self._poll(started_ms)
            except OSError as error:
                self._endpoint.set_condition(PLC_LINK_SOURCE, link_lost(self._config.where, error))
                await asyncio.sleep(RETRY_S)
            else:
                # The fault ends only after the poll, so that a trigger from during the outage is rejected.
                self._endpoint.set_condition(PLC_LINK_SOURCE, None)
                await asyncio.sleep((started_ms + self._config.poll_ms - now_ms()) / 1000)

    async def close(self) -> None:
        await self._transport.close()

    async def _poll(self, started_ms: float) -> None:
        unit, base, order = self._config.unit, self._config.base_address, self._config.word_order
        reply = await self._transport.ask(read_request(unit, base, PLC_SIZE))
        self._endpoint.take_block(decode_plc(registers_of(reply), order))
        status = self._endpoint.status()
        await self._transport.ask(write_request(unit, base + STATION_OFFSET, encode_station(status, order)))
        await self._write_details(status.details, started_ms + self._config.poll_ms)

    async def _write_details(self, details: Sequence[PlcDetails], next_poll_ms: float) -> None:
        """Writes at least one new block, and more while they do not delay the next poll and its triggers."""
        config = self._config
        for address, block in blocks_by_address(config.detail_area, details).items() if config.detail_area else ():
            if self._written.get(address) is not block:
                started_ms, registers = now_ms(), list(encode_details(block, config.word_order))
                await self._transport.ask(write_request(config.unit, config.base_address + address, registers))
                self._written[address] = block
                if now_ms() + (now_ms() - started_ms) >= next_poll_ms:
                    return


async def check_client(open_transport: TransportFactory, config: _ClientConfig) -> str:
    transport = open_transport(config)
    blocks = [(0, PLC_SIZE), (STATION_OFFSET, STATION_SIZE)]
    if area := config.detail_area:
        blocks += [(area.address, DETAIL_SIZE), (area.address + area.size - DETAIL_SIZE, DETAIL_SIZE)]
    try:
        for offset, size in blocks:
            await transport.ask(read_request(config.unit, config.base_address + offset, size))
    finally:
        await transport.close()
    return f"the PLC answers on {config.where}"
