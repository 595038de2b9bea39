"""What a replay of stored parts came to: counts of everything, and a bounded list of the parts that changed."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.store.records.stored_parts import StoredPart

NotReplayedCause = Literal[
    "not_sampled", "dropped", "lost", "station_fault", "captured", "other_settings", "unreadable", "not_archived"
]
NOT_REPLAYED_CAUSES: dict[NotReplayedCause, str] = {
    "not_sampled": "accepted, and not in the sample that keeps its frames",
    "dropped": "their frames were removed to make room",
    "lost": "their frames could not be kept, or are gone",
    "station_fault": "a fault of the station, such as a deadline or a lost camera, kept them from being judged",
    "captured": "captured, not judged",
    "other_settings": "shot with other views, exposures or lights than this recipe's",
    "unreadable": "their frames are damaged",
    "not_archived": "their version is missing from the archive, or damaged",
}
MOST_LISTED = 1000
_DAMAGE: tuple[NotReplayedCause, ...] = ("unreadable", "not_archived")


def is_by_its_frames(part: StoredPart) -> bool:
    """From GRAB_FAILED on, all reasons but one tell of the station at that moment, which no frame brings back."""
    return part.result.reason < Reason.GRAB_FAILED or part.result.reason == Reason.PART_NOT_MOVED


def _earned(part: StoredPart) -> Verdict:
    """The rework cap follows the part's history, not its frames."""
    return Verdict.REWORK if part.result.reason == Reason.REWORK_LIMIT else part.result.verdict


def _outcome(verdict: Verdict, reason: Reason) -> str:
    return "fault" if reason.is_fault else verdict.slug


def differences(part: StoredPart, again: InspectionResult) -> tuple[str, ...]:
    """Without any tolerance."""
    stored = part.result
    same = {
        "verdict": again.verdict == _earned(part),
        "reason": stored.reason in (again.reason, Reason.REWORK_LIMIT),
        "score": again.score == stored.score,
        "defects": again.defects == stored.defects,
    }
    return tuple(name for name, is_same in same.items() if not is_same)


@dataclass(frozen=True)
class ChangedPart:
    """Neither judgement keeps its defects, of which there may be hundreds."""

    part: StoredPart
    again: InspectionResult
    move: tuple[str, str]
    differs: tuple[str, ...]

    def as_json(self) -> dict[str, object]:
        part = self.part.as_json()
        named = {
            name: part[name]
            for name in ("id", "part_id", "serial", "time", "purpose", "recipe", "recipe_version", "software")
        }
        sides = {"stored": self.part.result.as_json(), "replayed": self.again.as_json()}
        brief = {
            side: {name: value for name, value in each.items() if name != "defects"} for side, each in sides.items()
        }
        return {**named, "from": self.move[0], "to": self.move[1], "differs": self.differs, **brief}


@dataclass
class ReplaySummary:
    """With `exact`, any difference is a change; without, only another verdict.

    `overruled` counts the replayed parts for which the PLC got something other than their frames had earned.
    """

    exact: bool
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    changed: Counter[tuple[str, str]] = field(default_factory=Counter)
    left_out: Counter[NotReplayedCause] = field(default_factory=Counter)
    versions: Counter[tuple[str, str]] = field(default_factory=Counter)
    overruled: int = 0
    _listed: list[ChangedPart] = field(default_factory=list)

    def add(self, part: StoredPart, again: InspectionResult) -> None:
        move = _outcome(_earned(part), part.result.reason), _outcome(again.verdict, again.reason)
        differs = differences(part, again)
        self.moves[move] += 1
        self.versions[part.recipe, part.recipe_version] += 1
        is_late = part.sent_reason.is_fault and part.sent_reason != part.result.reason
        self.overruled += is_late or part.result.reason == Reason.REWORK_LIMIT
        if differs if self.exact else move[0] != move[1]:
            self.changed[move] += 1
            if self.changed[move] <= MOST_LISTED:
                brief = replace(part, result=replace(part.result, defects=()))
                self._listed.append(ChangedPart(brief, replace(again, defects=(), image_metrics=()), move, differs))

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
        """What another recipe changes is an answer, and no failure."""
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
