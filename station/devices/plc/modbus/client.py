"""Runs the station as a Modbus client of the PLC."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from station.config import RtuClientConfig, TcpClientConfig
from station.devices.plc.link import PLC_LINK_SOURCE, RETRY_S, PlcEndpoint, link_lost
from station.devices.plc.modbus.messages import read_request, registers_of, write_request
from station.devices.plc.registers import PLC_SIZE, STATION_OFFSET, STATION_SIZE, decode_plc, encode_station
from station.system import now_ms


class ClientTransport(Protocol):
    """Sends requests to the PLC over TCP or RTU."""

    async def ask(self, request: bytes) -> bytes:
        """Sends the request once, and connects first if needed. Returns its reply, or raises OSError."""

    async def close(self) -> None: ...


TransportFactory = Callable[[Any], ClientTransport]
_ClientConfig = TcpClientConfig | RtuClientConfig


class ClientLink:
    """Polls the PLC: it reads the PLC's block, and then writes the station's block."""

    def __init__(self, transport: TransportFactory, config: _ClientConfig, endpoint: PlcEndpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._transport = transport(config)

    async def open(self) -> None:
        """A PLC that is missing now may be switched on later."""

    async def serve(self) -> None:
        while True:
            started_ms = now_ms()
            try:
                await self._poll()
            except OSError as error:
                self._endpoint.set_condition(PLC_LINK_SOURCE, link_lost(self._config.where, error))
                await asyncio.sleep(RETRY_S)
            else:
                # The fault ends only after the poll, so that a trigger from during the outage is rejected.
                self._endpoint.set_condition(PLC_LINK_SOURCE, None)
                await asyncio.sleep((started_ms + self._config.poll_ms - now_ms()) / 1000)

    async def close(self) -> None:
        await self._transport.close()

    async def _poll(self) -> None:
        unit, base, order = self._config.unit, self._config.base_address, self._config.word_order
        reply = await self._transport.ask(read_request(unit, base, PLC_SIZE))
        self._endpoint.take_block(decode_plc(registers_of(reply), order))
        status = encode_station(self._endpoint.status(), order)
        await self._transport.ask(write_request(unit, base + STATION_OFFSET, status))


async def check_client(open_transport: TransportFactory, config: _ClientConfig) -> str:
    transport = open_transport(config)
    try:
        for offset, size in ((0, PLC_SIZE), (STATION_OFFSET, STATION_SIZE)):
            await transport.ask(read_request(config.unit, config.base_address + offset, size))
    finally:
        await transport.close()
    return f"the PLC answers on {config.where}"
