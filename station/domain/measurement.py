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

    @property
    def shown(self) -> str:
        """The value as text, to about a hundredth of the tolerance. Rounding never moves it across a limit."""
        if (value := self.finite_value) is None:
            return "\N{EN DASH}"
        if value.is_integer():
            return f"{value:.0f}"
        width = self.high - self.low
        decimals = max(0, math.ceil(2 - math.log10(width))) if 0 < width < math.inf else 3
        texts = (f"{value:z.{each}f}" for each in range(decimals, 18))
        return next((text for text in texts if (self.low <= float(text) <= self.high) == self.ok), repr(value))

    def as_json(self) -> dict[str, object]:
        result = {"name": self.name, "value": self.finite_value, "unit": self.unit, "ok": self.ok}
        return {**result, "low": self.low, "high": self.high, "view": self.view, "region": self.region}
