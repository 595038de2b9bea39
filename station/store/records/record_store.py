"""The line's writer of part records. Every commit that an accept depends on is on the disk before it returns."""

import json
import logging
import math
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from station.domain import REPORT_RANGE, Reason, Verdict
from station.store.database.connections import insert_row
from station.store.database.damage import DamagedFile, database_fault, reporting_damage
from station.store.records.deletion import DeletionBatch, delete_records
from station.store.records.entries import (
    PartName,
    PartRecord,
    RecordGap,
    RefusalReport,
    RetainedState,
    StoreEntry,
    part_name,
)
from station.store.records.keys import POSITION_STEP
from station.store.records.part_rows import part_rows
from station.store.records.reading import last_record_id
from station.store.records.records_file import RecordsFile
from station.store.records.timeline import (
    RUNNING_TIME_INTERVAL_S,
    add_clock_change,
    add_running_time,
    estimate_running_time,
)
from station.system import now_ms, stored_time

log = logging.getLogger(__name__)

_CLOCK_CHANGE_S = 0.5

_OpenParts = dict[int, tuple[int, PartRecord]]
"""The provisional records, each with the ID of its first row, by the part's number."""
RECORDS_SEARCHED = 1000
"""This is far more than the parts on a belt, and less than the trigger numbers that a report tells apart."""


