import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from station.domain.errors import OperationError
from station.domain.result import Verdict
from station.domain.status import Actor
from station.line.workers.image_writer import ImageWriter
from station.operations.parts import lookup, marking
from station.operations.production import counts
from station.store.audit.audit_database import audit_database_file
from station.store.audit.feed_cursors import MQTT_CONSUMER, save_cursor
from station.store.audit.marks import VerdictMark
from station.store.free_space import MB
from station.store.images.image_store import ImageStore
from station.store.images.index import image_store_folder
from station.store.images.stored_images import image_usage, pin_images, stored_images_of
from station.store.records import feed
from station.store.records.deletion import DELETION_BATCH_SIZE, records_complete_since
from station.store.records.entries import RecordGap
from station.store.records.feed import DroppedItem, FeedCursor
from station.store.records.keys import record_key
from station.store.records.reading import query_records
from station.store.records.search import PartSearch, find_parts, stored_defect_classes
from station.store.retention import expiry
from tests.kit import eventually
from tests.line.running import running, write_station
from tests.line.tracking.bench import GOOD
from tests.store.made_records import DAY, NOON, PITTED, Session, station_at

FRAMES = {"top": np.zeros((8, 8), np.uint8)}
BROKER = {"name": "line1", "mqtt": {"host": "127.0.0.1"}}
OVERWRITE = {"when_disk_full": "overwrite"}
WORDY = replace(PITTED, detail="x" * 1800)


def work(line, days, parts=1):
    for _ in range(days):
        line.add(parts)
        line.wait(DAY)


def pictured(line):
    key = record_key(line.store.stamp, line.add(result=PITTED).number)
    with closing(ImageStore(line.context)) as store_of_images:
        store_of_images.save_frames(key, FRAMES, [])
    return key


def leave_free(monkeypatch, megabytes):
    disk = SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=megabytes * MB))
    monkeypatch.setattr("station.store.free_space.shutil", disk)


def pages(context):
    return query_records(context.database, "PRAGMA page_count")[0]["page_count"]


@pytest.fixture
def small(monkeypatch):
    for name, value in (("_ALWAYS_KEPT", 10), ("_SMALLEST_STORE_BYTES", 300_000), ("_SPARE_BYTES", 50_000)):
        monkeypatch.setattr(expiry, name, value)


def test_without_limits_nothing_goes_for_its_age(tmp_path):
    line = Session(station_at(tmp_path))
    key = pictured(line)
    for _ in range(30):
        line.add()
        line.wait(200 * DAY)
    assert len(line.tidy()) == 31 and stored_images_of(line.context, key).frame_state == "kept"


def test_old_records_go_with_their_images_and_leave_their_counts_and_a_note(tmp_path):
    line = Session(context := station_at(tmp_path, records={"max_days": 3}))
    key = pictured(line)
    line.store.write([RecordGap(1, "jump")] * 2 * DELETION_BATCH_SIZE)
    work(line, 6, parts=10)
    assert line.tidy() == list(range(32, 62))
    assert stored_images_of(context, key).frame_state == "none" and not list(
        image_store_folder(context).rglob("*.tiff")
    )
    assert (
        query_records(image_store_folder(context) / "index.sqlite", "SELECT * FROM parts") == []
        and image_usage(context).bytes == 0
    )
    [note] = query_records(
        context.database, "SELECT why, parts, first_id, last_id, substr(last_time, 1, 10) AS day FROM dropped"
    )
    assert note == {"why": "age", "parts": 31, "first_id": 1, "last_id": 31, "day": "2025-04-02"}
    tally = counts.current_counts(context, datetime.fromtimestamp(NOON - DAY, UTC))
    assert (tally.accept, tally.reject, stored_defect_classes(context)) == (60, 1, [])
    assert len(query_records(context.database, "SELECT * FROM gaps")) == 1
    with pytest.raises(OperationError, match=r"from before 2025-04-0[34] .* have been deleted"):
        lookup.records_of_part(context, "5")


def mark(context, record):
    marking.mark_wrong(context, Actor("operator1", "page"), record, VerdictMark(Verdict.REJECT, "crack"))


def test_a_marked_part_outlives_its_term_with_its_image_and_misleads_nothing(tmp_path):
    line = Session(context := station_at(tmp_path, records={"max_days": 3}))
    key = pictured(line)
    line.store.write([RecordGap(1, "jump")] * 2)
    work(line, 6, parts=10)
    for record in (1, 17, 31):
        mark(context, record)
    assert line.tidy() == [1, 17, 31, *range(32, 62)] and stored_images_of(context, key).frame_state == "kept"
    assert query_records(context.database, "SELECT parts FROM dropped") == [{"parts": 28}]
    assert records_complete_since(context) == lookup.stored_part_by_id(context, 32).time
    fed = [
        (item.sequence, item.part.id)
        for item in feed.read_feed(context, FeedCursor())
        if isinstance(item, feed.PartItem)
    ]
    assert fed == [(record + 2, record) for record in range(32, 62)]
    line.clock_error = -2.5 * DAY
    assert len(line.tidy()) == 33


