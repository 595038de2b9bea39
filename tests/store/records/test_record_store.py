import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from station.domain.errors import Fault, InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.workers import record_writer
from station.store.records.entries import PartRecord, RetainedState
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from tests.kit import eventually
from tests.line.tracking.bench import GOOD, loaded_recipe_of
from tests.line.workers.event_list import EventList

RECORD = PartRecord(1, 1, 1, 42, "'); DROP TABLE parts; --", 0, loaded_recipe_of(), GOOD, Verdict.ACCEPT, Reason.OK, {})


def started(path):
    store = RecordStore(path)
    store.write([])
    return store


def test_commits_are_durable(tmp_path):
    connection = started(tmp_path / "r.db")._connection
    assert [connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("journal_mode", "synchronous")] == [
        "wal",
        2,
    ]


def test_a_part_has_one_row_and_repeated_trigger_numbers_their_own(tmp_path):
    store = started(tmp_path / "r.db")
    store.write([RECORD, replace(RECORD, sent=Verdict.REJECT, sent_reason=Reason.DEADLINE), RetainedState(run=9)])
    again = started(tmp_path / "r.db")
    again.write([RECORD])
    rows = query_records(tmp_path / "r.db", "SELECT verdict, offered, fault, serial FROM parts")
    assert [tuple(row.values()) for row in rows] == [
        ("accept", "reject", 1, RECORD.serial),
        ("accept", "accept", 0, RECORD.serial),
    ]
    assert again.retained_state() == RetainedState(run=9)
    assert "did not stop in order" in query_records(tmp_path / "r.db", "SELECT cause FROM gaps")[0]["cause"]


def test_a_store_from_a_newer_release_is_refused_untouched(tmp_path):
    RecordStore(tmp_path / "r.db").close()
    with closing(sqlite3.connect(tmp_path / "r.db")) as connection, connection:
        connection.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('station', 'later')")
    before = (tmp_path / "r.db").read_bytes()
    with pytest.raises(InputError, match="newer release"):
        RecordStore(tmp_path / "r.db")
    assert (tmp_path / "r.db").read_bytes() == before


def test_a_full_disk_keeps_what_fits_in_memory_and_counts_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(record_writer, "MAX_BACKLOG", 300)
    store, events = started(tmp_path / "r.db"), EventList()
    store._connection.execute("PRAGMA max_page_count = 1")
    worker = record_writer.RecordWriter(store, events)
    for number in range(350):
        worker.record(replace(RECORD, number=number))
    worker.start()
    eventually(lambda: events.faults)
    assert isinstance(events.faults[0], Fault) and "full" in events.faults[0].detail
    worker.submit(lambda: store._connection.execute("PRAGMA max_page_count = 100000"))
    eventually(lambda: events.faults[-1] is None)
    assert worker.stop(10)
    assert len(query_records(tmp_path / "r.db", "SELECT id FROM parts")) == 300
    assert query_records(tmp_path / "r.db", "SELECT count FROM gaps") == [{"count": 50}]


@pytest.mark.parametrize("pattern", ["r.db*", "r.db-wal"])
def test_records_never_go_to_a_file_that_was_deleted(tmp_path, pattern):
    store = started(tmp_path / "r.db")
    store.write([RetainedState(stop=170)])
    for path in tmp_path.glob(pattern):
        path.unlink()
    store.write([RECORD])
    assert len(query_records(tmp_path / "r.db", "SELECT id FROM parts")) == 1
    assert "removed" in query_records(tmp_path / "r.db", "SELECT cause FROM gaps")[0]["cause"]
    assert store.retained_state().stop == 170


def test_a_full_disk_is_noticed_with_nothing_to_write(tmp_path, monkeypatch):
    events = EventList()
    worker = record_writer.RecordWriter(started(tmp_path / "r.db"), events)
    monkeypatch.setattr("station.store.free_space.MIN_FREE_BYTES", 2**62)
    worker.idle()
    monkeypatch.undo()
    worker.idle()
    assert [report and report.reason for report in events.faults] == [Reason.STORE_FAILED, None]
