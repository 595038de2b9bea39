"""Replacing damaged records, or a damaged audit database, with everything that can still be read from them."""

import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from station.config import StationContext
from station.domain import Actor, InputError, Via
from station.store.audit.audit_database import AUDIT_DATABASE_MODE, insert_audit_entry
from station.store.audit.schema import AUDIT_TOPICS
from station.store.database.damage import DamagedFile, check_pages
from station.store.database.expected_contents import expect_last_record, last_record_expected
from station.store.database.migrations import migrate
from station.store.database.replacing import replace_database, temporary_database
from station.store.database.write_ahead_log import wal_bytes
from station.store.free_space import DISK_RESERVE_BYTES, MB, free_bytes
from station.store.records.deletion import LAST_EXPIRED_ID
from station.store.records.interruptions import add_gap_in_own_session, stop_line_at_next_start
from station.store.records.reading import last_record_id
from station.store.records.records_file import RECORDS_MODE
from station.store.records.schema import RECORDS_MIGRATIONS, find_clock_changes
from station.store.repair.lost_sessions import add_lost_sessions
from station.store.repair.salvage import RowSalvager
from station.system import ProgressListener, stored_time

ACTION_REPAIRED = "data.repaired"
_RECORDS = RowSalvager(
    [RECORDS_MIGRATIONS], ("sessions", "parts", "gaps"), source="parts", derived=("part_classes", "plc_serials")
)
_RELEASE_TABLES = {"releases", "released_versions", "withdrawals", "failed_reviews"}
_CONTENTS = dict.fromkeys(_RELEASE_TABLES, "releases") | {
    "audit": "audit trail",
    "calibrations": "history of calibrations",
    "cursors": "progress of MQTT",
    "marks": "marked verdicts",
    "recipe_files": "history of recipes",
    "shifts": "earlier shift times",
}
"""What a user calls each table of the audit database, where the table's name does not say it."""
_UNREPORTED_TABLES = {"sqlite_sequence", "first_run", "logins", "attempts", "familiar"}
_RANGES_NAMED = 10


@dataclass(frozen=True)
class RepairResult:
    """What was done about one damaged file. `kept` is the folder that now holds the damaged file."""

    file: Path
    damage: str
    result: str
    kept: Path | None = None

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "file": str(self.file), "kept": self.kept and str(self.kept)}


def repair_records(context: StationContext, damage: DamagedFile, progress: ProgressListener) -> RepairResult:
    """Rebuilds the records while no line runs. They keep their IDs, and a gap says which ones are lost."""
    with temporary_database(context.database, RECORDS_MODE) as temporary:
        with _open_for_filling(temporary, context.database) as new:
            incomplete = _RECORDS.copy(context.database, new, progress)
            new.commit()
            migrate(new, RECORDS_MIGRATIONS)
            result, last = _record_losses(context, new, incomplete), last_record_id(new)
        kept = replace_database(context.database.parent, context.database, temporary)
    expect_last_record(context, last)
    return RepairResult(context.database, damage.why, result, kept)


def repair_audit_database(
    context: StationContext, actor: Actor, damage: DamagedFile, progress: ProgressListener
) -> RepairResult:
    """Rebuilds the audit database. A new entry in its audit trail says what is lost."""
    salvage = RowSalvager(
        AUDIT_TOPICS, ("audit", "marks", "known_bad_parts", "master_checks"), choose=_audit_table_if_entry
    )
    with temporary_database(damage.path, AUDIT_DATABASE_MODE) as temporary:
        with _open_for_filling(temporary, damage.path) as new:
            incomplete = salvage.copy(damage.path, new, progress)
            new.commit()
            migrate(new, *AUDIT_TOPICS)
            (entries,) = new.execute("SELECT count(*) FROM audit").fetchone()
            result = f"{entries:,} entries of the audit trail are saved"
            if doubtful := {_CONTENTS.get(table, table.replace("_", " ")) for table in incomplete - _UNREPORTED_TABLES}:
                result += f". These may be incomplete: {', '.join(sorted(doubtful))}"
            if incomplete & _RELEASE_TABLES:
                _withdraw_releases(new, actor)
                result += ". Each recipe must be released again"
            repair = RepairResult(damage.path, damage.why, result)
            insert_audit_entry(
                new, actor, ACTION_REPAIRED, damage.path.name, {"damage": damage.why}, {"result": result}
            )
        return replace(repair, kept=replace_database(context.database.parent, damage.path, temporary))


def _audit_table_if_entry(row: Sequence[object]) -> str:
    """Tells an audit entry from a release, whose values have the same types. A release's fifth is its version."""
    is_entry = len(row) > 4 and row[3] in get_args(Via) and not re.fullmatch("[0-9a-f]{16}", str(row[4]))
    return "audit" if is_entry else ""


