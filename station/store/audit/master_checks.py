"""The history of master checks: each one that passed, failed, was cancelled or became overdue."""

import json
import sqlite3
from dataclasses import asdict, dataclass, field

from station.config import StationContext
from station.domain import Actor, InputError, MasterCheckOutcome, MasterResult
from station.recipe import LoadedRecipe
from station.store.audit.audit_database import insert_audit_entry, open_audit_database
from station.store.audit.schema import MASTER_CHECKS_TOPIC
from station.store.records.reading import query_records
from station.system import stored_time


@dataclass(frozen=True)
class RecordPosition:
    """A place in the records. `part` is a record's ID, and `time` tells it from that ID in another file."""

    part: int = 0
    time: str = ""


@dataclass(frozen=True)
class NewMasterCheck:
    """A master check that is to be stored. Without `after`, it is placed after the newest record."""

    actor: Actor
    loaded_recipe: LoadedRecipe
    outcome: MasterCheckOutcome
    results: tuple[MasterResult, ...] = ()
    after: RecordPosition | None = None
    time: str = field(default_factory=stored_time)


@dataclass(frozen=True)
class StoredMasterCheck:
    """A master check as it is read back. `after_part` and `after_time` name the newest record at its start."""

    id: int
    time: str
    recipe: str
    recipe_version: str
    outcome: MasterCheckOutcome
    actor: str
    after_part: int
    after_time: str
    results: tuple[MasterResult, ...]

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


def newest_record_position(context: StationContext) -> RecordPosition:
    """If the records cannot be read, it is their beginning, so that containment lists too many parts."""
    try:
        rows = query_records(context.database, "SELECT id AS part, time FROM parts ORDER BY id DESC LIMIT 1")
    except (sqlite3.Error, InputError):
        return RecordPosition()
    return RecordPosition(**rows[0]) if rows else RecordPosition()


def last_part_before(context: StationContext, check: StoredMasterCheck) -> int:
    """The ID of the last record before the check began, or 0 if the records have been replaced since."""
    rows = query_records(
        context.database, "SELECT 1 FROM parts WHERE id = ? AND time = ?", check.after_part, check.after_time
    )
    return check.after_part if rows else 0


def add_master_check(context: StationContext, entry: NewMasterCheck) -> None:
    """Stores the check together with its entry in the audit trail."""
    loaded_recipe, results = entry.loaded_recipe, [asdict(result) for result in entry.results]
    place = entry.after or newest_record_position(context)
    row = (
        entry.time,
        loaded_recipe.name,
        loaded_recipe.version,
        entry.outcome,
        entry.actor.name,
        place.part,
        place.time,
    )
    with open_audit_database(context, MASTER_CHECKS_TOPIC, write=True) as connection:
        connection.execute(
            "INSERT INTO master_checks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, json.dumps(results))
        )
        after = {"version": loaded_recipe.version, "results": results}
        insert_audit_entry(connection, entry.actor, f"masters.{entry.outcome}", loaded_recipe.name, None, after)


def update_newest_master_check(context: StationContext, results: tuple[MasterResult, ...]) -> None:
    """A check is stored when its first master part fails. This adds the later parts' results."""
    with open_audit_database(context, MASTER_CHECKS_TOPIC, write=True) as connection:
        statement = "UPDATE master_checks SET results = ? WHERE id = (SELECT max(id) FROM master_checks)"
        connection.execute(statement, (json.dumps([asdict(result) for result in results]),))


def add_missing_failed_check(context: StationContext, entry: NewMasterCheck) -> None:
    """Stores a failure that the line remembers at its start, if a crash kept it from being stored."""
    decided = "WHERE outcome IN ('passed', 'failed') AND recipe = ? ORDER BY id DESC LIMIT 1"
    if all(check.passed for check in _select(context, decided, entry.loaded_recipe.name)):
        add_master_check(context, entry)


def stored_master_checks(context: StationContext, limit: int | None = 50) -> list[StoredMasterCheck]:
    """The checks, newest first."""
    return _select(context, "ORDER BY id DESC LIMIT ?", -1 if limit is None else limit)


def _select(context: StationContext, ending: str, *values: object) -> list[StoredMasterCheck]:
    with open_audit_database(context, MASTER_CHECKS_TOPIC) as connection:
        rows = connection.execute(f"SELECT * FROM master_checks {ending}", values).fetchall()
    return [
        StoredMasterCheck(
            **{**dict(row), "results": tuple(MasterResult(**each) for each in json.loads(row["results"]))}
        )
        for row in rows
    ]
