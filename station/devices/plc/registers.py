"""The register map: one table for the server, the client, the simulated PLC and the docs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, Literal

from station.domain.plc_interface import (
    INTERFACE_VERSION,
    NO_CHECK,
    REPORT_RANGE,
    RESULTS_SHOWN,
    SERIAL_LENGTH,
    WORD_ORDER_MARK,
    CommandOutcome,
    Notice,
    PlcBlock,
    PlcCommand,
    PlcResult,
    StationBlock,
    StationState,
)
from station.domain.result import Verdict

WordOrder = Literal["high_first", "low_first"]


@dataclass(frozen=True)
class RegisterField:
    """Of one register (16 bits), two (32 bits) or more (text, two characters each, the first in the high byte)."""

    name: str
    offset: int
    size: int
    meaning: str

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.size)


def _codes(codes: type[IntEnum]) -> str:
    return ", ".join(f"{code.value} {code.name.lower().replace('_', ' ')}" for code in codes)


PLC_FIELDS = (
    RegisterField("run", 0, 1, "A new number, not 0, arms the station; 0 disarms it"),
    RegisterField("trigger", 1, 1, "Goes up by one for each part, from 65535 to 0"),
    RegisterField("part_id", 2, 2, "The part's ID, written in the same request as its trigger number"),
    RegisterField("clock", 4, 2, "The PLC's clock, in milliseconds"),
    RegisterField("command_number", 6, 1, "A new number starts the command"),
    RegisterField("command", 7, 1, _codes(PlcCommand)),
    RegisterField("argument", 8, 1, "The recipe's number, for change recipe; the step, for calibrate"),
    RegisterField(
        "refusal", 9, 1, f"Optional: {REPORT_RANGE} x code + trigger number, for a part that the PLC refused; else 0"
    ),
    RegisterField(
        "serial", 10, SERIAL_LENGTH // 2, "Optional text for this trigger's record, ended or padded with zeros"
    ),
)
STATION_FIELDS = (
    RegisterField(
        "word_order", 0, 2, f"Always {WORD_ORDER_MARK} (hex {WORD_ORDER_MARK:X}), if the word order is right"
    ),
    RegisterField("version", 2, 1, f"The interface's version: {INTERFACE_VERSION}"),
    RegisterField("run", 3, 1, "The run number while armed, else 0"),
    RegisterField("plc_clock", 4, 2, "The PLC's clock in the last block taken"),
    RegisterField("clock", 6, 2, "The station's clock, in milliseconds"),
    RegisterField("heartbeat", 8, 1, "Changes every 100 ms while grabbing and inspection are alive"),
    RegisterField("state", 9, 1, _codes(StationState)),
    RegisterField("ready", 10, 1, "1 while a trigger would be inspected, or its pictures captured"),
    RegisterField("fault", 11, 1, "The code of what keeps the station from being ready, else 0"),
    RegisterField("recipe", 12, 1, "The active recipe's number"),
    RegisterField("exposed", 13, 1, "The last trigger number whose shots are all taken: that part may move"),
    RegisterField("checksum", 14, 2, "Changes with the active recipe, its models or its calibration"),
    RegisterField("command_number", 16, 1, "The last command taken"),
    RegisterField("outcome", 17, 1, _codes(CommandOutcome)),
    RegisterField(
        "check_in", 18, 1, f"Seconds to the next master check: 0 due, at most {NO_CHECK - 1}, {NO_CHECK} no masters"
    ),
    RegisterField("notice", 19, 1, _codes(Notice)),
)
RESULT_FIELDS = (
    RegisterField("trigger", 0, 1, "The part's trigger number"),
    RegisterField("verdict", 1, 1, _codes(Verdict)),
    RegisterField("part_id", 2, 2, "The part's ID"),
    RegisterField("reason", 4, 1, "The reason code; from 100 on, a fault of the station"),
    RegisterField("recipe", 5, 1, "The number of the recipe that judged it"),
    RegisterField("exposure_clock", 6, 2, "The station's clock at the part's first exposure"),
)
PLC_SIZE = 30
STATION_OFFSET = 100
RESULTS_OFFSET = 20
RESULT_SIZE = 8
STATION_SIZE = RESULTS_OFFSET + RESULTS_SHOWN * RESULT_SIZE


def encode_plc(block: PlcBlock, order: WordOrder) -> list[int]:
    return _encode(block, PLC_FIELDS, PLC_SIZE, order)


def decode_plc(registers: Sequence[int], order: WordOrder) -> PlcBlock:
    return PlcBlock(**_decode(registers, PLC_FIELDS, order))


def encode_station(block: StationBlock, order: WordOrder) -> list[int]:
    return _encode(block, STATION_FIELDS, RESULTS_OFFSET, order) + _encode_results(block.results, order)


def decode_station(registers: Sequence[int], order: WordOrder) -> StationBlock:
    results = _decode_results(tuple(registers[RESULTS_OFFSET:STATION_SIZE]), order)
    return StationBlock(**_decode(registers, STATION_FIELDS, order), results=results)


def register_list(base_address: int) -> Iterator[tuple[int, int, str, str, str]]:
    """Address, size, writer, name and meaning of every field."""
    blocks = [(0, "PLC", "", PLC_FIELDS), (STATION_OFFSET, "station", "", STATION_FIELDS)]
    for n in range(RESULTS_SHOWN):
        blocks.append((STATION_OFFSET + RESULTS_OFFSET + n * RESULT_SIZE, "station", f"result{n + 1}_", RESULT_FIELDS))
    for start, writer, prefix, fields in blocks:
        for field in fields:
            yield base_address + start + field.offset, field.size, writer, prefix + field.name, field.meaning


# The results are polled many times for each time that they change.
@lru_cache(maxsize=2)
def _encode_results(results: tuple[PlcResult, ...], order: WordOrder) -> list[int]:
    registers = [word for result in results for word in _encode(result, RESULT_FIELDS, RESULT_SIZE, order)]
    return registers + [0] * (RESULTS_SHOWN - len(results)) * RESULT_SIZE


@lru_cache(maxsize=2)
def _decode_results(registers: tuple[int, ...], order: WordOrder) -> tuple[PlcResult, ...]:
    slots = (PlcResult(**_decode(registers[n:], RESULT_FIELDS, order)) for n in range(0, len(registers), RESULT_SIZE))
    return tuple(result for result in slots if result.verdict)


def _encode(block: object, fields: Sequence[RegisterField], size: int, order: WordOrder) -> list[int]:
    registers = [0] * size
    for field in fields:
        value = getattr(block, field.name)
        if field.size == 1:
            registers[field.offset] = int(value) & 0xFFFF
        elif field.size == 2:
            high, low = value >> 16 & 0xFFFF, value & 0xFFFF
            registers[field.span] = (high, low) if order == "high_first" else (low, high)
        elif value:
            text = value.encode("latin-1").ljust(2 * field.size, b"\0")
            registers[field.span] = (text[n] << 8 | text[n + 1] for n in range(0, 2 * field.size, 2))
    return registers


def _decode(registers: Sequence[int], fields: Sequence[RegisterField], order: WordOrder) -> dict[str, Any]:
    values: dict[str, int | str] = {}
    for field in fields:
        words = registers[field.span]
        if field.size == 1:
            values[field.name] = words[0]
        elif field.size == 2:
            high, low = words if order == "high_first" else reversed(words)
            values[field.name] = high << 16 | low
        else:
            text = b"".join(word.to_bytes(2) for word in words) if words[0] else b""
            values[field.name] = text.partition(b"\0")[0].decode("latin-1").rstrip()
    return values
