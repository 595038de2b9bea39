"""The kinds of entry that the line writes to its record store."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from station.domain import InspectionResult, Reason, Verdict
from station.recipe import LoadedRecipe

PartPurpose = Literal["production", "master", "capture"]
PartName = str | int | tuple[int, int]


def part_name(part_id: int, position: int, code_serial: str) -> PartName:
    """What names a part when it comes again: its serial from a code, or else its part ID and its position, if any.

    The name is 0 if there is neither a serial nor a part ID.
    """
    return code_serial or ((part_id, position) if part_id and position else part_id)


class PartVerdict(NamedTuple):
    """The computed `result` for one part in a frame, and the verdict that was `sent` for it."""

    result: InspectionResult
    sent: Verdict
    sent_reason: Reason


@dataclass(frozen=True)
class PartRecord:
    """The record of one trigger, with its computed `result` and the verdict that was `sent`.

    `number` counts the parts since the line started. A later record with the same number replaces this one.
    A `provisional` record states what is about to be sent, and a final one follows it. `cameras` has the serial
    number for each view. With `frames_due`, the lossless frames are to be kept. `meas_id` is an OPC UA job's name.
    If the result has positions, each of them is stored as a part of its own.
    """

    number: int
    run: int
    trigger: int
    part_id: int
    serial: str
    triggered_ms: float
    loaded_recipe: LoadedRecipe
    result: InspectionResult
    sent: Verdict
    sent_reason: Reason
    timings: Mapping[str, float]
    purpose: PartPurpose = "production"
    provisional: bool = False
    cameras: Mapping[str, str] = field(default_factory=dict)
    frames_due: bool = False
    meas_id: str = ""

    @property
    def parts(self) -> list[PartVerdict]:
        """Each position, or else the only part. If the computed verdict was overruled, that holds for all positions."""
        result = self.result
        if not result.positions:
            return [PartVerdict(result, self.sent, self.sent_reason)]
        results = [position.result for position in result.positions]
        if self.purpose == "production" and (self.sent, self.sent_reason) == (result.verdict, result.reason):
            return [PartVerdict(each, each.verdict, each.reason) for each in results]
        return [PartVerdict(each, self.sent, self.sent_reason) for each in results]


@dataclass(frozen=True)
class RecordGap:
    """Triggers that have no record. `count` is None if their number is unknown."""

    count: int | None
    cause: str


@dataclass(frozen=True)
class RefusalReport:
    """The PLC's report that it kept its gate shut for a part. `run` and `trigger` are modulo `REPORT_RANGE`."""

    run: int
    trigger: int
    code: int


@dataclass(frozen=True)
class RetainedState:
    """What the line must still know after a restart. The names of the fields are stored, so they must not change.

    `recipe` is the recipe that was switched to while the station file named `configured_recipe`. `version` is its
    version, which an orderly stop moves to `stopped_version`. At the time `masters_noted`, the last passed master check
    was `masters_age_s` old. `masters_failures` is JSON that says why each recipe's check failed, until one passes.

    `count_number` grows each time the counts towards a stop begin again. The counts themselves come from the records.
    `drift` is the saved state of the drift monitor. `restored` tells of a restore or a repair, until a reset or a
    passed master check.
    """

    run: int = 0
    configured_recipe: str = ""
    recipe: str = ""
    version: str = ""
    stopped_version: str = ""
    stop: int = 0
    stop_detail: str = ""
    held_by: str = ""
    capture: str = ""
    masters_for: str = ""
    masters_due: str = ""
    masters_failures: str = "{}"
    masters_good: str = ""
    masters_age_s: float = 0
    masters_noted: float = 0
    count_number: int = 0
    drift: str = ""
    restored: str = ""


StoreEntry = PartRecord | RefusalReport | RecordGap | RetainedState
