"""The status that the running line reports, and who gives it a command."""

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
    """Who does something, and through which interface. The audit trail records both."""

    name: str
    via: Via


PLC_ACTOR = Actor("PLC", "plc")
STATION_ACTOR = Actor("station", "station")


@dataclass(frozen=True)
class PartKey:
    """Identifies a part, by the columns `session` and `number` of its record."""

    session: int
    number: int


@dataclass(frozen=True)
class ViewStatus:
    """One view of the active recipe, with its exposure as calibrated."""

    name: str
    camera: str
    exposure_us: float = 0
    calibration: str | None = None
    line_scan: bool = False


@dataclass(frozen=True)
class RecipeStatus:
    """The active recipe. On simulated cameras, a recipe runs without being `released`."""

    name: str
    number: int
    version: str
    rendered_only: bool = False
    released: bool = False
    views: tuple[ViewStatus, ...] = ()


@dataclass(frozen=True)
class DeviceHealth:
    """A camera, a light controller, the PLC link or the records, with its present fault if it has one."""

    name: str
    kind: DeviceKind
    simulated: bool = False
    fault: Reason | None = None
    detail: str = ""


@dataclass(frozen=True)
class MasterResult:
    """The result of one master part. `expected` and `verdict` are names of verdicts, and `reason` names a reason."""

    name: str
    expected: str
    verdict: str
    reason: str
    passed: bool
    detail: str = ""


@dataclass(frozen=True)
class MasterStatus:
    """The state of the master check. `load` is the master to feed next. `results` are those of the newest check."""

    names: tuple[str, ...]
    load: str | None = None
    due: MasterCheckCause | None = None
    seconds_left: int | None = None
    last_good: str | None = None
    failure: str = ""
    results: tuple[MasterResult, ...] = ()


@dataclass(frozen=True)
class CaptureStatus:
    """The progress of a capture. After its end it stays, with `running` false, until the next capture or restart."""

    name: str
    count: int
    taken: int = 0
    running: bool = True
    problem: str = ""
    lost: int = 0
    recipe: str = ""


@dataclass(frozen=True)
class CalibrationStatus:
    """The calibration step that is running."""

    step: int
    view: str


@dataclass(frozen=True)
class LineStatus:
    """The line's status. `drift` is each measure's share of its limit. `switch_problem` is why a switch failed."""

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
