"""The result of inspecting a part: its verdict, its defects, and what decided the verdict."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import IntEnum
from typing import Literal

from station.domain.arrays import Array
from station.domain.code import Code
from station.domain.errors import Fault
from station.domain.measurement import Measurement
from station.domain.reasons import Reason

MAX_POSITIONS = 16


class Verdict(IntEnum):
    """What is to happen to a part. The values are the codes that the PLC reads."""

    NONE = 0
    ACCEPT = 1
    REJECT = 2
    REWORK = 3

    @property
    def slug(self) -> str:
        return self.name.lower()

    @property
    def phrase(self) -> str:
        """The words with which a message about such a part begins."""
        return ("Not inspected", "Accepted", "Rejected", "Sent to rework")[self]


@dataclass(frozen=True, eq=False)
class Footprint:
    """The exact pixels of a defect: a mask, and the 3x3 matrix that takes the mask's cells to the frame."""

    mask: Array
    to_frame: Array


@dataclass(frozen=True)
class Defect:
    """One defect, measured in the camera's frame. `box` is x, y, width and height.

    `place` is its centre on the part, as shares of the width and height of the region, which has `region_size` pixels.
    It is None for a defect that covers the whole region, and in records from older versions of Station.
    """

    kind: str
    score: float
    box: tuple[int, int, int, int]
    area_px: float
    length_px: float
    area_mm2: float | None = None
    length_mm: float | None = None
    zones: tuple[str, ...] = ()
    view: str = ""
    region: str = ""
    place: tuple[float, float] | None = field(default=None, compare=False)
    region_size: tuple[int, int] | None = field(default=None, compare=False)
    footprint: Footprint | None = field(default=None, compare=False, repr=False)

    def as_json(self) -> dict[str, object]:
        fields = {name: value for name, value in vars(self).items() if name != "footprint"}
        return {"class": fields.pop("kind"), **fields}


@dataclass(frozen=True)
class Texture:
    """The texture of a region. Each cell of a coarse grid has one bit for brighter, and one for darker than nearby."""

    bright: int
    dark: int


@dataclass(frozen=True)
class ImageMetrics:
    """The brightness, the sharpness and the position of a region's picture. The line watches them for drift.

    Only a view that must differ from another view has a `texture`. The matrix `to_frame` takes the region, which has
    `size` pixels, to the frame. If a frame shows several parts, `position` has the name of this part's position, and
    `x` and `y` count from the centre of that position.
    """

    view: str
    region: str
    brightness: float
    sharpness: float
    x: float
    y: float
    texture: Texture | None = field(default=None, repr=False)
    to_frame: Array | None = field(default=None, compare=False, repr=False)
    size: tuple[int, int] = field(default=(0, 0), compare=False, repr=False)
    position: str = ""


@dataclass(frozen=True)
class ReachedLimit:
    """A value beside the one limit that it reached, as a decision stores it. `name` is the limit's key or tool."""

    name: str
    measured: float
    limit: float

    @property
    def shown(self) -> str:
        """The value as text, with enough digits to differ from the limit."""
        texts = (f"{self.measured:.{digits}g}" for digits in range(max(4, len(f"{self.measured:.0f}")), 18))
        return next((text for text in texts if float(text) != self.limit), f"{self.limit:g}")

    @property
    def shown_as_score(self) -> str:
        """The value with two decimals, or with as many as it needs to show that it reaches the limit."""
        if self.measured == self.limit:
            return f"{self.limit:.2f}" if round(self.limit, 2) == self.limit else f"{self.limit:g}"
        digits = next((n for n in range(2, 6) if round(self.measured, n) > self.limit), 6)
        return f"{self.measured:.{digits}f}"


