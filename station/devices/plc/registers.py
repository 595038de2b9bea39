"""Defines the register map. The server, the client, the simulated PLC and the manual all use this one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, Literal

from station.domain import (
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
    Verdict,
)

WordOrder = Literal["high_first", "low_first"]


@dataclass(frozen=True)
class RegisterField:
    """Describes one value: 16 bits in one register, 32 bits in two, or text in more. Users read `meaning`."""

    name: str
    offset: int
    size: int
    meaning: str

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.size)


def describe_codes(codes: type[IntEnum]) -> str:
    return ", ".join(f"{code.value} {code.name.lower().replace('_', ' ')}" for code in codes)


# fmt: off
PLC_FIELDS = (
    RegisterField("run", 0, 1, "To arm the station, write a number that is not 0 and differs from the last one,"
        " together with trigger number 0. That request triggers no part. Write 0 to disarm the station."),
    RegisterField("trigger", 1, 1, "Add 1 for each part. After 65535 comes 0, which is then an ordinary trigger number."
        " While the station is armed, every change of this number is a trigger."),
    RegisterField("part_id", 2, 2, "Write the part's ID in the same request as its trigger number."
        " The PLC chooses the ID, and the station repeats it in the part's result."),
    RegisterField("clock", 4, 2, "Write the PLC's free-running millisecond counter in every request, also between"
        " parts. The station echoes it in plc_clock, and ignores a request whose clock is older than the last one."),
    RegisterField("command_number", 6, 1, "Change this number to start a command."
        " Write command and argument in the same request, and only while the station is armed."),
    RegisterField("command", 7, 1, f"Write the command's code: {describe_codes(PlcCommand)}."),
    RegisterField("argument", 8, 1, "For change recipe, write the recipe's number. For calibrate, write the step:"
        " 1 dark, 2 flat, 3 exposure, 4 scale, plus 10 for each view after the first. Other commands ignore it."),
    RegisterField("refusal", 9, 1, "This register is optional. If the PLC rejects a part by its own rules, write"
        f" {REPORT_RANGE} x the refusal code + (the trigger number MOD {REPORT_RANGE}). Keep the value until"
        " plc_clock echoes a later clock. Write 0 when there is nothing to report."),
    RegisterField("serial", 10, SERIAL_LENGTH // 2, "This optional text goes into the part's record. Write up to"
        f" {SERIAL_LENGTH} Latin-1 characters in the same request as the trigger number. Each register holds two,"
        " the first in the high byte. A zero byte ends the text."),
)
STATION_FIELDS = (
    RegisterField("word_order", 0, 2, f"This is always {WORD_ORDER_MARK} (hex {WORD_ORDER_MARK:X}). By default the"
        " first register holds the high word, hex 1234. With plc.word_order set to low_first, it holds hex 5678."
        " All 32-bit values in both blocks use the same order."),
    RegisterField("version", 2, 1, f"This is the version of the interface, which is {INTERFACE_VERSION}."
        " Ignore the block if it is another number."),
    RegisterField("run", 3, 1, "While the station is armed, this echoes the PLC's run number. Otherwise it is 0."),
    RegisterField("plc_clock", 4, 2, "This echoes the PLC's clock from the last request that the station used."
        " Ignore the whole block if this is older than the time window W (plc.window_ms)."),
    RegisterField("clock", 6, 2, "This is the station's own millisecond counter. Compare it only with exposure_clock."),
    RegisterField("heartbeat", 8, 1, "This changes every 100 ms. It stops if a camera or the inspection hangs."),
    RegisterField("state", 9, 1, f"This is the station's state: {describe_codes(StationState)}."
        " Treat an unknown code as not ready."),
    RegisterField("ready", 10, 1, "This is 1 while the station would inspect a triggered part, or capture its images"
        " for training. Otherwise it is 0. In a master check it is 0, but the master parts must still be triggered."),
    RegisterField("fault", 11, 1, "This is the reason code of the fault that keeps the station from being ready."
        " It is 0 if there is no fault."),
    RegisterField("recipe", 12, 1, "This is the number of the active recipe."),
    RegisterField("exposed", 13, 1, "This is the trigger number of the last part that needs no more images."
        " The newest part may move when this equals the PLC's trigger number. Arming sets it to 0, and 0 comes again"
        " after 65535, so test only for equality."),
    RegisterField("checksum", 14, 2, "This changes when the active recipe, its models or its calibration change."),
    RegisterField("command_number", 16, 1, "This echoes the PLC's command number."),
    RegisterField("outcome", 17, 1, f"This is the outcome of the echoed command: {describe_codes(CommandOutcome)}."
        " A command that is sent while the station is not armed is not run, and fails."),
    RegisterField("check_in", 18, 1, f"This is the time until the next master check, in seconds, up to {NO_CHECK - 1}."
        f" It is 0 when the check is due, and {NO_CHECK} if the recipe has no master parts."),
    RegisterField("notice", 19, 1, f"This warns that ready will go to 0 if nobody acts: {describe_codes(Notice)}."),
)
RESULT_FIELDS = (
    RegisterField("trigger", 0, 1, "This is the part's trigger number. Result 1 is the newest result."),
    RegisterField("verdict", 1, 1, f"This is the verdict: {describe_codes(Verdict)}."
        " With 0, this slot holds no result."),
    RegisterField("part_id", 2, 2, "This is the part ID that the PLC wrote with the trigger number."),
    RegisterField("reason", 4, 1, "This is the reason code. A code of 100 or more is a station fault, not a bad part."),
    RegisterField("recipe", 5, 1, "This is the number of the recipe with which the part was inspected."),
    RegisterField("exposure_clock", 6, 2, "This is the station's clock at the part's first exposure, or at its trigger"
        " if no image was taken. The age of the result is the station's clock minus this value."),
)
# fmt: on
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
    """Yields the address, size, writer, name and meaning of every field."""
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
