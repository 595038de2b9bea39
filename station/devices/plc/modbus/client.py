"""The station as a client of the PLC."""

import asyncio
from typing import Protocol

from station.config.plc_link import RtuClientConfig, TcpClientConfig
from station.devices.plc.link import PLC_LINK_SOURCE, PlcEndpoint
from station.devices.plc.modbus.errors import RETRY_S, link_lost
from station.devices.plc.modbus.messages import read_request, registers_of, write_request
from station.devices.plc.registers import PLC_SIZE, STATION_OFFSET, decode_plc, encode_station
from station.system.clock import now_ms


class ClientTransport(Protocol):
    async def ask(self, request: bytes) -> bytes:
        """Send it once, connecting if need be. Returns the reply to this very request, or raises OSError."""

    async def close(self) -> None: ...


class ClientLink:
    def __init__(
        self, config: TcpClientConfig | RtuClientConfig, endpoint: PlcEndpoint, channel: ClientTransport
    ) -> None:
        self._config = config
        self._endpoint = endpoint
        self._channel = channel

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
                # Only now: a trigger that has waited through the outage is rejected, as its part has moved on.
                self._endpoint.set_condition(PLC_LINK_SOURCE, None)
                await asyncio.sleep((started_ms + self._config.poll_ms - now_ms()) / 1000)

    async def close(self) -> None:
        await self._channel.close()

    async def _poll(self) -> None:
        unit, base, order = self._config.unit, self._config.base_address, self._config.word_order
        reply = await self._channel.ask(read_request(unit, base, PLC_SIZE))
        self._endpoint.take_block(decode_plc(registers_of(reply), order))
        status = encode_station(self._endpoint.status(), order)
        await self._channel.ask(write_request(unit, base + STATION_OFFSET, status))
