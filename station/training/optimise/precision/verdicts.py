"""Comparing the verdicts of a copy with those of its original."""

import math
from collections.abc import Sequence

from station.datasets.scores import ScoredImage
from station.domain import CheckFailed

_MAX_CHANGED_SHARE = 0.02
SHIFTS = tuple(step / 20 for step in range(1, 11))
"""How far a threshold may be lowered, in log-odds."""
_LOWEST = 0.001


def lower_threshold(score: float, shift: float) -> float:
    """Lower a threshold by `shift` in log-odds. The result has more digits near 0 and 1, where scores lie close."""
    moved = 1 / (1 + (1 - score) / score * math.exp(shift))
    return max(_LOWEST, round(moved, 2 - math.floor(math.log10(min(moved, 1 - moved)))))


def caught_defects(scored: Sequence[ScoredImage]) -> list[ScoredImage]:
    """The defective images that were not accepted."""
    return [item for item in scored if not (item.good or item.accepted)]


def escapes(before: Sequence[ScoredImage], after: Sequence[ScoredImage]) -> list[ScoredImage]:
    """The original's results for the defective images that it stopped, and that the copy accepts."""
    return [old for old, new in zip(before, after, strict=True) if new.accepted and not (old.good or old.accepted)]


def require_same_verdicts(before: Sequence[ScoredImage], after: Sequence[ScoredImage], images: str, remedy: str) -> str:
    """Compare two lists of results for the same images, which `images` describes. Gives the comparison in words."""
    changed = [(old, new) for old, new in zip(before, after, strict=True) if _outcome(old) != _outcome(new)]
    stricter = sum(old.good and old.accepted for old, _ in changed)
    comparison = f"Of {len(before):,} {images}, {len(changed):,} get another verdict. "
    comparison += f"The copy stops {stricter:,} more good ones."
    if escaped := escapes(before, after):
        problem = (
            f"The copy accepts {len(escaped):,} defective that the original stops, such as {escaped[0].sample.image}"
        )
    elif broken := [new for old, new in changed if new.fault]:
        problem = f"The copy cannot judge {broken[0].sample.image} ({broken[0].result.detail})"
    elif len(changed) > math.ceil(_MAX_CHANGED_SHARE * len(before)):
        problem = f"More than {_MAX_CHANGED_SHARE:.0%} of the verdicts change"
    else:
        return f"{comparison} The copy stops every defective image that the original stops."
    raise CheckFailed(f"{comparison} {problem}, so no model was written. {remedy}")


def _outcome(item: ScoredImage) -> tuple[object, bool]:
    return item.result.verdict, item.fault
