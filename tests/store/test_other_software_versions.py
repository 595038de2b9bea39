"""Files of earlier releases open whole, and those of later ones are left as they are."""

import pkgutil
import shutil
import sqlite3
import tarfile
from contextlib import closing
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sqlite_utils import Migrations

import station.store
from station.domain.errors import InputError
from station.domain.status import Actor
from station.line.workers.image_writer import ImageWriter
from station.store.audit import audit_database, marks, master_checks
from station.store.audit.feed_cursors import MQTT_CONSUMER, load_cursor, save_cursor
from station.store.audit.line_starts import save_first_run
from station.store.database.migrations import applied_migrations
from station.store.images import image_store
from station.store.images.index import image_store_folder
from station.store.images.stored_images import image_usage, keys_with_frames, pin_images, stored_images_of
from station.store.records import feed
from station.store.records.feed import FeedCursor
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.records.search import PartSearch, find_parts
from station.store.schemas import ALL_TOPICS, has_outdated_tables
from tests.store.made_records import DAY, NOON, PITTED, Session, record, station_at

RELEASED = Path(__file__).parent


def from_the_future(path, topic, crashed):
    """With `crashed`, the last change is still in the log beside the file."""
    shutil.copyfile(path, draft := path.with_name("draft"))
    with closing(sqlite3.connect(draft)) as connection:
        with connection:
            connection.execute("INSERT INTO _sqlite_migrations (migration_set, name) VALUES (?, 'later')", (topic,))
        if not crashed:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for ending in ("", "-wal") if crashed else ("",):
            shutil.copyfile(f"{draft}{ending}", f"{path}{ending}")
    return contents(path)


def contents(path):
    log = Path(f"{path}-wal")
    return path.read_bytes(), log.read_bytes() if log.exists() else b""


@pytest.mark.parametrize("dump", ["released.sql", "searchable.sql"])
def test_an_earlier_store_keeps_its_rows_and_feeds_only_what_is_new(tmp_path, dump):
    context = station_at(tmp_path, records={"max_days": 30})
    context.database.parent.mkdir()
    with closing(sqlite3.connect(context.database)) as connection:
        connection.executescript((Path(__file__).parent / dump).read_text("utf-8"))
    before = {
        table: query_records(context.database, f"SELECT * FROM {table}") for table in ("sessions", "parts", "gaps")
    }
    RecordStore(context.database).close()
    for table, rows in before.items():
        assert rows and query_records(context.database, f"SELECT {', '.join(rows[0])} FROM {table}") == rows
    assert feed.read_feed(context, FeedCursor()) == [] and feed.cursor_at_end(context) == FeedCursor()
    old = find_parts(context, PartSearch(kind="pit"), 9)
    assert [(part.cameras, part.result.decision) for part in old] == [({}, None)]
    line = Session(context, now=NOON + 40 * DAY)
    line.wait(31 * DAY)
    line.add(2)
    expected = [(5, "gap"), (6, "part"), (7, "part")]
    assert [(item.sequence, item.as_json()["kind"]) for item in feed.read_feed(context, FeedCursor())] == expected
    assert line.tidy() == [4, 5]
    assert [(item.sequence, item.as_json()["kind"]) for item in feed.read_feed(context, FeedCursor())] == expected
    assert query_records(context.database, "SELECT sum(count) AS parts FROM part_counts") == [{"parts": 5}]


@pytest.mark.parametrize("crashed", [False, True])
def test_later_records_are_refused_untouched(tmp_path, crashed):
    Session(context := station_at(tmp_path)).store.close()
    before = from_the_future(context.database, "station", crashed)
    for use in (
        lambda: RecordStore(context.database),
        lambda: find_parts(context, PartSearch("1"), 1),
        lambda: feed.read_feed(context, FeedCursor()),
        lambda: query_records(context.database, "SELECT * FROM parts"),
    ):
        with pytest.raises(InputError, match="newer release"):
            use()
    assert (
        master_checks.newest_record_position(context) == master_checks.RecordPosition()
        and contents(context.database) == before
    )


@pytest.mark.parametrize("crashed", [False, True])
def test_a_later_index_of_images_is_refused_untouched(tmp_path, crashed):
    context, frames = station_at(tmp_path), {"top": np.zeros((8, 8), np.uint8)}
    with closing(image_store.ImageStore(context)) as store_of_images:
        store_of_images.save_frames("stamp-1", frames, [])
    before = from_the_future(index := image_store_folder(context) / "index.sqlite", "evidence", crashed)
    for use in (image_store.ImageStore, keys_with_frames):
        with pytest.raises(InputError, match="newer release"):
            use(context)
    pin_images(context, "stamp-1", pinned=True)
    keeper = ImageWriter(context, "stamp")
    keeper.submit = lambda job: job()
    keeper.offer(record(2, PITTED), frames)
    keeper.idle()
    assert "newer release" in image_usage(context).trouble
    assert "newer release" in stored_images_of(context, "stamp-1").why
    assert keeper.lost == 1 and contents(index) == before


@pytest.mark.parametrize("topic", ["audit", "marks"])
def test_an_audit_database_that_is_later_in_any_topic_is_refused_untouched(tmp_path, topic):
    marks.all_marks(context := station_at(tmp_path))
    before = from_the_future(audit_database.audit_database_file(context), topic, crashed=False)
    for use in (
        lambda: audit_database.write_audit_entry(context, Actor("operator1", "page"), "login", ""),
        lambda: marks.all_marks(context),
        lambda: save_first_run(context),
        lambda: load_cursor(context, MQTT_CONSUMER),
        lambda: save_cursor(context, MQTT_CONSUMER, FeedCursor()),
    ):
        with pytest.raises(InputError, match="newer release"):
            use()
    assert contents(audit_database.audit_database_file(context)) == before


def test_the_table_of_topics_is_complete():
    modules = [import_module(each.name) for each in pkgutil.walk_packages(station.store.__path__, "station.store.")]
    topics = {value for module in modules for value in vars(module).values() if isinstance(value, Migrations)}
    assert topics == set(ALL_TOPICS)


def test_the_audit_database_of_a_released_station_has_no_unknown_migration(tmp_path):
    with tarfile.open(RELEASED / "released-station.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(path := tmp_path / "line/data/ledger.sqlite")) as connection:
        assert set(applied_migrations(connection)) <= {topic.name for topic in ALL_TOPICS}
        has_outdated_tables(connection, path)