@dataclass(frozen=True)
class Decision:
    """Says which limit stopped a part, and in which region. It is stored in the part's record.

    `stated` is the limit as the recipe states it, `number` is the number of the rule, and `box` is the defect's.
    `gate` stands for an image check, and `fault` for anything else that kept a region from being inspected.
    """

    by: Literal["rule", "no_rule", "anomaly", "appearance", "measurement", "code", "defect_count", "gate", "fault"]
    view: str = ""
    region: str = ""
    number: int | None = None
    stated: str = ""
    readings: tuple[ReachedLimit, ...] = ()
    box: tuple[int, ...] | None = None

    def is_by(self, defect: Defect) -> bool:
        return (defect.view, defect.region, defect.box) == (self.view, self.region, self.box)

    def as_json(self) -> dict[str, object]:
        return asdict(self)

    def as_text(self) -> str:
        return json.dumps(self.as_json(), separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Decision":
        fields = json.loads(text)
        readings = tuple(ReachedLimit(**reading) for reading in fields["readings"])
        return cls(**fields | {"readings": readings, "box": fields["box"] and tuple(fields["box"])})


class FaultWithDecision(Fault):
    """A fault that knows the region or the image check where it arose."""

    def __init__(self, reason: Reason, detail: str, decision: Decision) -> None:
        super().__init__(reason, detail)
        self.decision = decision


@dataclass(frozen=True)
class InspectionResult:
    """The verdict on a part or on one of its regions, with the reason for it.

    `score` is the highest score that a model gave. It is 0 if no region has a model, and None after a fault.
    There is no `decision` for an accept, or for a fault that belongs to no region.
    `image_metrics` covers every region that was cut out, even if it then failed an image check.
    It is not stored in the part's record.

    If a frame shows several parts, each has its own result in `positions`. This result then has the worst verdict of
    them and all their defects, but no measurements and no codes of its own.
    """

    verdict: Verdict
    reason: Reason
    detail: str = ""
    score: float | None = None
    defects: tuple[Defect, ...] = ()
    image_metrics: tuple[ImageMetrics, ...] = field(default=(), compare=False, repr=False)
    decision: Decision | None = None
    measurements: tuple[Measurement, ...] = field(default=(), compare=False)
    codes: tuple[Code, ...] = ()
    positions: tuple["Position", ...] = ()

    @property
    def serial(self) -> str:
        """The serial that a code reader has read on the part, or an empty text."""
        return next((code.text for code in self.codes if code.is_serial and code.text), "")

    @property
    def deciding_defect(self) -> Defect | None:
        """The defect that decided the verdict. Two defects can share a box, so the score tells them apart."""
        if self.decision is None:
            return None
        scores = [reading.measured for reading in self.decision.readings[:1]]
        return max(filter(self.decision.is_by, self.defects), key=lambda defect: defect.score in scores, default=None)

    @property
    def severity(self) -> tuple[int, bool, bool]:
        """Orders results. From the top: a fault, a reject, an empty nest, a rework, a doubt, and an accept."""
        rank = (Verdict.ACCEPT, Verdict.REWORK, Verdict.REJECT).index(self.verdict)
        return rank, self.reason.is_fault, self.reason not in (Reason.DOUBT, Reason.EMPTY_NEST)

    @classmethod
    def from_fault(cls, fault: Fault) -> "InspectionResult":
        decision = fault.decision if isinstance(fault, FaultWithDecision) else None
        return cls(Verdict.REJECT, fault.reason, fault.detail, decision=decision)

    @classmethod
    def of_positions(cls, positions: Sequence["Position"]) -> "InspectionResult":
        """The result for a frame with these positions. The first of the worst decides."""
        results = [position.result for position in positions]
        worst = max(positions, key=lambda position: position.result.severity)
        scores = [] if worst.result.reason.is_fault else [each.score for each in results if each.score is not None]
        return cls(
            worst.result.verdict,
            worst.result.reason,
            "" if worst.result.verdict == Verdict.ACCEPT else f"Position {worst.name}: {worst.result.detail}",
            max(scores, default=None),
            tuple(sorted((defect for each in results for defect in each.defects), key=lambda defect: -defect.score)),
            tuple(metrics for each in results for metrics in each.image_metrics),
            worst.result.decision,
            positions=tuple(positions),
        )

    @property
    def without_empty_nests(self) -> "InspectionResult":
        """The result for the parts that are there. A tray that has no part at all keeps its result."""
        parts = [position for position in self.positions if not position.is_empty]
        return self.of_positions(parts) if 0 < len(parts) < len(self.positions) else self

    @property
    def without_defects(self) -> "InspectionResult":
        """A copy to keep many of. The mask of each defect can be as large as the frame."""
        positions = tuple(replace(each, result=each.result.without_defects) for each in self.positions)
        return replace(self, defects=(), positions=positions)

    def result_at(self, name: str, box: tuple[int, int, int, int]) -> "InspectionResult":
        """The result for the part that had this position when the same frame was inspected before.

        Another recipe may give loose parts other numbers, or nests other names, so the place counts first.
        """
        x, y = box[0] + box[2] / 2, box[1] + box[3] / 2

        def distance(position: Position) -> float:
            left, top, width, height = position.box
            return max(abs(left + width / 2 - x) / width, abs(top + height / 2 - y) / height)

        if near := [position for position in self.positions if distance(position) < 0.5]:
            return min(near, key=lambda position: (round(distance(position), 1), position.name != name)).result
        if self.positions:
            return InspectionResult(Verdict.REJECT, Reason.NO_PART, f"Nothing was found at position {name}.")
        return self

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict.slug,
            "reason": self.reason.slug,
            "reason_code": int(self.reason),
            "detail": self.detail,
            "fault": self.reason.is_fault,
            "score": self.score,
            "defects": [defect.as_json() for defect in self.defects],
            "decision": self.decision and self.decision.as_json(),
            "measurements": [measurement.as_json() for measurement in self.measurements],
            "codes": [code.as_json() for code in self.codes],
            "positions": [position.as_json() for position in self.positions],
        }


@dataclass(frozen=True)
class Position:
    """One of several parts in a frame, or an empty nest of a tray, with its own result.

    `number` counts from 1: the nests in the order of the recipe, or loose parts from left to right. `name` is the
    nest's name, or the number as text. `box` is x, y, width and height in the frame of the first view that shows it.
    `centre` is that of the nest, or of the loose part. Only a loose part that was recognised has an `angle`: the
    degrees by which it is turned clockwise.
    """

    number: int
    name: str
    box: tuple[int, int, int, int]
    result: InspectionResult
    centre: tuple[float, float] | None = field(default=None, compare=False)
    angle: float | None = field(default=None, compare=False)
    boxes: Mapping[str, tuple[int, int, int, int]] = field(default_factory=dict, compare=False)
    """The box in each view that shows the position."""

    @property
    def is_empty(self) -> bool:
        return self.result.reason == Reason.EMPTY_NEST

    def as_json(self) -> dict[str, object]:
        result = {key: value for key, value in self.result.as_json().items() if key != "positions"}
        place = {"box": self.box, "centre": self.centre, "angle": self.angle}
        return {"position": self.number, "name": self.name, **place, "empty": self.is_empty, **result}


ACCEPTED = InspectionResult(Verdict.ACCEPT, Reason.OK, score=0.0)
"""The result of a tool that has found nothing wrong."""