class RecordStore:
    """Writes part records, gaps and the line's retained state. Only one thread may use it at a time.

    Trouble with the file or the disk raises Fault. A file from newer software raises InputError.
    """

    def __init__(
        self,
        path: Path,
        *,
        simulated: bool = False,
        time_of_day: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._path = path
        self._simulated = simulated
        self._time_of_day, self._monotonic = time_of_day, monotonic
        self._running_time_saved_s = monotonic()
        self._clock_offset_s = math.inf
        self.session: int | None = None  # the ID of this start of the line, from the first write on
        self._open_parts: _OpenParts = {}
        self._gaps: list[RecordGap] = []
        self.commits = 0
        self.stamp = secrets.token_hex(8)
        with self._errors_as_faults():
            self._file = RecordsFile(path)
            try:
                self.retained_state()
                last = self._connection.execute("SELECT stopped FROM sessions ORDER BY id DESC LIMIT 1").fetchone()
                self.last_record = last_record_id(self._connection)
            except sqlite3.Error:
                self.close()
                raise
        self.stopped_in_order = last is None or bool(last[0])

    def retained_state(self) -> RetainedState:
        saved = dict(self._connection.execute("SELECT name, value FROM memory"))
        return RetainedState(**{each.name: saved[each.name] for each in fields(RetainedState) if each.name in saved})

    def last_verdicts(self, count: int) -> list[tuple[PartName, Verdict]]:
        """The names of the last parts with the verdicts that were sent for them, oldest first."""
        statement = f"""
            SELECT part_id, iif(position IS NULL, 0, number / {POSITION_STEP} + 1), iif(plc_serial IS NULL, '', serial),
            offered FROM parts WHERE purpose = 'production' ORDER BY id DESC LIMIT ?"""
        with self._errors_as_faults():
            rows = self._connection.execute(statement, (count,)).fetchall()
        return [(part_name(*name), Verdict[sent.upper()]) for *name, sent in reversed(rows)]

    def counted_parts(self, count: int) -> list[tuple[Verdict, Reason]]:
        """The verdicts that were sent for the last parts that count towards a stop, oldest first.

        Each position of a frame is a part. An empty nest is not.
        """
        statement = """
            SELECT offered, offered_reason FROM parts WHERE id > (SELECT value FROM memory WHERE name = 'counted_after')
            AND purpose = 'production' AND offered != 'none' AND offered_reason IN (SELECT value FROM json_each(?))
            ORDER BY id DESC LIMIT ?"""
        reasons = json.dumps([reason.slug for reason in Reason if reason < Reason.GRAB_FAILED])
        with self._errors_as_faults():
            rows = self._connection.execute(statement, (reasons, count)).fetchall()
        return [(Verdict[sent.upper()], Reason[reason.upper()]) for sent, reason in reversed(rows)]

    def is_open(self, number: object) -> bool:
        """Whether the stored record of this part is still provisional. Any thread may ask."""
        return number in self._open_parts

    def require_writable(self) -> None:
        """Raises Fault if a record could not be written now."""
        with self._errors_as_faults():
            self._keep_in_place()
            self._file.require_usable()

    @property
    def has_pending_writes(self) -> bool:
        """Whether `write` has something to commit even without entries: a gap, or the running time."""
        return bool(self._gaps) or self._monotonic() - self._running_time_saved_s >= RUNNING_TIME_INTERVAL_S

    def write(self, entries: Sequence[StoreEntry]) -> None:
        """Commits all the entries or none. It does not wait for the disk if they only confirm that an accept was sent.

        If a power cut loses such a confirmation, the part is shown as unconfirmed.
        """
        self.require_writable()
        with self._errors_as_faults():
            self.session = self.session or self._begin_session()
            open_parts, now_s = dict(self._open_parts), self._monotonic()
            offset_s = self._time_of_day() - now_ms() / 1000
            is_due = now_s - self._running_time_saved_s >= RUNNING_TIME_INTERVAL_S
            with self._transaction(durable=not entries or not all(map(self._only_confirms, entries))):
                for entry in (*self._gaps, *entries):
                    if isinstance(entry, PartRecord):
                        self._write_part(entry, open_parts, offset_s)
                    elif isinstance(entry, RefusalReport):
                        _store_plc_refusal(self._connection, entry)
                    else:
                        self._write_gap_or_state(entry)
                self._save_first_open_record(open_parts)
                if is_due:
                    add_running_time(self._connection, now_s - self._running_time_saved_s)
                last = last_record_id(self._connection)
                if last > self.last_record and offset_s < self._clock_offset_s - _CLOCK_CHANGE_S:
                    add_clock_change(self._connection, self.last_record)
            self._clock_offset_s = offset_s if last > self.last_record else self._clock_offset_s
            self._running_time_saved_s = now_s if is_due else self._running_time_saved_s
            self._open_parts, self._gaps, self.last_record = open_parts, [], last
            # An accept must not be sent while its record is only in a file that has been moved or deleted.
            self._keep_in_place()

    def delete(self, batch: DeletionBatch) -> None:
        """Deletes old records without waiting for the disk. After a power cut, they are simply deleted again."""
        if all(record_id > batch.last_id for record_id, _ in self._open_parts.values()):
            with self._errors_as_faults(), self._transaction(durable=False):
                delete_records(self._connection, batch, day=self._now()[:10])

    def finish_checkpoint(self) -> None:
        """Checkpoints the few commits made during `run_checkpoint`. No commit can interfere, so the log restarts."""
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def end_session(self) -> None:
        """Notes an orderly stop. If this fails, the next start records a gap, which is the safe side."""
        with suppress(sqlite3.Error), self._transaction(durable=True):
            self._connection.execute("UPDATE sessions SET stopped = ? WHERE id = ?", (self._now(), self.session))
            if self.session:
                add_running_time(self._connection, self._monotonic() - self._running_time_saved_s)

    def close(self) -> None:
        self._connection.close()

    @property
    def _connection(self) -> sqlite3.Connection:
        return self._file.connection

    @contextmanager
    def _transaction(self, *, durable: bool) -> Iterator[None]:
        with self._file.transaction(durable=durable):
            yield
        self.commits += 1

    def _keep_in_place(self) -> None:
        if not self._file.is_in_place():
            self._file.put_back()
            cause = "a file of the records was moved or removed while the line ran, and the line wrote it again"
            log.warning("%s: %s", self._path, cause)
            self._gaps.append(RecordGap(0, cause))

    @contextmanager
    def _errors_as_faults(self) -> Iterator[None]:
        try:
            with reporting_damage(self._path):
                yield
        except (sqlite3.Error, OSError, DamagedFile) as error:
            raise database_fault(error, self._path, Reason.RECORDS_DAMAGED) from error

    def _begin_session(self) -> int:
        with self._connection as connection:
            last = connection.execute("SELECT started, stopped FROM sessions ORDER BY id DESC LIMIT 1").fetchone()
            row = {"started": self._now(), "software": version("station"), "simulated": self._simulated}
            session = insert_row(connection, "sessions", {**row, "stamp": self.stamp}).lastrowid or 0
            if last and not last[1]:
                cause = f"the line that started at {last[0]} did not stop in order"
                insert_row(self._connection, "gaps", {"session": session, "time": self._now(), "cause": cause})
            estimate_running_time(connection)
            add_running_time(connection, 0)
        return session

    def _only_confirms(self, entry: StoreEntry) -> bool:
        if not isinstance(entry, PartRecord) or entry.number not in self._open_parts:
            return False
        return entry == replace(self._open_parts[entry.number][1], provisional=False)

    def _write_part(self, record: PartRecord, open_parts: _OpenParts, clock_offset_s: float) -> None:
        _, earlier = open_parts.pop(record.number, (0, None))
        if self._only_confirms(record):
            return
        if earlier and not record.result.positions:
            # A stored position must not stay an accept when the trigger ends in a fault that has no positions.
            positions = tuple(replace(position, result=record.result) for position in earlier.result.positions)
            record = replace(record, result=replace(record.result, positions=positions))
        time, ids = stored_time(datetime.fromtimestamp(clock_offset_s + record.triggered_ms / 1000, UTC)), []
        for row in part_rows(record):
            changes = ", ".join(f"{column} = excluded.{column}" for column in row)
            ending = f"ON CONFLICT (session, number) DO UPDATE SET {changes} RETURNING id, time"
            row |= {"session": self.session, "time": time}
            [(record_id, time)] = insert_row(self._connection, "parts", row, ending).fetchall()
            ids.append(record_id)
        if record.provisional:
            open_parts[record.number] = ids[0], record

    def _save_first_open_record(self, open_parts: _OpenParts) -> None:
        """Notes the first record that may still change, because the feed must stop before it."""
        first = min((record_id for record_id, _ in open_parts.values()), default=None)
        statement = "UPDATE sessions SET open_from = :first WHERE id = :session AND open_from IS NOT :first"
        self._connection.execute(statement, {"first": first, "session": self.session})

    def _write_gap_or_state(self, entry: RecordGap | RetainedState) -> None:
        if isinstance(entry, RetainedState):
            # The line does not know its records' IDs, so the store notes where a new count begins.
            statement = """
                REPLACE INTO memory SELECT 'counted_after', (SELECT coalesce(max(id), 0) FROM parts)
                WHERE (SELECT value FROM memory WHERE name = 'count_number') IS NOT ?"""
            self._connection.execute(statement, (entry.count_number,))
            self._connection.executemany("REPLACE INTO memory VALUES (?, ?)", asdict(entry).items())
        else:
            insert_row(self._connection, "gaps", {"session": self.session, "time": self._now(), **asdict(entry)})

    def _now(self) -> str:
        return stored_time(datetime.fromtimestamp(self._time_of_day(), UTC))


def _store_plc_refusal(connection: sqlite3.Connection, report: RefusalReport) -> None:
    """Makes each accept or rework of the trigger count as a fault. A reject went to the right place, and stays.

    The trigger is searched among the records, because the report may come after a restart. The feed may have given out
    a record already, so each gets a correction.
    """
    is_recent = f"id > (SELECT max(id) FROM parts) - {RECORDS_SEARCHED}"
    changed = connection.execute(
        f"""
        UPDATE parts SET plc_refusal = ?, fault = 1 WHERE +outcome IN ('accept', 'rework') AND {is_recent}
        AND (+session, number % {POSITION_STEP}) = (
            SELECT session, number % {POSITION_STEP} FROM parts WHERE {is_recent}
            AND run AND run % {REPORT_RANGE} = ? AND trigger_number % {REPORT_RANGE} = ? ORDER BY id DESC LIMIT 1)
        RETURNING id""",
        (report.code, report.run, report.trigger),
    )
    for (record,) in sorted(changed):
        connection.execute(
            "INSERT INTO gaps (session, time, cause, corrects) VALUES ((SELECT max(id) FROM sessions), ?, ?, ?)",
            (stored_time(), f"the PLC refused record {record}", record),
        )
