"""The record store: SQLite, with every commit on the disk before it returns."""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from station.core.clock import now_ms
from station.core.errors import Fault, InputError
from station.core.judgement import Verdict
from station.core.reasons import Reason
from station.core.records import Entry, Gap, Memory, PartRecord
from station.store.schema import open_database
from station.store.times import stored

MIN_FREE_BYTES = 256 * 1024


class Store:
    """For one thread at a time. Trouble that may pass is a Fault; a file that will never open is an InputError."""

    def __init__(self, path: Path, *, simulated: bool = False, time_of_day: Callable[[], float] = time.time) -> None:
        self._path = path
        self._simulated = simulated
        self._time_of_day = time_of_day
        self._session: int | None = None
        self.stamp = secrets.token_hex(8)
        self._open()
        self._memory = self.recall()
        last = self._connection.execute("SELECT stopped FROM sessions ORDER BY id DESC LIMIT 1").fetchone()
        self.stopped_in_order = last is None or bool(last[0])
        self._was_replaced = False

    @property
    def session(self) -> int | None:
        """Known from the first write on."""
        return self._session

    def recall(self) -> Memory:
        kept = dict(self._connection.execute("SELECT name, value FROM memory"))
        return Memory(**{field.name: kept[field.name] for field in fields(Memory) if field.name in kept})

    def last_verdicts(self, count: int) -> list[tuple[int, Verdict]]:
        """Part IDs with what the PLC was offered for them, oldest first."""
        statement = "SELECT part_id, offered FROM parts WHERE purpose = 'production' ORDER BY id DESC LIMIT ?"
        rows = self._connection.execute(statement, (count,))
        return [(part_id, Verdict[offered.upper()]) for part_id, offered in reversed(rows.fetchall())]

    def probe(self) -> None:
        """Raise if a record could not be kept now."""
        with _failing_on_error():
            if not self._is_in_place():
                self._connection.close()
                self._session, self._was_replaced = None, True
                try:
                    self._open()
                except InputError as error:
                    raise Fault(Reason.STORE_FAILED, str(error)) from error
            if shutil.disk_usage(self._path.parent).free < MIN_FREE_BYTES:
                raise Fault(Reason.STORE_FAILED, "the disk is full")

    def write(self, entries: Sequence[Entry]) -> None:
        """All of them or none."""
        self.probe()
        with _failing_on_error():
            self._session = self._session or self._begin_session()
            with self._connection:
                for entry in entries:
                    self._put(entry)
        if not self._is_in_place():
            raise Fault(Reason.STORE_FAILED, f"{self._path} was removed")

    def end_session(self) -> None:
        """If this fails, the next start notes a gap, which errs on the safe side."""
        with suppress(sqlite3.Error), self._connection as connection:
            connection.execute("UPDATE sessions SET stopped = ? WHERE id = ?", (self._utc(), self._session))

    def close(self) -> None:
        self._connection.close()

    def _open(self) -> None:
        self._identity: list[int] = []
        with _failing_on_error():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = open_database(self._path)
            self._identity = self._identify()

    def _identify(self) -> list[int]:
        return [Path(f"{self._path}{ending}").stat().st_ino for ending in ("", "-wal")]

    def _is_in_place(self) -> bool:
        """SQLite goes on committing to a file that someone has deleted."""
        try:
            return self._identify() == self._identity
        except OSError:
            return False

    def _begin_session(self) -> int:
        with self._connection as connection:
            last = connection.execute("SELECT started, stopped FROM sessions ORDER BY id DESC LIMIT 1").fetchone()
            row = {"started": self._utc(), "software": version("station"), "simulated": self._simulated}
            session = self._insert("sessions", {**row, "stamp": self.stamp}).lastrowid or 0
            cause = last and not last[1] and f"the line that started at {last[0]} did not stop in order"
            if self._was_replaced:
                cause = "the records were removed or replaced while the line ran"
                self._put(self._memory)
            if cause:
                self._insert("gaps", {"session": session, "time": self._utc(), "cause": cause})
        return session

    def _put(self, entry: Entry) -> None:
        if isinstance(entry, Memory):
            self._memory = entry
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
        return stored(datetime.fromtimestamp(self._time_of_day() - ago_ms / 1000, UTC))

    def _insert(self, table: str, row: dict[str, object], ending: str = "") -> sqlite3.Cursor:
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) {ending}"
        return self._connection.execute(statement, tuple(row.values()))


@contextmanager
def _failing_on_error() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise Fault(Reason.STORE_FAILED, str(error)) from error


def _part_row(record: PartRecord) -> dict[str, object]:
    judged, product = record.judged, record.product
    return {
        "number": record.number,
        "run": record.run,
        "trigger_number": record.trigger,
        "part_id": record.part_id,
        "serial": record.serial,
        "purpose": record.purpose,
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
