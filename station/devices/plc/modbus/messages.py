"""Builds and checks Modbus messages: a unit ID, a function code and data, without TCP's or RTU's framing."""

import struct

from pymodbus.constants import ExcCodes
from pymodbus.pdu import DefinePDU, ModbusPdu
from pymodbus.pdu.data_message import PDUreadHoldingRegisters, PDUwriteMultipleRegisters

READS = frozenset({3, 4})
WRITES = frozenset({6, 16, 23})
SERVED = READS | WRITES
EXCEPTION_FLAG = 0x80


def is_complete(message: bytes, *, is_request: bool) -> bool:
    """Whether it is of a kind that the station uses, and as long as it says."""
    function = message[1] if is_request else message[1] & ~EXCEPTION_FLAG
    kind = DefinePDU.lookupPduClass(message) if function in SERVED else None
    return kind is not None and kind.calculatePduSize(is_request, message) == len(message)


def decode_request(message: bytes) -> ModbusPdu | None:
    """Returns None if the request is malformed."""
    if not is_complete(message, is_request=True):
        return None
    request = DefinePDU.pdu_table[message[1]](True, message[0])
    return None if request.from_bytes(message) else request


def exception_reply(request: bytes, code: int) -> bytes:
    return bytes([request[0], request[1] | EXCEPTION_FLAG, code])


def read_request(unit: int, address: int, count: int) -> bytes:
    return PDUreadHoldingRegisters(True, unit, address=address, count=count).to_bytes()


def write_request(unit: int, address: int, registers: list[int]) -> bytes:
    return PDUwriteMultipleRegisters(True, unit, address=address, registers=registers).to_bytes()


def count_of(request: bytes) -> int:
    return int.from_bytes(request[4:6])


def is_reply_to(request: bytes, reply: bytes) -> bool:
    """Works for this module's read and write requests. The transport checks the unit ID."""
    if not is_complete(reply, is_request=False):
        return False
    if reply[1] != request[1]:
        return reply[1] == request[1] | EXCEPTION_FLAG
    return reply[2] == 2 * count_of(request) if request[1] in READS else reply[2:6] == request[2:6]


def raise_if_refused(request: bytes, reply: bytes) -> None:
    if reply[1] & EXCEPTION_FLAG:
        first, count = int.from_bytes(request[2:4]), count_of(request)
        action = f"{'read' if request[1] in READS else 'write'} holding registers {first} to {first + count - 1}"
        name = next((code.name for code in ExcCodes if code == reply[2]), "unknown").lower().replace("_", " ")
        raise OSError(f"the PLC refuses to {action}: exception {reply[2]}, {name}")


def registers_of(reply: bytes) -> tuple[int, ...]:
    return struct.unpack(f">{reply[2] // 2}H", reply[3:])
