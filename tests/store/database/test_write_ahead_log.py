import sqlite3
from contextlib import closing

import pytest

from station.line.workers import retention
from station.store.database import write_ahead_log
from tests.store.made_records import Session, station_at

MIB = 2**20


@pytest.fixture
def line(tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "COMMITS_PER_CHECKPOINT", 1)
    return Session(station_at(tmp_path))


def test_no_commit_folds_or_cuts_much_of_what_gathered_behind_a_reader(line):
    database = line.context.database
    line.tidy()
    with closing(sqlite3.connect(database)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT 1 FROM parts").fetchall()
        line.add(40, serial="x" * (MIB // 2))
    file_bytes, log_bytes = database.stat().st_size, write_ahead_log.wal_bytes(database)
    assert log_bytes > write_ahead_log.WAL_LIMIT_BYTES + 4 * MIB

    line.add()
    assert database.stat().st_size == file_bytes

    sizes = [write_ahead_log.wal_bytes(database)]
    for _ in range(8):
        line.tidy()
        line.add()
        sizes.append(write_ahead_log.wal_bytes(database))
    assert sizes[:2] == [sizes[0], sizes[0] - 2 * MIB] and sizes[-1] == write_ahead_log.WAL_LIMIT_BYTES
    assert database.stat().st_size > file_bytes


def test_the_log_starts_anew_although_a_commit_overtakes_every_checkpoint(line, monkeypatch):
    monkeypatch.setattr(retention, "WAL_LIMIT_BYTES", 0)
    monkeypatch.setattr(retention, "run_checkpoint", lambda database: bool(line.add()))
    line.add(10, serial="x" * 10_000)
    size = write_ahead_log.wal_bytes(line.context.database)
    for _ in range(10):
        line.tidy()
    assert write_ahead_log.wal_bytes(line.context.database) < size + 100_000
