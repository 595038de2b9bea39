"""The station's health, as /health, the metrics and MQTT report it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from station.config import StationContext
from station.domain import InputError, LineStatus, Reason, StationState
from station.operations.production import read_line_status
from station.store.records import PRODUCTION_OUTCOMES, PartSearch, find_parts

HealthCondition = Literal["ready", "waiting", "stopped", "broken"]

FAULTS_IN_A_ROW = 5
_RECENT = timedelta(minutes=10)
_NEED_A_PERSON = (StationState.STOPPED, StationState.UNRELEASED, StationState.MASTERS_DUE)
_NORMAL_WAITS = (
    StationState.HELD,
    StationState.CALIBRATING,
    StationState.CHECKING_MASTERS,
    StationState.CAPTURING,
    StationState.CHANGING,
    StationState.UNARMED,
)
_SINGLE_PART_FAULTS = (
    *(Reason.SHOT_TOO_LATE, Reason.LINES_LOST, Reason.BELT_STOPPED, Reason.PART_TOO_LONG),
    *(Reason.MODEL_FAILED, Reason.INTERNAL_ERROR, Reason.DEADLINE, Reason.OVERLOAD),
)


@dataclass(frozen=True)
class Health:
    """Says whether the station inspects, and if not, why.

    `waiting` means not ready for a normal reason. `stopped` means that the station has stopped until a person acts.
    """

    condition: HealthCondition
    cause: str = ""
    fault: Reason | None = None
    status: LineStatus | None = None

    @property
    def is_healthy(self) -> bool:
        return self.condition in ("ready", "waiting")

    def as_json(self) -> dict[str, object]:
        return {
            "health": self.condition,
            "cause": self.cause,
            "fault_code": int(self.fault or 0),
            "state": self.status.state.name.lower() if self.status else None,
        }


def read_health(context: StationContext) -> Health:
    """The cause never quotes the fault's detail, because that may name people and paths."""
    try:
        status = read_line_status(context)
    except InputError:
        status = None
    if status is None:
        return Health("broken", "the line does not answer")
    if status.state == StationState.READY and status.ready:
        return _health_from_last_parts(context, status)
    cause = status.fault.meaning if status.fault else status.state.name.lower().replace("_", " ")
    if status.state in _NORMAL_WAITS and status.fault in (None, Reason.HELD, Reason.NOT_READY):
        return Health("waiting", cause, status.fault, status)
    return Health("stopped" if status.state in _NEED_A_PERSON else "broken", cause, status.fault, status)


def _health_from_last_parts(context: StationContext, status: LineStatus) -> Health:
    """A line with a broken lamp is ready, but every part ends in a fault. So the last parts count too."""
    production = PartSearch(since=datetime.now(UTC) - _RECENT, outcomes=PRODUCTION_OUTCOMES)
    try:
        reasons = [part.reason for part in find_parts(context, production, FAULTS_IN_A_ROW)]
    except InputError:
        return Health("broken", "the records cannot be read", status=status)
    if len(reasons) == FAULTS_IN_A_ROW and all(map(_leaves_the_line_ready, reasons)):
        return Health("broken", f"the last {len(reasons)} parts were faults: {reasons[0].meaning}", reasons[0], status)
    return Health("ready", status=status)


def _leaves_the_line_ready(reason: Reason) -> bool:
    """Any other fault makes the line not ready while it lasts, so on a ready line it is already over."""
    return Reason.DARK <= reason <= Reason.FRAME_MISSING or reason in _SINGLE_PART_FAULTS
