"""Defines the detail blocks, which hold a trigger's class, position verdicts, measurements and code."""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from station.config import DetailArea
from station.devices.plc.registers import RegisterField, WordOrder, describe_codes
from station.domain import (
    CODE_BYTES,
    DETAIL_SIZE,
    MAX_POSITIONS,
    MAX_VALUES,
    NOT_MEASURED,
    OTHER_CLASS,
    VALUE_TOO_HIGH,
    VALUE_TOO_LOW,
    CodeStatus,
    PlcDetails,
    PositionVerdict,
    detail_offset,
)

# fmt: off
DETAIL_FIELDS = (
    RegisterField("run", 0, 1, "This is the run number. It must equal yours."),
    RegisterField("trigger", 1, 1, "This is the trigger number. It must equal the result's."),
    RegisterField("part_id", 2, 2, "This is the part ID. It must equal the result's."),
    RegisterField("exposure_clock", 4, 2, "This must equal the result's exposure_clock."),
    RegisterField("position", 6, 1, "This is the position that the block describes, from 1."
        " With 0, it describes a single part, or all parts of the trigger together."),
    RegisterField("positions", 7, 1, "This is the number of nests, or the number of loose parts that were found."
        " Each has a block of its own. It is 0 for a single part."),
    RegisterField("verdict", 8, 1, f"This is the verdict of this position: {describe_codes(PositionVerdict)}."
        " For position 0 it equals the result's verdict."),
    RegisterField("reason", 9, 1, "This is the reason code of this position."),
    RegisterField("defect_class", 10, 1, "This is the class of the defect that decided the verdict, as numbered in"
        f" the recipe's plc.classes. It is 0 if no defect decided, and {OTHER_CLASS} for a class without a number."),
    RegisterField("in_tolerance", 11, 1, "Bit 0, the lowest, is 1 if value 1 was measured and is within its tolerance."
        " Bit 1 is for value 2, and so on."),
    RegisterField("code_status", 12, 1, f"This says what the register code holds: {describe_codes(CodeStatus)}."),
    RegisterField("code_length", 13, 1, "This is the length of the code's text in bytes, also if it is too long."),
    RegisterField("x", 14, 2, "This is the distance of the position's centre from the left edge of the frame,"
        f" in thousandths of a pixel. It is signed, and is {NOT_MEASURED} if it is not known."),
    RegisterField("y", 16, 2, "This is the distance of the centre from the top edge, in the same way."),
    RegisterField("angle", 18, 2, "This is the angle by which the part is turned clockwise in the frame, in"
        f" thousandths of a degree from 0 to 359999. It is signed, and is {NOT_MEASURED} if it is not known."),
    RegisterField("position_verdicts", 20, MAX_POSITIONS, f"These are the verdicts of positions 1 to {MAX_POSITIONS},"
        f" in one register each: {describe_codes(PositionVerdict)}. All blocks of a trigger have the same list."),
    RegisterField("values", 36, 2 * MAX_VALUES, f"These are values 1 to {MAX_VALUES}, in the order of the recipe's"
        " plc.measurements. Each is a signed 32-bit number: the measurement x 1000, unless the recipe sets other"
        f" decimals. {NOT_MEASURED} means not measured. {VALUE_TOO_HIGH} and {VALUE_TOO_LOW} mean that the value"
        " is too high or too low to fit."),
    RegisterField("code", 68, CODE_BYTES // 2, f"This is the code's text, as up to {CODE_BYTES} bytes of UTF-8."
        " Each register holds two, the first in the high byte. Unused bytes are 0."),
    RegisterField("end_clock", 118, 2, "This repeats exposure_clock. If the two differ, the block changed while"
        " you read it."),
)
# fmt: on
# The struct format of one number in each field that is not a single unsigned register.
_FORMATS = {"part_id": "I", "exposure_clock": "I", "end_clock": "I", "x": "i", "y": "i", "angle": "i", "values": "i"}
_LISTS = ("position_verdicts", "values")


def blocks_by_address(area: DetailArea, details: Sequence[PlcDetails]) -> dict[int, PlcDetails]:
    """What the area shows, oldest first, without the base address. A newer trigger takes an older one's slot."""
    blocks: dict[int, PlcDetails] = {}
    for each in details:
        if each.position <= area.positions:
            address = area.address + detail_offset(area.slots, each.trigger, each.position)
            blocks.pop(address, None)
            blocks[address] = each
    return blocks


# A block may be polled many times before it changes.
@lru_cache(maxsize=32)
def encode_details(details: PlcDetails, order: WordOrder) -> tuple[int, ...]:
    registers: list[int] = []
    for field in DETAIL_FIELDS:
        value = getattr(details, field.name)
        if field.name == "code":
            registers += struct.unpack(f">{field.size}H", value.ljust(CODE_BYTES, b"\0"))
        else:
            numbers, words = _layouts(field, order)
            registers += words.unpack(numbers.pack(*value) if field.name in _LISTS else numbers.pack(value))
    return tuple(registers)


def decode_details(registers: Sequence[int], order: WordOrder) -> PlcDetails:
    values: dict[str, Any] = {}
    for field in DETAIL_FIELDS:
        if field.name == "code":
            text = struct.pack(f">{field.size}H", *registers[field.span])
            values["code"] = text[: values["code_length"]] if values["code_length"] <= CODE_BYTES else b""
        else:
            numbers, words = _layouts(field, order)
            found = numbers.unpack(words.pack(*registers[field.span]))
            values[field.name] = found if field.name in _LISTS else found[0]
    return PlcDetails(**values)


def detail_register_list(base_address: int, area: DetailArea) -> Iterator[tuple[int, int, str, str, str]]:
    """Yields the address, size, writer, name and meaning of every field of every block that has an address."""
    for block in range(area.size // DETAIL_SIZE):
        position, slot = divmod(block, area.slots)
        start = base_address + area.address + detail_offset(area.slots, slot, position)
        for field in DETAIL_FIELDS if start + DETAIL_SIZE <= 2**16 else ():
            name = f"position{position}_slot{slot}_{field.name}"
            yield start + field.offset, field.size, "station", name, field.meaning


@lru_cache
def _layouts(field: RegisterField, order: WordOrder) -> tuple[struct.Struct, struct.Struct]:
    """The field as numbers and as registers. If both are little-endian, the low word of each number comes first."""
    ends, kind = ">" if order == "high_first" else "<", _FORMATS.get(field.name, "H")
    count = field.size if kind == "H" else field.size // 2
    return struct.Struct(f"{ends}{count}{kind}"), struct.Struct(f"{ends}{field.size}H")
