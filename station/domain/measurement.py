"""Measurements: the named values that tools measure on a part."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Measurement:
    """One measured value with its limits. The value is None if the tool could not measure it.

    The limits themselves are within tolerance. `if_under` and `if_over` are the verdicts for a value outside them.
    """

    name: str
    value: float | None
    unit: str
    low: float
    high: float
    if_under: Literal["reject", "rework"] = "reject"
    if_over: Literal["reject", "rework"] = "reject"
    view: str = ""
    region: str = ""

    @property
    def finite_value(self) -> float | None:
        """The value, or None if it is missing, infinite or not a number."""
        return float(self.value) if self.value is not None and math.isfinite(self.value) else None

    @property
    def ok(self) -> bool:
        """Whether the value is within its limits. A value that is missing or not finite never is."""
        return (value := self.finite_value) is not None and self.low <= value <= self.high

    @property
    def needs_rework(self) -> bool:
        """Whether the value is out of tolerance on a side that can be reworked."""
        if self.ok or (value := self.finite_value) is None:
            return False
        return (self.if_under if value < self.low else self.if_over) == "rework"

    def as_json(self) -> dict[str, object]:
        result = {"name": self.name, "value": self.finite_value, "unit": self.unit, "ok": self.ok}
        return {**result, "low": self.low, "high": self.high, "view": self.view, "region": self.region}
