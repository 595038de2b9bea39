"""What the PLC and the station tell each other, apart from how it travels."""

from dataclasses import dataclass
from enum import IntEnum

INTERFACE_VERSION = 1
WORD_ORDER_MARK = 0x12345678
RESULTS_SHOWN = 8
SERIAL_LENGTH = 40
TRIGGER_RANGE = 2**16
CLOCK_RANGE = 2**32
NO_CHECK = 2**16 - 1
REPORT_RANGE = 2**12
"""The register `refusal` holds a code times this, plus the remainder of a trigger number."""
REPORT_RUN = 15
"""With this code, the remainder is that of the run number to which the following reports belong."""


class PlcCommand(IntEnum):
    NONE = 0
    CHANGE_RECIPE = 1
    CALIBRATE = 2
    CHECK_MASTERS = 3
    RESET = 4


class CommandOutcome(IntEnum):
    NONE = 0
    BUSY = 1
    DONE = 2
    FAILED = 3
    UNSUPPORTED = 4


class StationState(IntEnum):
    UNARMED = 0
    READY = 1
    CHANGING = 2
    FAULT = 3
    STOPPED = 4
    HELD = 5
    CALIBRATING = 6
    CHECKING_MASTERS = 7
    CAPTURING = 8
    UNRELEASED = 9
    MASTERS_DUE = 10


class Notice(IntEnum):
    """What will drop ready unless someone acts."""

    NONE = 0
    DRIFT = 1
    CHECK_SOON = 2
    DISK_LOW = 3


@dataclass(frozen=True)
class PlcBlock:
    run: int = 0
    trigger: int = 0
    part_id: int = 0
    clock: int = 0
    command_number: int = 0
    command: int = 0
    argument: int = 0
    serial: str = ""
    refusal: int = 0


@dataclass(frozen=True)
class PlcResult:
    trigger: int = 0
    verdict: int = 0
    part_id: int = 0
    reason: int = 0
    recipe: int = 0
    exposure_clock: int = 0


@dataclass(frozen=True)
class StationBlock:
    word_order: int = WORD_ORDER_MARK
    version: int = INTERFACE_VERSION
    run: int = 0
    plc_clock: int = 0
    clock: int = 0
    heartbeat: int = 0
    state: int = 0
    ready: int = 0
    fault: int = 0
    recipe: int = 0
    exposed: int = 0
    checksum: int = 0
    command_number: int = 0
    outcome: int = 0
    check_in: int = 0
    notice: int = 0
    results: tuple[PlcResult, ...] = ()


def clock_difference(later: int, earlier: int) -> int:
    """The signed difference of two readings of a 32-bit clock, across its wrap."""
    return (later - earlier + CLOCK_RANGE // 2) % CLOCK_RANGE - CLOCK_RANGE // 2
