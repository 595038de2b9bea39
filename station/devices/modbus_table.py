"""The registers that the station offers as a Modbus server."""

from pymodbus.constants import ExcCodes
from pymodbus.simulator import DataType, SimData, SimDevice

from station.core.clock import now_ms
from station.core.link_config import Modbus
from station.devices.link import LINK, Endpoint
from station.devices.registers import (
    PLC_FIELDS,
    PLC_SIZE,
    STATION_OFFSET,
    STATION_SIZE,
    decode_plc,
    encode_station,
)

READS = frozenset({3, 4})
WRITES = frozenset({6, 16, 23})

_TRIGGER, _PART_ID = (next(field for field in PLC_FIELDS if field.name == name) for name in ("trigger", "part_id"))


class RegisterTable:
    """One table, read as holding or as input registers. A read is answered from the state of that instant."""

    def __init__(self, config: Modbus, endpoint: Endpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._taken = [0] * PLC_SIZE
        self.last_request_ms: float | None = None

    def device(self) -> SimDevice:
        data = SimData(self._config.base_address, count=STATION_OFFSET + STATION_SIZE, datatype=DataType.REGISTERS)
        return SimDevice(self._config.unit, [data], action=self._on_request)

    async def _on_request(
        self,
        function: int,
        start: int,
        address: int,
        count: int,
        registers: list[int],
        values: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        if function not in READS | WRITES:
            return ExcCodes.ILLEGAL_FUNCTION
        self.last_request_ms = now_ms()
        self._endpoint.set_condition(LINK, None)
        if values:
            return self._write(address - start, list(values))
        if address - start + count > STATION_OFFSET:
            status = encode_station(self._endpoint.status(), self._config.word_order)
            registers[STATION_OFFSET : STATION_OFFSET + STATION_SIZE] = status
        return None

    def _write(self, offset: int, values: list[int]) -> ExcCodes | None:
        end = offset + len(values)
        if end > PLC_SIZE:
            return ExcCodes.ILLEGAL_ADDRESS
        block = [*self._taken[:offset], *values, *self._taken[end:]]
        # Without the part ID in the same request, the verdict would go out under the previous part's.
        triggers = block[0] == self._taken[0] and block[_TRIGGER.span] != self._taken[_TRIGGER.span]
        if triggers and end < _PART_ID.span.stop:
            return ExcCodes.ILLEGAL_VALUE
        if self._endpoint.take_block(decode_plc(block, self._config.word_order)):
            self._taken = block
        return None
