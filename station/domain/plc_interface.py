"""What the PLC and the station tell each other, whichever link carries it."""

from dataclasses import dataclass
from enum import IntEnum

from station.domain.result import MAX_POSITIONS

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
DETAIL_SIZE = 120
"""The number of registers in a detail block. One Modbus request can read 125, and write 123."""
MAX_VALUES = 16
CODE_BYTES = 100
OTHER_CLASS = 2**16 - 1
"""The class number of a defect whose class has no number in the recipe."""
NOT_MEASURED = -(2**31)
VALUE_TOO_HIGH = 2**31 - 1
VALUE_TOO_LOW = -VALUE_TOO_HIGH


class PlcCommand(IntEnum):
    """What the PLC can ask for in the register `command`."""

    NONE = 0
    CHANGE_RECIPE = 1
    CALIBRATE = 2
    CHECK_MASTERS = 3
    RESET = 4


class CommandOutcome(IntEnum):
    """How the PLC's last command has ended, in the register `outcome`."""

    NONE = 0
    BUSY = 1
    DONE = 2
    FAILED = 3
    UNSUPPORTED = 4


class StationState(IntEnum):
    """What the station is doing, in the register `state`."""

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
    """A warning that the station will stop being ready unless someone acts."""

    NONE = 0
    DRIFT = 1
    CHECK_SOON = 2
    DISK_LOW = 3


class PositionVerdict(IntEnum):
    """What is to happen to the part in one position. The first four are the codes of `Verdict`."""

    NONE = 0
    ACCEPT = 1
    REJECT = 2
    REWORK = 3
    EMPTY = 4


class CodeStatus(IntEnum):
    """What a detail block says about the code. It holds the text only for `READ` and `WRONG`."""

    NONE = 0
    READ = 1
    NO_READ = 2
    WRONG = 3
    TOO_LONG = 4


@dataclass(frozen=True)
class PlcBlock:
    """The registers that the PLC writes."""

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
    """One part's verdict in the result registers."""

    trigger: int = 0
    verdict: int = 0
    part_id: int = 0
    reason: int = 0
    recipe: int = 0
    exposure_clock: int = 0


@dataclass(frozen=True)
class PlcDetails:
    """One detail block. It repeats the numbers of its trigger's result, so that the PLC can tell whose it is."""

    run: int = 0
    trigger: int = 0
    part_id: int = 0
    exposure_clock: int = 0
    position: int = 0
    positions: int = 0
    verdict: int = 0
    reason: int = 0
    defect_class: int = 0
    in_tolerance: int = 0
    code_status: int = 0
    code_length: int = 0
    x: int = NOT_MEASURED
    y: int = NOT_MEASURED
    angle: int = NOT_MEASURED
    position_verdicts: tuple[int, ...] = (0,) * MAX_POSITIONS
    values: tuple[int, ...] = (NOT_MEASURED,) * MAX_VALUES
    code: bytes = b""
    end_clock: int = 0


@dataclass(frozen=True)
class StationBlock:
    """The registers that the PLC reads. The `details`, oldest first, have addresses and requests of their own."""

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
    details: tuple[PlcDetails, ...] = ()


def detail_offset(slots: int, trigger: int, position: int) -> int:
    """Where a detail block begins, counted from the first register of the detail area."""
    return DETAIL_SIZE * (slots * position + trigger % slots)


def clock_difference(later: int, earlier: int) -> int:
    """The signed difference of two readings of a 32-bit clock, across its wrap."""
    return (later - earlier + CLOCK_RANGE // 2) % CLOCK_RANGE - CLOCK_RANGE // 2
