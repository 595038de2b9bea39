"""The record store: SQLite, with every commit on the disk before it returns."""

import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from sqlite_utils import Database

from station.core.clock import now_ms
from station.core.errors import Fault, InputError
from station.core.judgement import Verdict
from station.core.reasons import Reason
from station.core.records import Entry, Gap, Memory, PartRecord
from station.store.schema import MIGRATIONS


class Store:
    """For one thread at a time."""

    def __init__(self, path: Path, time_of_day: Callable[[], float] = time.time) -> None:
        self._time_of_day = time_of_day
        self._session = 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, check_same_thread=False, timeout=1)
            database = Database(self._connection, execute_plugins=False)
            applied = {migration.name for migration in MIGRATIONS.applied(database)}
            if applied - {migration.name for migration in MIGRATIONS.pending(Database(memory=True))}:
                raise InputError(f"{path}: was written by a newer release of Station, which alone may open it")
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute("PRAGMA synchronous = FULL")
            MIGRATIONS.apply(database)
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"{path}: cannot open the records: {error}") from error

    def recall(self) -> Memory:
        return Memory(**dict(self._connection.execute("SELECT name, value FROM memory")))

    def last_verdicts(self, count: int) -> list[tuple[int, Verdict]]:
        """Part IDs with what the PLC was offered for them, oldest first."""
        rows = self._connection.execute("SELECT part_id, offered FROM parts ORDER BY id DESC LIMIT ?", (count,))
        return [(part_id, Verdict[offered.upper()]) for part_id, offered in reversed(rows.fetchall())]

    def begin_session(self, *, simulated: bool) -> None:
        try:
            with self._connection as connection:
                last = connection.execute("SELECT started, stopped FROM sessions ORDER BY id DESC LIMIT 1").fetchone()
                row = {"started": self._utc(), "software": version("station"), "simulated": simulated}
                self._session = self._insert("sessions", row).lastrowid or 0
                if last and not last[1]:
                    self._put(Gap(None, f"the line that started at {last[0]} did not stop in order"))
        except sqlite3.Error as error:
            raise InputError(f"cannot write to the records: {error}") from error

    def write(self, entries: Sequence[Entry]) -> None:
        """All of them or none."""
        try:
            with self._connection:
                for entry in entries:
                    self._put(entry)
        except sqlite3.Error as error:
            raise Fault(Reason.STORE_FAILED, str(error)) from error

    def end_session(self) -> None:
        with self._connection as connection:
            connection.execute("UPDATE sessions SET stopped = ? WHERE id = ?", (self._utc(), self._session))

    def close(self) -> None:
        self._connection.close()

    def _put(self, entry: Entry) -> None:
        if isinstance(entry, Memory):
            self._connection.executemany("REPLACE INTO memory VALUES (?, ?)", asdict(entry).items())
        elif isinstance(entry, Gap):
            self._insert("gaps", {"session": self._session, "time": self._utc(), **asdict(entry)})
        else:
            row = {
                "session": self._session,
                "time": self._utc(ago_ms=now_ms() - entry.triggered_ms),
                **_part_row(entry),
            }
            changes = ", ".join(f"{column} = excluded.{column}" for column in row if column != "time")
            self._insert("parts", row, f"ON CONFLICT (session, number) DO UPDATE SET {changes}")

    def _utc(self, ago_ms: float = 0) -> str:
        return datetime.fromtimestamp(self._time_of_day() - ago_ms / 1000, UTC).isoformat(timespec="milliseconds")

    def _insert(self, table: str, row: dict[str, object], ending: str = "") -> sqlite3.Cursor:
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) {ending}"
        return self._connection.execute(statement, tuple(row.values()))


def _part_row(record: PartRecord) -> dict[str, object]:
    judged, product = record.judged, record.product
    return {
        "number": record.number,
        "run": record.run,
        "trigger_number": record.trigger,
        "part_id": record.part_id,
        "serial": record.serial,
        "verdict": judged.verdict.slug,
        "reason": judged.reason.slug,
        "detail": judged.detail,
        "offered": record.offered.slug,
        "offered_reason": record.offered_reason.slug,
        "fault": judged.reason.is_fault or record.offered_reason.is_fault,
        "score": judged.score,
        "defects": json.dumps([defect.as_json() for defect in judged.defects]),
        "timings": json.dumps({stage: round(ms, 3) for stage, ms in record.timings.items()}),
        "recipe": product.name,
        "recipe_number": product.recipe.number,
        "recipe_version": product.version,
        "model_versions": json.dumps(product.model_versions),
        "calibration_versions": json.dumps(product.calibration_versions),
    }
