"""What inspection says about a part."""

import json
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from typing import Literal

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason


class Verdict(IntEnum):
    """The values are the PLC's codes."""

    NONE = 0
    ACCEPT = 1
    REJECT = 2
    REWORK = 3

    @property
    def slug(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, eq=False)
class Footprint:
    """A defect's mask, and the 3x3 matrix that takes its cells to the frame."""

    mask: Array
    to_frame: Array


@dataclass(frozen=True)
class Defect:
    """One defect, measured in the camera's frame. `box` is x, y, width and height.

    `place` is its centre on the part, as shares of the width and height of the region, which has `region_size` pixels.
    A finding about a whole region has none, nor has a record from an earlier release.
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
    """A region on a coarse grid, with one bit for each cell that is brighter, or darker, than its surroundings."""

    bright: int
    dark: int


@dataclass(frozen=True)
class ImageMetrics:
    """How a region's picture came out: brightness and sharpness as the gates see them, and where it lies.

    Only a view that must differ from another has a `texture`. The matrix `to_frame` takes the region, which has
    `size` pixels, to the frame.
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


@dataclass(frozen=True)
class ReachedLimit:
    """What was measured, beside the limit that it reached. `name` is that limit's key in the recipe."""

    name: str
    measured: float
    limit: float

    @property
    def shown(self) -> str:
        """With digits enough to tell it from the limit."""
        texts = (f"{self.measured:.{digits}g}" for digits in range(max(4, len(f"{self.measured:.0f}")), 18))
        return next((text for text in texts if float(text) != self.limit), f"{self.limit:g}")


@dataclass(frozen=True)
class Decision:
    """What refused a part, and where. `stated` is in the recipe's own words, and `number` counts a region's rules.

    `box` is that of the defect which was measured. A `fault` is anything else that kept a region from being judged.
    """

    by: Literal["rule", "no_rule", "anomaly", "appearance", "defect_count", "gate", "fault"]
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
    def of_text(cls, text: str) -> "Decision":
        fields = json.loads(text)
        readings = tuple(ReachedLimit(**reading) for reading in fields["readings"])
        return cls(**fields | {"readings": readings, "box": fields["box"] and tuple(fields["box"])})


class FaultWithDecision(Fault):
    def __init__(self, reason: Reason, detail: str, decision: Decision) -> None:
        super().__init__(reason, detail)
        self.decision = decision


@dataclass(frozen=True)
class InspectionResult:
    """A verdict with its grounds. `score` is the highest that any model gave, and None on a fault.

    An accept has no `decision`, nor has a fault of the station's that no region met.
    `looks` has every region that was cut out, also one that a gate then refused.
    """

    verdict: Verdict
    reason: Reason
    detail: str = ""
    score: float | None = None
    defects: tuple[Defect, ...] = ()
    image_metrics: tuple[ImageMetrics, ...] = field(default=(), compare=False, repr=False)
    decision: Decision | None = None

    @classmethod
    def from_fault(cls, fault: Fault) -> "InspectionResult":
        decision = fault.decision if isinstance(fault, FaultWithDecision) else None
        return cls(Verdict.REJECT, fault.reason, fault.detail, decision=decision)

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
        }
