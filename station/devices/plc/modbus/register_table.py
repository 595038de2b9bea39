"""Holds the registers that the station offers as a Modbus server."""

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu
from pymodbus.pdu.data_message import PDUreadWriteMultipleRegisters

from station.config import DetailArea, ModbusConfig
from station.devices.plc.detail_registers import blocks_by_address, encode_details
from station.devices.plc.link import PLC_LINK_SOURCE, PlcEndpoint
from station.devices.plc.modbus.messages import READS, SERVED, decode_request, exception_reply
from station.devices.plc.registers import PLC_FIELDS, PLC_SIZE, STATION_OFFSET, STATION_SIZE, decode_plc, encode_station
from station.domain import DETAIL_SIZE, Fault, Reason
from station.system import now_ms

SILENCE_MS = 3000

_STATION_END = STATION_OFFSET + STATION_SIZE
_NO_BLOCK = (0,) * DETAIL_SIZE
_SPANS = {field.name: field.span for field in PLC_FIELDS}


class _InvalidModbusRequest(Exception):
    """Carries the Modbus exception code with which the request is answered."""


class RegisterTable:
    """Answers reads and writes. Holding and input registers are the same, and a read shows the current state."""

    def __init__(self, config: ModbusConfig, endpoint: PlcEndpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._plc_block = [0] * PLC_SIZE
        self._last_request_ms: float | None = None

    def answer(self, message: bytes, *, from_plc: bool) -> bytes:
        """A client that is not the PLC may only read, and its requests do not count as a sign of the PLC."""
        if message[1] not in (SERVED if from_plc else READS):
            return exception_reply(message, ExcCodes.ILLEGAL_FUNCTION)
        if from_plc:
            self._last_request_ms = now_ms()
            self._endpoint.set_condition(PLC_LINK_SOURCE, None)
        if (request := decode_request(message)) is None:
            return exception_reply(message, ExcCodes.ILLEGAL_VALUE)
        try:
            self._execute(request)
        except _InvalidModbusRequest as refused:
            return exception_reply(message, refused.args[0])
        request.is_request = False
        return request.to_bytes()

    def report_silence(self) -> None:
        silent = self._last_request_ms is not None and now_ms() - self._last_request_ms > SILENCE_MS
        self._endpoint.set_condition(
            PLC_LINK_SOURCE, Fault(Reason.LINK_LOST, "the PLC has stopped polling") if silent else None
        )

    def _execute(self, request: ModbusPdu) -> None:
        """Leaves the reply's registers in the request."""
        if isinstance(request, PDUreadWriteMultipleRegisters):
            # Checked first, so that a refused request has written nothing.
            readable = self._readable_span(request.address, request.count)
            self._write(request.write_address, list(request.registers))
            request.registers = self._read(readable)
        elif request.function_code in READS:
            request.registers = self._read(self._readable_span(request.address, request.count))
        else:
            self._write(request.address, list(request.registers))

    def _readable_span(self, address: int, count: int) -> slice:
        area = self._config.detail_area
        in_details = area and address - self._config.base_address >= area.address
        return self._span(address, count, area.address + area.size if area and in_details else _STATION_END)

    def _span(self, address: int, count: int, limit: int) -> slice:
        offset = address - self._config.base_address
        if offset < 0 or offset + count > limit:
            raise _InvalidModbusRequest(ExcCodes.ILLEGAL_ADDRESS)
        return slice(offset, offset + count)

    def _read(self, span: slice) -> list[int]:
        if (area := self._config.detail_area) and span.start >= area.address:
            return self._read_details(area, span)
        registers = self._plc_block + [0] * (STATION_OFFSET - PLC_SIZE)
        if span.stop > STATION_OFFSET:
            registers += encode_station(self._endpoint.status(), self._config.word_order)
        return registers[span]

    def _read_details(self, area: DetailArea, span: slice) -> list[int]:
        blocks, registers = blocks_by_address(area, self._endpoint.status().details), list[int]()
        first = span.start - (span.start - area.address) % DETAIL_SIZE
        for address in range(first, span.stop, DETAIL_SIZE):
            registers += encode_details(blocks[address], self._config.word_order) if address in blocks else _NO_BLOCK
        return registers[span.start - first : span.stop - first]

    def _write(self, address: int, values: list[int]) -> None:
        span, block = self._span(address, len(values), PLC_SIZE), self._plc_block.copy()
        block[span] = values
        if self._changes(block, "trigger"):
            # Without the part ID in the same request, the verdict would go out under the previous part's ID.
            if span.stop < _SPANS["part_id"].stop and not self._changes(block, "run"):
                raise _InvalidModbusRequest(ExcCodes.ILLEGAL_VALUE)
            # The serial's registers that this request did not write still hold the previous part's text.
            serial = _SPANS["serial"]
            for offset in range(max(span.stop, serial.start), serial.stop):
                block[offset] = 0
        if self._endpoint.take_block(decode_plc(block, self._config.word_order)):
            self._plc_block = block

    def _changes(self, block: list[int], name: str) -> bool:
        return block[_SPANS[name]] != self._plc_block[_SPANS[name]]
