"""The rules that a recipe sets for the defects of one region."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from station.config import Name, Section

Score = Annotated[float, Field(ge=0.001, lt=1)]
Edge = Literal["left", "top", "right", "bottom"]
EDGES: tuple[Edge, ...] = ("left", "top", "right", "bottom")
_Size = Annotated[float, Field(gt=0)]


class Rule(Section):
    """Gives a verdict when `count` defects of the class each reach all of the rule's limits.

    An `accept` rule only says where the class is tolerated. It never overrides another rule.
    """

    kind: Name = Field(alias="class")
    """The class of defect, as the model's manifest names it."""
    verdict: Literal["reject", "rework", "accept"]
    """The verdict when the rule applies. A reject outranks a rework."""
    score: Score | None = None
    """The score that a defect must reach. Without it, the region's `threshold` applies."""
    area_px: _Size | None = None
    """The area that a defect must reach, in the frame's pixels."""
    area_mm2: _Size | None = None
    """The area that a defect must reach, in square millimetres. It needs a calibrated scale."""
    length_px: _Size | None = None
    """The length that a defect must reach, in the frame's pixels. It is the longest straight line across the defect."""
    length_mm: _Size | None = None
    """The length that a defect must reach, in millimetres. It needs a calibrated scale."""
    count: Annotated[int, Field(ge=1, le=100)] = 1
    """How many such defects the region must have."""
    zone: Name | None = None
    """The name of a zone. The rule then applies only to the defects that touch this zone."""

    @property
    def sizes(self) -> dict[str, float]:
        """The rule's limits on length and area, by their keys."""
        limits = {name: getattr(self, name) for name in ("area_px", "area_mm2", "length_px", "length_mm")}
        return {name: limit for name, limit in limits.items() if limit}


@dataclass(frozen=True)
class RuleSet:
    """A region's rules, together with the region's other keys that decide how they are applied."""

    rules: tuple[Rule, ...]
    threshold: float
    doubt: float | None = None
    measure_at_edges: tuple[Edge, ...] = ()

    @property
    def lowest_score(self) -> float:
        """A defect with a lower score than this cannot change the verdict."""
        return min(score for score in (self.threshold, self.doubt, *(rule.score for rule in self.rules)) if score)

    @property
    def size_limited_classes(self) -> set[str]:
        return {rule.kind for rule in self.rules if rule.sizes}