def test_while_the_marks_cannot_be_read_records_go_only_for_a_full_disk(tmp_path, small, monkeypatch):
    line = Session(context := station_at(tmp_path, records={"max_mb": 1, **OVERWRITE}))
    line.add(400, WORDY)
    audit_database_file(context).write_bytes(b"torn" * 100)
    line.retention.idle()
    assert len(line.ids) == 400
    leave_free(monkeypatch, 20)
    line.retention.idle()
    assert len(line.ids) == 400 - DELETION_BATCH_SIZE


@pytest.mark.parametrize("jump_days", [2, 61, 365, 3650, -2, -61, -3650])
def test_a_clock_that_jumps_and_comes_back_ages_nothing_and_stops_nothing(tmp_path, jump_days):
    line = Session(station_at(tmp_path, records={"max_days": 5}))
    work(line, 4)
    line.clock_error = jump_days * DAY
    assert len(line.tidy()) == 4
    work(line, 1)
    assert len(line.tidy()) == 5
    line.clock_error = 0
    assert len(line.tidy()) == 5
    work(line, 8)
    assert line.tidy() == [9, 10, 11, 12, 13]


@pytest.mark.parametrize("days", [(-61, -2), (61, 0), (45, 90)])
def test_starts_under_other_clocks_delete_nothing_and_the_newest_parts_are_listed_first(tmp_path, days):
    context = station_at(tmp_path, records={"max_days": 30}, evidence={"max_days": 30, "min_free_mb": 100})
    keys = []
    for start, offset in enumerate((0, *days), 1):
        line = Session(context, now=time.time() + offset * DAY)
        line.add(39)
        line.now += 1
        keys.append(pictured(line))
        assert len(line.tidy()) == 40 * start
        line.store.end_session()
        line.store.close()
    assert [stored_images_of(context, key).frame_state for key in keys] == ["kept"] * 3
    assert [part.id for part in lookup.PagedSearch(context, PartSearch(), 1000)] == list(range(120, 0, -1))


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_clock_does_a_search_pages_through_the_parts_in_their_order(tmp_path, seed):
    chance, line = random.Random(seed), Session(context := station_at(tmp_path))
    for _ in range(30):
        line.clock_error += chance.choice([0, 0, -5, -4000, -61 * DAY, 30, 59 * DAY])
        line.now += 2
        line.add(chance.randint(1, 3), chance.choice([GOOD, PITTED]))
    every = [lookup.stored_part_by_id(context, record) for record in reversed(line.ids)]
    since, until = sorted(chance.sample([part.time for part in every], 2))
    for search in (
        PartSearch(),
        PartSearch(kind="pit"),
        PartSearch(since=since, until=until),
        PartSearch(outcomes=["accept"]),
    ):
        found = []
        while page := find_parts(context, search, 7, found[-1] if found else None):
            found += page
        assert [part.id for part in found] == [part.id for part in every if search.matches(part)]


def test_records_from_before_the_running_time_was_noted_age_by_their_production_days(tmp_path):
    line = Session(context := station_at(tmp_path, records={"max_days": 5}))
    work(line, 4)
    line.clock_error = 100 * DAY
    work(line, 4)
    line.store.close()
    with closing(sqlite3.connect(context.database)) as connection, connection:
        connection.execute("DELETE FROM running_time")
    assert Session(context, now=NOON + 500 * DAY).tidy() in (list(range(2, 9)), list(range(3, 9)))


def test_what_the_broker_lacks_stays_however_old(tmp_path):
    line = Session(context := station_at(tmp_path, records={"max_days": 1}, **BROKER))
    line.store.write([RecordGap(1, "jump")])
    work(line, 9)
    assert len(line.tidy()) == 9
    save_cursor(context, MQTT_CONSUMER, cursor := feed.read_feed(context, FeedCursor(), 4)[-1].cursor)
    line.now += 60
    assert line.tidy() == list(range(4, 10))
    assert [item.part.id for item in feed.read_feed(context, cursor)] == list(range(4, 10))


def test_the_size_limit_holds_and_the_broker_learns_of_the_hole(tmp_path, small):
    line = Session(context := station_at(tmp_path, records={"max_mb": 1}, **BROKER))
    for _ in range(40):
        line.add(8, WORDY)
        kept = line.tidy()
    assert pages(context) * 4096 <= MB and len(kept) > 150 and kept[-1] == 320
    hole, first = feed.read_feed(context, FeedCursor(), 2)
    assert isinstance(hole, DroppedItem) and hole.count == hole.sequence == first.sequence - 1 == kept[0] - 1


