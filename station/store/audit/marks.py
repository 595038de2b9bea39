"""Verdicts that a person has marked as wrong. The part's record itself never changes."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from station.config import StationContext
from station.domain import Actor, OperationError, Verdict
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.schema import MARKS_TOPIC
from station.store.records.stored_parts import StoredPart
from station.system import stored_time


@dataclass(frozen=True)
class VerdictMark:
    """The verdict that a part should have had. For a bad part, it has the defect's class and the view that shows it.

    `outlined` says that what the station found is that defect, so that its outlines can be used as labels.
    """

    verdict: Verdict
    kind: str = ""
    view: str = ""
    outlined: bool = False
    who: str = ""
    time: datetime | None = None

    def as_json(self) -> dict[str, object]:
        defect = {"class": self.kind, "view": self.view, "outlined": self.outlined}
        return {"verdict": self.verdict.slug, **(defect if self.kind else {})}


def marks_of(context: StationContext, parts: Sequence[StoredPart]) -> dict[str, VerdictMark]:
    """The marks of these parts, by the part's key."""
    return marks_of_keys(context, [part.key for part in parts])


def marks_of_keys(context: StationContext, keys: Sequence[str]) -> dict[str, VerdictMark]:
    return _marks(context, "key IN (SELECT value FROM json_each(?))", json.dumps(keys))


def all_marks(context: StationContext, recipe: str | None = None) -> dict[str, VerdictMark]:
    """The marks by the part's key, with the newest part first."""
    return _marks(context, "recipe = coalesce(?, recipe)", recipe)


def marked_recipes(context: StationContext) -> dict[str, int]:
    with open_audit_database(context, MARKS_TOPIC) as connection:
        return dict(map(tuple, connection.execute("SELECT recipe, count(*) FROM marks GROUP BY 1 ORDER BY 1")))


def set_mark(context: StationContext, actor: Actor, part: StoredPart, mark: VerdictMark | None) -> None:
    """Marks a part that has no mark yet. With None, it removes the part's mark."""
    with open_audit_database(context, MARKS_TOPIC, write=True) as connection:
        if mark and (other := connection.execute("SELECT * FROM marks WHERE key = ?", (part.key,)).fetchone()):
            said = f"{other['verdict']} {other['class']}".strip()
            raise OperationError(
                "marked_already", f"{other['who']} has marked record {part.id} as {said}. Undo that first"
            )
        earlier = connection.execute("DELETE FROM marks WHERE key = ? RETURNING *", (part.key,)).fetchall()
        if mark:
            row = (
                part.key,
                stored_time(part.time),
                part.recipe,
                mark.verdict.slug,
                mark.kind,
                mark.view,
                mark.outlined,
            )
            connection.execute(
                "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, actor.name, stored_time())
            )
        as_sent = {"verdict": part.sent.slug}
        before = _mark(earlier[0]).as_json() if earlier else as_sent
        if mark or earlier:
            action, subject = "verdict_marked" if mark else "mark_undone", f"part {part.part_id} (record {part.id})"
            insert_audit_entry(connection, actor, action, subject, before, mark.as_json() if mark else as_sent)


def _marks(context: StationContext, condition: str, value: object) -> dict[str, VerdictMark]:
    with open_audit_database(context, MARKS_TOPIC) as connection:
        rows = connection.execute(f"SELECT * FROM marks WHERE {condition} ORDER BY part_time DESC", (value,)).fetchall()
    return {row["key"]: _mark(row) for row in rows}


def _mark(row: sqlite3.Row) -> VerdictMark:
    verdict = Verdict[row["verdict"].upper()]
    return VerdictMark(
        verdict, row["class"], row["view"], bool(row["outlined"]), row["who"], datetime.fromisoformat(row["time"])
    )
