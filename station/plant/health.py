"""Whether inspection works, in a word and a cause, for the health address, the metrics and MQTT alike."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.status import LineStatus
from station.operations.production import line
from station.store.records.search import PartSearch, find_parts
from station.store.records.stored_parts import PRODUCTION_OUTCOMES

HealthCondition = Literal["ready", "waiting", "stopped", "broken"]

FAULTS_IN_A_ROW = 5
_LATELY = timedelta(minutes=10)
_NEED_A_PERSON = (StationState.STOPPED, StationState.UNRELEASED, StationState.MASTERS_DUE)
_BY_DESIGN = (
    StationState.HELD,
    StationState.CALIBRATING,
    StationState.CHECKING_MASTERS,
    StationState.CAPTURING,
    StationState.CHANGING,
    StationState.UNARMED,
)
_OF_ONE_PART = (
    *(Reason.SHOT_TOO_LATE, Reason.LINES_LOST, Reason.BELT_STOPPED, Reason.PART_TOO_LONG),
    *(Reason.MODEL_FAILED, Reason.INTERNAL_ERROR, Reason.DEADLINE, Reason.OVERLOAD),
)


@dataclass(frozen=True)
class Health:
    """`waiting` is not ready for a good reason. `stopped` is the station's own refusal, until a person acts."""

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
    """The cause is never the line's own detail, which may name people and paths."""
    try:
        status = line.read_line_status(context)
    except InputError:
        status = None
    if status is None:
        return Health("broken", "the line does not answer")
    if status.state == StationState.READY and status.ready:
        return _by_its_parts(context, status)
    cause = status.fault.meaning if status.fault else status.state.name.lower().replace("_", " ")
    if status.state in _BY_DESIGN and status.fault in (None, Reason.HELD, Reason.NOT_READY):
        return Health("waiting", cause, status.fault, status)
    return Health("stopped" if status.state in _NEED_A_PERSON else "broken", cause, status.fault, status)


def _by_its_parts(context: StationContext, status: LineStatus) -> Health:
    """A line with a dead lamp is ready, and faults every part."""
    production = PartSearch(since=datetime.now(UTC) - _LATELY, outcomes=PRODUCTION_OUTCOMES)
    try:
        reasons = [part.reason for part in find_parts(context, production, FAULTS_IN_A_ROW)]
    except InputError:
        return Health("broken", "the records cannot be read", status=status)
    if len(reasons) == FAULTS_IN_A_ROW and all(map(_leaves_the_line_ready, reasons)):
        return Health("broken", f"the last {len(reasons)} parts were faults: {reasons[0].meaning}", reasons[0], status)
    return Health("ready", status=status)


def _leaves_the_line_ready(reason: Reason) -> bool:
    """Any other fault drops ready while it lasts, so on a ready line it is over."""
    return Reason.DARK <= reason <= Reason.FRAME_MISSING or reason in _OF_ONE_PART