def test_on_a_full_disk_images_go_first_and_then_only_the_records_that_new_ones_need(tmp_path, small, monkeypatch):
    line = Session(context := station_at(tmp_path, records=OVERWRITE))
    line.add(300, WORDY)
    key, size = pictured(line), pages(context)
    leave_free(monkeypatch, 20)
    assert len(line.tidy()) == 301
    monkeypatch.setattr("station.store.images.image_store.SHORTAGE_WAIT_S", 0)
    keeper = ImageWriter(context, line.store.stamp)
    keeper.idle(), keeper.idle()
    assert stored_images_of(context, key).frame_state == "dropped"
    assert 301 - 2 * DELETION_BATCH_SIZE <= len(kept := line.tidy()) < 301 and line.tidy() == kept
    for _ in range(10):
        line.add(8, WORDY)
        kept = line.tidy()
    assert pages(context) == size and len(kept) >= 301 - 3 * DELETION_BATCH_SIZE
    leave_free(monkeypatch, 5000)
    line.add(50, WORDY)
    assert line.tidy()[0] == kept[0]


def test_a_young_store_may_grow_on_a_nearly_full_disk(tmp_path, monkeypatch):
    line = Session(station_at(tmp_path, records=OVERWRITE))
    line.add(1100)
    leave_free(monkeypatch, 20)
    assert len(line.tidy()) == 1100


def test_dropping_waits_for_a_long_reader(tmp_path):
    line = Session(context := station_at(tmp_path, records={"max_days": 1}))
    line.add(20 * DELETION_BATCH_SIZE)
    line.wait(2 * DAY)
    with closing(sqlite3.connect(context.database)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM parts").fetchall()
        line.tidy()
        assert len(line.tidy()) == 16 * DELETION_BATCH_SIZE
    assert line.tidy() == [20 * DELETION_BATCH_SIZE]


def test_a_batch_never_meets_another_file_or_an_open_record(tmp_path):
    line = Session(context := station_at(tmp_path))
    line.add(3)
    batch = expiry.batch_over_age_limit(context, expiry.AgeCutoff(2**62), [])
    line.store.close()
    context.database.unlink()
    line = Session(context, now=NOON + 5)
    line.add(3)
    line.store.delete(batch)
    line.add(2, provisional=True)
    line.store.delete(expiry.batch_over_age_limit(context, expiry.AgeCutoff(2**62), []))
    assert line.ids == [1, 2, 3, 4, 5]


def test_old_images_go_but_for_marked_ones_and_a_jump_of_the_clock(tmp_path):
    line = Session(context := station_at(tmp_path, evidence={"max_days": 2, "min_free_mb": 100}), now=time.time())
    keys = [pictured(line) for _ in range(7)]
    pin_images(context, keys[1], pinned=True)
    kept, dropped = ["kept"] * 7, ["dropped", "kept", *["dropped"] * 5]
    for days, clock_error, fates in ((1, 0, kept), (0, 61 * DAY, kept), (2, 0, dropped)):
        line.wait(days * DAY)
        line.clock_error = clock_error
        assert len(line.tidy()) == 7 and [stored_images_of(context, key).frame_state for key in keys] == fates


def test_frames_that_a_kill_took_are_noted_and_counted_once(tmp_path):
    line = Session(context := station_at(tmp_path))
    keeper = ImageWriter(context, line.store.stamp)
    line.add(2, frames_due=True)
    line.add()
    with closing(ImageStore(context)) as store_of_images:
        store_of_images.save_frames(record_key(line.store.stamp, 1), FRAMES, [])
    keeper.idle()
    keys = [record_key(line.store.stamp, number) for number in (1, 2, 3)]
    assert [stored_images_of(context, key).frame_state for key in keys] == ["kept", "lost", "none"] and image_usage(
        context
    ).lost == 0
    for _ in range(2):
        ImageWriter(context, Session(context).store.stamp).idle()
        assert image_usage(context).lost == 2 and all(
            "the line stopped" in stored_images_of(context, key).why for key in keys[1:]
        )


def test_a_frame_counts_as_lost_only_once_its_writing_is_known_to_have_ended(tmp_path, monkeypatch):
    def die(path, data):
        raise SystemExit

    line = Session(context := station_at(tmp_path))
    key = record_key(line.store.stamp, line.add(frames_due=True).number)
    monkeypatch.setattr("station.store.images.image_store.write_tiff", die)
    with closing(ImageStore(context)) as store_of_images, pytest.raises(SystemExit):
        store_of_images.save_frames(key, FRAMES, [])
    assert image_usage(context).lost == 0
    ImageWriter(context, Session(context).store.stamp).idle()
    assert image_usage(context).lost == 1 and stored_images_of(context, key).frame_state == "lost"


@pytest.mark.realtime
def test_a_running_line_drops_what_has_expired(tmp_path):
    context = write_station(tmp_path)
    context = replace(
        context,
        config=context.config.model_copy(
            update={"records": station_at(tmp_path, records={"max_days": 7}).config.records}
        ),
    )
    old = Session(context, now=time.time() - 8 * DAY)
    old.add(3 * DELETION_BATCH_SIZE)
    old.wait(8 * DAY)
    old.store.close()
    with running(context) as rig:
        rig.part()
        eventually(lambda: old.ids == [3 * DELETION_BATCH_SIZE + 1])
