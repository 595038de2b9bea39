"""The station as a Modbus RTU server, perhaps one of several on the line."""

import asyncio

from station.config.plc_link import RtuServerConfig
from station.devices.plc.link import PLC_LINK_SOURCE, PlcEndpoint
from station.devices.plc.modbus.errors import RETRY_S, link_lost
from station.devices.plc.modbus.messages import REFUSAL, SERVED
from station.devices.plc.modbus.register_table import RegisterTable
from station.devices.plc.modbus.rtu import MAX_FRAME, RtuSerialPort, last_message, unwrap


class RtuServerLink:
    def __init__(self, config: RtuServerConfig, endpoint: PlcEndpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._table = RegisterTable(config, endpoint)
        self._port = RtuSerialPort(config)

    async def open(self) -> None:
        """A port that is missing now may be plugged in later."""

    async def serve(self) -> None:
        while True:
            try:
                await self._answer_requests()
            except OSError as error:
                self._endpoint.set_condition(PLC_LINK_SOURCE, link_lost(self._config.where, error))
                await asyncio.sleep(RETRY_S)

    async def close(self) -> None:
        await self._port.close()

    async def _answer_requests(self) -> None:
        heard = b""
        while True:
            burst = await self._port.listen()
            heard = (heard + burst)[-MAX_FRAME:]
            if burst and (request := last_message(heard, self._config.unit, is_request=True) or self._unserved(burst)):
                heard = b""
                await self._port.send(self._table.answer(request, from_plc=True))
            self._table.report_silence()

    def _unserved(self, burst: bytes) -> bytes | None:
        """A request to refuse. Its length is unknown, so only pauses on both sides tell it from other units' data."""
        request = unwrap(burst)
        if request and request[0] == self._config.unit and request[1] not in SERVED and not request[1] & REFUSAL:
            return request
        return None
