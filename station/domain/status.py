"""Who asks something of the running line, and what the line says about itself."""

from dataclasses import dataclass, field
from typing import Literal

from station.domain.plc_interface import Notice, StationState
from station.domain.reasons import Reason

Via = Literal["page", "command line", "plc", "station", "opcua"]
MasterCheckCause = Literal["changeover", "calibration", "interval", "interrupted", "restore", "failed"]
MasterCheckOutcome = Literal["passed", "failed", "cancelled", "overdue"]
DeviceKind = Literal["camera", "light", "link", "records"]


@dataclass(frozen=True)
class Actor:
    name: str
    via: Via


PLC_ACTOR = Actor("PLC", "plc")
STATION_ACTOR = Actor("station", "station")


@dataclass(frozen=True)
class PartKey:
    """The columns `session` and `number` of a part's record."""

    session: int
    number: int


@dataclass(frozen=True)
class ViewStatus:
    name: str
    camera: str
    exposure_us: float = 0
    calibration: str | None = None
    line_scan: bool = False


@dataclass(frozen=True)
class RecipeStatus:
    """On simulated cameras, a recipe runs without being `released`."""

    name: str
    number: int
    version: str
    rendered_only: bool = False
    released: bool = False
    views: tuple[ViewStatus, ...] = ()


@dataclass(frozen=True)
class DeviceHealth:
    name: str
    kind: DeviceKind
    simulated: bool = False
    fault: Reason | None = None
    detail: str = ""


@dataclass(frozen=True)
class MasterResult:
    """`expected` and `verdict` are verdicts' names, and `reason` is a reason's."""

    name: str
    expected: str
    verdict: str
    reason: str
    passed: bool
    detail: str = ""


@dataclass(frozen=True)
class MasterStatus:
    """`load` is the master to feed next, while a check runs. `results` are that check's, or else the last one's."""

    names: tuple[str, ...]
    load: str | None = None
    due: MasterCheckCause | None = None
    seconds_left: int | None = None
    last_good: str | None = None
    failure: str = ""
    results: tuple[MasterResult, ...] = ()


@dataclass(frozen=True)
class CaptureStatus:
    """It stays in the status, with `running` false, until the next capture or restart."""

    name: str
    count: int
    taken: int = 0
    running: bool = True
    problem: str = ""
    lost: int = 0
    recipe: str = ""


@dataclass(frozen=True)
class CalibrationStatus:
    step: int
    view: str


@dataclass(frozen=True)
class LineStatus:
    """`drift` gives each measure's share of its limit. `switch_problem` says why the last switch did not happen."""

    state: StationState
    ready: bool
    recipe: RecipeStatus
    armed: bool = False
    fault: Reason | None = None
    fault_detail: str = ""
    notice: Notice = Notice.NONE
    notice_detail: str = ""
    switch_problem: str = ""
    devices: tuple[DeviceHealth, ...] = ()
    masters: MasterStatus | None = None
    capture: CaptureStatus | None = None
    drift: dict[str, float] = field(default_factory=dict)
    held_by: str | None = None
    calibrating: CalibrationStatus | None = None
    last_part: PartKey | None = None
    job_running: bool = False
