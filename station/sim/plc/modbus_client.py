"""Connects the simulated PLC to a station on this PC, over Modbus TCP."""

import asyncio
from collections.abc import Awaitable, Callable

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu

from station.config import TcpServerConfig
from station.devices.plc import STATION_OFFSET, STATION_SIZE, decode_details, decode_station, encode_plc
from station.domain import DETAIL_SIZE, PlcBlock, PlcDetails, StationBlock


class PlcModbusClient:
    """Exchanges the register blocks with a station. Create it on the running event loop."""

    def __init__(self, config: TcpServerConfig) -> None:
        self._config = config
        self._client = AsyncModbusTcpClient(
            str(config.address), port=config.port, timeout=1, retries=0, reconnect_delay=0
        )

    async def exchange(self, block: PlcBlock) -> StationBlock | None:
        """Write and read in one request. None if the station does not answer."""
        config = self._config
        registers = await self._ask(
            lambda: self._client.readwrite_registers(
                read_address=config.base_address + STATION_OFFSET,
                read_count=STATION_SIZE,
                write_address=config.base_address,
                values=encode_plc(block, config.word_order),
                device_id=config.unit,
            )
        )
        return decode_station(registers, config.word_order) if registers else None

    async def read_details(self, offset: int) -> PlcDetails | None:
        """Read the block at this offset in the detail area. None if the station does not answer."""
        config = self._config
        assert config.detail_area
        address = config.base_address + config.detail_area.address + offset
        registers = await self._ask(
            lambda: self._client.read_holding_registers(address, count=DETAIL_SIZE, device_id=config.unit)
        )
        return decode_details(registers, config.word_order) if registers else None

    async def _ask(self, request: Callable[[], Awaitable[ModbusPdu]]) -> list[int] | None:
        task = asyncio.current_task()
        cancellations = task.cancelling() if task else 0
        try:
            if not self._client.connected and not await self._client.connect():
                return None
            reply = await request()
        except ModbusException:
            self.close()
            return None
        finally:
            # Under Python 3.11, pymodbus loses a cancellation that comes with a reply, and Ctrl-C would be ignored.
            if task and task.cancelling() > cancellations:
                raise asyncio.CancelledError
        return None if reply.isError() else list(reply.registers)

    def close(self) -> None:
        self._client.close()
