"""What the line writes to its store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from station.core.judgement import Judgement, Verdict
from station.core.product import Product
from station.core.reasons import Reason

Purpose = Literal["production", "master", "capture"]


@dataclass(frozen=True)
class PartRecord:
    """`number` counts parts since the line started; a later record with the same number replaces this one."""

    number: int
    run: int
    trigger: int
    part_id: int
    serial: str
    triggered_ms: float
    product: Product
    judged: Judgement
    offered: Verdict
    offered_reason: Reason
    timings: Mapping[str, float]
    purpose: Purpose = "production"


@dataclass(frozen=True)
class Gap:
    """Triggers that have no record. `count` is None where nobody can know."""

    count: int | None
    cause: str


@dataclass(frozen=True)
class Memory:
    """What the line must still know after a restart.

    `recipe` is the one that the PLC chose while the station file named `configured_recipe`.
    """

    run: int = 0
    configured_recipe: str = ""
    recipe: str = ""
    stop: int = 0


Entry = PartRecord | Gap | Memory