def _withdraw_releases(audit: sqlite3.Connection, actor: Actor) -> None:
    """Withdraws all releases, as a lost row may have withdrawn one. It also deletes the rows of lost ones."""
    for table in ("withdrawals", "released_versions"):
        audit.execute(f"DELETE FROM {table} WHERE release NOT IN (SELECT id FROM releases)")
    statement = """
        INSERT OR IGNORE INTO withdrawals (release, time, who, reason, failed)
        SELECT id, ?, ?, 'the audit database was damaged', 0 FROM releases"""
    audit.execute(statement, (stored_time(), actor.name))


@contextmanager
def _open_for_filling(temporary: Path, damaged: Path) -> Iterator[sqlite3.Connection]:
    needed = (damaged.stat().st_size if damaged.is_file() else 0) + wal_bytes(damaged) + DISK_RESERVE_BYTES
    if free_bytes(temporary.parent) < needed:
        raise InputError(f"The repair of {damaged} needs {needed // MB + 1:,} MB. Free that much space on its disk")
    with closing(sqlite3.connect(temporary)) as new:
        for setting in ("journal_mode = MEMORY", "synchronous = OFF", "cache_size = -200000"):
            new.execute(f"PRAGMA {setting}")
        yield new
        new.commit()
        check_pages(new, temporary)


def _record_losses(context: StationContext, records: sqlite3.Connection, incomplete: set[str]) -> str:
    last, expected = last_record_id(records), last_record_expected(context)
    (saved,) = records.execute("SELECT count(*) FROM parts").fetchone()
    lost = _newly_missing(records) + ([(last + 1, expected)] if expected > last else [])
    count = sum(end - start + 1 for start, end in lost)
    # Without the line's note of its last record, nobody knows where a table ended that cannot be read to its end.
    is_end_unknown = "parts" in incomplete and not expected
    result = f"{saved:,} records are saved"
    if lost:
        named = [f"{start} to {end}" for start, end in lost[:_RANGES_NAMED]] + ["..."] * (len(lost) > _RANGES_NAMED)
        result += f", and {count:,} are lost ({', '.join(named)})"
    if is_end_unknown:
        result += f". Any records after number {last} are lost" if last else ". All that the file held is lost"
    elif not lost:
        result += ", and none is lost"
    limits = context.config.records
    may_delete = limits.max_days or limits.max_mb or limits.when_disk_full == "overwrite"
    if includes_deleted := bool(lost and may_delete and "dropped" in incomplete):
        result += ". That count may include old records that a retention limit had deleted"
    if without_images := add_lost_sessions(context, records):
        result += f". Any images and marks of {without_images:,} saved records can no longer be found"
    # New records reuse the numbers after the last one, and must not get the age of the lost ones.
    records.execute("UPDATE running_time SET last_id = ?1 WHERE last_id > ?1", (last,))
    records.execute("DELETE FROM clock_changes WHERE first_id > ?", (last,))
    if "clock_changes" in incomplete:
        find_clock_changes(records)
    cause = f"the records file was damaged and has been repaired: {result}"
    add_gap_in_own_session(records, cause, None if is_end_unknown or includes_deleted else count)
    if lost or is_end_unknown:
        result += ". A backup may still hold the lost records, so keep your backups"
    if "memory" in incomplete or expected > last:
        stop_line_at_next_start(records, "the records were repaired, so a stop or a failed master check may be lost")
        result += ". The line will start stopped: run any master check, and 'station reset' if it stays stopped"
    return result


def _newly_missing(records: sqlite3.Connection) -> list[tuple[int, int]]:
    """The missing records that no earlier repair has reported. It saves all missing ones for the next repair."""
    missing, new = _missing_ranges(records), []
    (noted,) = records.execute("SELECT coalesce(max(value), '[]') FROM memory WHERE name = 'missing'").fetchone()
    records.execute("REPLACE INTO memory VALUES ('missing', ?)", (json.dumps(missing),))
    earlier = json.loads(noted)
    for start, end in missing:
        within = [each for each in earlier if each[0] <= end and each[1] >= start]
        starts, ends = [start, *(last + 1 for _, last in within)], [*(first - 1 for first, _ in within), end]
        new += [(first, last) for first, last in zip(starts, ends, strict=True) if first <= last]
    return new


def _missing_ranges(records: sqlite3.Connection) -> list[tuple[int, int]]:
    """Record IDs have no breaks after the last one that retention has deleted, so every break is a loss."""
    statement = f"""
        SELECT before + 1, id - 1 FROM (
            SELECT id, lag(id, 1, {LAST_EXPIRED_ID}) OVER (ORDER BY id) AS before
            FROM parts WHERE id > {LAST_EXPIRED_ID})
        WHERE id > before + 1"""
    return records.execute(statement).fetchall()
