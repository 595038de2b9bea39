"""The outcome of a replay of recorded parts: counts of all parts, and a limited list of those that changed."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from station.domain import InspectionResult, Reason, Verdict
from station.store.records import StoredPart

NotReplayedCause = Literal[
    "not_sampled", "dropped", "lost", "station_fault", "captured", "other_settings", "unreadable", "not_archived"
]
NOT_REPLAYED_CAUSES: dict[NotReplayedCause, str] = {
    "not_sampled": "they were accepted, and only a sample of accepted parts keeps its frames",
    "dropped": "their frames were removed to make room",
    "lost": "their frames could not be kept, or are gone",
    "station_fault": "a fault of the station, such as a deadline or a lost camera, prevented their inspection",
    "captured": "they were captured, and not inspected",
    "other_settings": "they were taken with other views, exposures or lights than this recipe's",
    "unreadable": "their frames are damaged",
    "not_archived": "their version is missing from the archive, or damaged",
}
MOST_LISTED = 1000
_DAMAGE: tuple[NotReplayedCause, ...] = ("unreadable", "not_archived")


def _computed_verdict(part: StoredPart) -> Verdict:
    """The verdict that the images gave. The rework limit depends on the part's history, and cannot be replayed."""
    return Verdict.REWORK if part.result.reason == Reason.REWORK_LIMIT else part.result.verdict


def _outcome(verdict: Verdict, reason: Reason) -> str:
    return "fault" if reason.is_fault else "empty" if reason == Reason.EMPTY_NEST else verdict.slug


def result_for(part: StoredPart, again: InspectionResult) -> InspectionResult:
    """The part's own result among those that its frame got. A fault of the whole frame holds for each part in it."""
    position = part.position
    return again.result_at(position.name, position.box) if position else again


def differences(part: StoredPart, again: InspectionResult) -> tuple[str, ...]:
    """The names of the values that differ from the record, without any tolerance."""
    stored = part.result
    same = {
        "verdict": again.verdict == _computed_verdict(part),
        "reason": stored.reason in (again.reason, Reason.REWORK_LIMIT),
        "score": again.score == stored.score,
        # After a fault in one region, older software did not keep what the other regions had found.
        "defects": again.defects == stored.defects or (stored.reason.is_fault and not stored.defects),
        "measurements": [each.as_json() for each in again.measurements]
        == [each.as_json() for each in stored.measurements],
        "codes": again.codes == stored.codes,
    }
    return tuple(name for name, is_same in same.items() if not is_same)


@dataclass(frozen=True)
class ChangedPart:
    """A part whose replay differs from its record. The results have no defects, as there may be hundreds of them."""

    part: StoredPart
    again: InspectionResult
    move: tuple[str, str]
    differs: tuple[str, ...]

    def as_json(self) -> dict[str, object]:
        part = self.part.as_json()
        names = ("id", "part_id", "position", "serial", "time", "purpose", "recipe", "recipe_version", "software")
        named, sides = {name: part[name] for name in names}, {"stored": self.part.result, "replayed": self.again}
        brief = {side: {k: v for k, v in each.as_json().items() if k != "defects"} for side, each in sides.items()}
        return {**named, "from": self.move[0], "to": self.move[1], "differs": self.differs, **brief}


@dataclass
class ReplaySummary:
    """Counts the results of a replay. With `exact`, any difference is a change. Without it, only another verdict is.

    `overruled` counts the replayed parts whose sent verdict was not the one computed from their images.
    """

    exact: bool
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    changed: Counter[tuple[str, str]] = field(default_factory=Counter)
    left_out: Counter[NotReplayedCause] = field(default_factory=Counter)
    versions: Counter[tuple[str, str]] = field(default_factory=Counter)
    overruled: int = 0
    _listed: list[ChangedPart] = field(default_factory=list)

    def add(self, part: StoredPart, again: InspectionResult) -> None:
        move = _outcome(_computed_verdict(part), part.result.reason), _outcome(again.verdict, again.reason)
        differs = differences(part, again)
        self.moves[move] += 1
        self.versions[part.recipe, part.recipe_version] += 1
        is_late = part.sent_reason.is_fault and part.sent_reason != part.result.reason
        self.overruled += is_late or part.result.reason == Reason.REWORK_LIMIT
        if differs if self.exact else move[0] != move[1]:
            self.changed[move] += 1
            if self.changed[move] <= MOST_LISTED:
                brief = replace(part, result=replace(part.result, defects=()))
                self._listed.append(
                    ChangedPart(brief, replace(again.without_defects, image_metrics=(), positions=()), move, differs)
                )

    @property
    def changes(self) -> list[ChangedPart]:
        return sorted(self._listed, key=lambda change: (_urgency(change.move), -change.part.id))

    @property
    def table(self) -> list[tuple[str, str, int]]:
        return [(*move, self.moves[move]) for move in sorted(self.moves, key=_urgency)]

    @property
    def newly_accepted(self) -> int:
        return sum(count for (before, after), count in self.moves.items() if after == "accept" != before)

    @property
    def passed(self) -> bool:
        """A replay with another recipe is meant to show changes, so those do not fail it."""
        is_damaged = any(self.left_out[cause] for cause in _DAMAGE)
        return bool(self.moves) and not is_damaged and not (self.exact and self.changed)

    def as_json(self) -> dict[str, object]:
        return {
            "passed": self.passed,
            "parts": self.moves.total() + self.left_out.total(),
            "replayed": self.moves.total(),
            "changed": self.changed.total(),
            "newly_accepted": self.newly_accepted,
            "overruled": self.overruled,
            "not_replayed": dict(self.left_out),
            "versions": [{"recipe": r, "recipe_version": v, "parts": n} for (r, v), n in self.versions.items()],
            "table": [{"from": before, "to": after, "parts": count} for before, after, count in self.table],
            "changes": [change.as_json() for change in self.changes],
        }


def _urgency(move: tuple[str, str]) -> tuple[bool, bool, tuple[str, str]]:
    """Newly accepted first, and unchanged last."""
    return move[0] == move[1], move[1] != "accept", move
