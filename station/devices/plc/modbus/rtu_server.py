"""Runs the station as a Modbus RTU server. Other servers may share the bus."""

import asyncio

from station.config.plc_link import RtuServerConfig
from station.devices.plc.link import PLC_LINK_SOURCE, PlcEndpoint
from station.devices.plc.modbus.errors import RETRY_S, link_lost
from station.devices.plc.modbus.messages import EXCEPTION_FLAG, SERVED
from station.devices.plc.modbus.register_table import RegisterTable
from station.devices.plc.modbus.rtu import MAX_FRAME, RtuSerialPort, last_message, unwrap


class RtuServerLink:
    """Answers the requests for the station's unit ID on a serial port."""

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
        received = b""
        while True:
            burst = await self._port.listen()
            received = (received + burst)[-MAX_FRAME:]
            if burst and (
                request := last_message(received, self._config.unit, is_request=True)
                or self._unsupported_request(burst)
            ):
                received = b""
                await self._port.send(self._table.answer(request, from_plc=True))
            self._table.report_silence()

    def _unsupported_request(self, burst: bytes) -> bytes | None:
        """Finds a request with an unsupported function. Its length is unknown, so it must lie between two pauses."""
        request = unwrap(burst)
        if request and request[0] == self._config.unit and request[1] not in SERVED and not request[1] & EXCEPTION_FLAG:
            return request
        return None


async def check_rtu_server(config: RtuServerConfig) -> str:
    port = RtuSerialPort(config)
    try:
        await port.listen()
    finally:
        await port.close()
    return f"can open {config.where}"
