"""What inspection says about a part."""

from dataclasses import dataclass, field
from enum import IntEnum

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.reasons import Reason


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
    """One defect, measured in the camera's frame. `box` is x, y, width and height."""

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
    footprint: Footprint | None = field(default=None, compare=False, repr=False)

    def as_json(self) -> dict[str, object]:
        fields = {name: value for name, value in vars(self).items() if name != "footprint"}
        return {"class": fields.pop("kind"), **fields}


@dataclass(frozen=True)
class Look:
    """How a region's picture came out: brightness and sharpness as the gates see them, and where it lies."""

    view: str
    region: str
    brightness: float
    sharpness: float
    x: float
    y: float


@dataclass(frozen=True)
class Judgement:
    """A verdict with its grounds. `score` is the highest that any model gave, and None on a fault.

    `looks` has every region that was cut out, also one that a gate then refused.
    """

    verdict: Verdict
    reason: Reason
    detail: str = ""
    score: float | None = None
    defects: tuple[Defect, ...] = ()
    looks: tuple[Look, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of_fault(cls, fault: Fault) -> "Judgement":
        return cls(Verdict.REJECT, fault.reason, fault.detail)

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict.slug,
            "reason": self.reason.slug,
            "reason_code": int(self.reason),
            "detail": self.detail,
            "fault": self.reason.is_fault,
            "score": self.score,
            "defects": [defect.as_json() for defect in self.defects],
        }
