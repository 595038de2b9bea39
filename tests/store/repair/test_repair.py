"""Damaged or missing data ends in a named fault or a repair."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.config.station_file import StationContext
from station.domain.errors import CheckFailed, Fault, InputError, OperationError
from station.domain.plc_interface import Notice, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line import disk_outage
from station.line.recipes.startup import open_checked_store
from station.line.workers.storage_monitor import StorageMonitor
from station.operations.maintenance.backup import create_backup
from station.operations.maintenance.repair import repair_station
from station.operations.parts import lookup
from station.operations.production import line
from station.plant.metric_counters import update_counters
from station.plant.mqtt.progress import DeliveryProgress, ProgressSaver, read_progress
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store import recipe_archive
from station.store.audit import releases
from station.store.audit.audit_database import (
    audit_database_file,
    audit_entries,
    insert_audit_entry,
    open_audit_database,
)
from station.store.backup.restoring import restore_backup
from station.store.backup.verifying import verify_backup
from station.store.database import damage
from station.store.database.expected_contents import expect_last_record, last_record_expected
from station.store.images.image_store import ImageStore
from station.store.images.index import image_index_file
from station.store.images.stored_frames import read_stored_image
from station.store.images.stored_images import image_usage, stored_images_of
from station.store.records import feed
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.retention.disk_forecast import forecast_disk_space
from station.store.station_lock import hold_station_lock
from station.web.application import _secret_key
from tests.kit import eventually
from tests.line.running import BAD, OPERATOR, Rig, running, write_station
from tests.store.backup.test_backup import QUIET, resealed
from tests.store.file_damage import (
    PAGE,
    data_checks,
    delete,
    empty,
    page_with,
    root_page,
    truncate,
    used_station,
    zero_page,
)
from tests.store.made_records import DAY, Session, record, station_at
from tests.store.retention.test_retention import leave_free

ACCEPTED = Verdict.ACCEPT, Reason.OK


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return used_station(tmp_path_factory.mktemp("used"))


def copy_of(original, folder):
    return replace(original, folder=shutil.copytree(original.folder, folder))


@pytest.fixture
def context(original, tmp_path):
    return copy_of(original, tmp_path / "line")


@pytest.fixture(autouse=True)
def quick_monitor(monkeypatch):
    monkeypatch.setattr(StorageMonitor, "pause_s", lambda _: 0.02)


def rows(context):
    return {row["id"]: row for row in query_records(context.database, "SELECT * FROM parts")}


def repaired(context):
    return repair_station(context, OPERATOR, QUIET)


def last_gap(context):
    return query_records(context.database, "SELECT count, cause FROM gaps ORDER BY id DESC")[0]


def test_an_undamaged_station_is_left_alone(context):
    assert data_checks(context) == [] and repaired(context) == [] and not context.database.with_name("damaged").exists()
    assert "No data file is damaged" in CliRunner().invoke(app, ["repair", str(context.folder)]).output


def test_a_zeroed_page_of_parts_stops_everything_by_name_until_the_repair(context, tmp_path, monkeypatch):
    before, shown = rows(context), []
    zero_page(context.database, page=page_with(context.database, b"serial-150accept"))
    damaged = context.database.read_bytes()
    assert [str(context.database) in text and "station repair" in text for text in data_checks(context)] == [True]
    with pytest.raises(CheckFailed, match=r"records.sqlite is damaged"):
        create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET)
    assert not (tmp_path / "backup").exists()
    assert "records.sqlite is damaged" in CliRunner().invoke(app, ["status", str(context.folder)]).output

    async def serve(rig):
        if not shown:
            shown.append(rig.endpoint.status())
            shown.extend(repaired(context))

    monkeypatch.setattr(Rig, "serve", serve)
    monkeypatch.setattr(disk_outage, "_RETRY_S", 0.01)
    with running(context) as rig:
        after = rows(context)
        assert rig.part() == ACCEPTED
    block, done = shown
    assert (block.state, block.fault, block.ready) == (StationState.FAULT, Reason.RECORDS_DAMAGED, False)
    assert 150 not in after and 0 < len(before) - len(after) == last_gap(context)["count"] < 30
    assert all(before[record] == row for record, row in after.items())
    assert (done.kept / "records.sqlite").read_bytes() == damaged and audit_entries(context, 1)[
        0
    ].action == "data.repaired"
    assert query_records(context.database, "SELECT sum(count) AS parts FROM part_counts") == [{"parts": 304}]
    assert (
        sum(isinstance(item, feed.PartItem) for item in feed.read_feed(context, feed.FeedCursor(), 1000))
        == len(after) + 1
    )


@pytest.mark.parametrize("table", [None, "parts", "parts_by_outcome", "part_counts"])
def test_no_record_is_lost_with_the_header_an_index_or_the_top_page_of_the_table(context, table):
    before = rows(context)
    zero_page(context.database, page=root_page(context.database, table) if table else 1)
    assert data_checks(context) and repaired(context) and rows(context) == before and last_gap(context)["count"] == 0
    assert stored_images_of(context, lookup.stored_part_by_id(context, 2).key).frame_state == "kept"


def test_parts_keep_their_images_and_marks_when_the_list_of_sessions_is_lost(context):
    before = [lookup.stored_part_by_id(context, number) for number in (1, 2, 3)]
    zero_page(context.database, page=root_page(context.database, "sessions"))
    # The other 300 were written without images, so nothing holds their session's stamp.
    assert "images and marks of 300 saved records can no longer be found" in repaired(context)[0].result
    after = [lookup.stored_part_by_id(context, number) for number in (1, 2, 3)]
    assert [(part.key, part.simulated) for part in after] == [(part.key, part.simulated) for part in before]


def test_each_repair_counts_only_the_records_that_it_lost(context):
    for serial in (150, 250, None):
        # The last damage is next to the first, so that the two ranges join.
        serial = serial or next(number for number in range(150, 200) if number in rows(context))
        before = len(rows(context))
        zero_page(context.database, page=page_with(context.database, b"serial-%daccept" % serial))
        assert repaired(context) and 0 < before - len(rows(context)) == last_gap(context)["count"]


def test_the_zeroed_end_of_a_long_record_is_found_although_sqlite_misses_it(context):
    data = context.database.read_bytes()
    pages = [data[start : start + PAGE] for start in range(0, len(data), PAGE)]
    # Each further page of a long record begins with the number of the next one, and the last begins with 0.
    (last,) = (n for n, page in enumerate(pages, 1) if page.startswith(bytes(4)) and b"long long" in page)
    zero_page(context.database, page=last)
    assert "overwritten with zeros" in data_checks(context)[0]
    assert repaired(context) and len(rows(context)) == 302


def test_no_record_is_saved_in_part_from_a_page_that_is_cut_short(context):
    before = rows(context)
    with context.database.open("r+b") as file:
        file.truncate(context.database.read_bytes().rindex(b"serial-150accept") + 30)
    assert repaired(context) and 150 not in (after := rows(context)) and 100 in after
    assert all(before[number] == row for number, row in after.items())


def test_emptied_records_are_no_new_station(context, tmp_path):
    empty(context.database)
    for use in (
        lambda: create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET),
        lambda: lookup.stored_part_by_id(context, 1),
    ):
        with pytest.raises((CheckFailed, OperationError), match=r"records.sqlite is damaged: the file is empty"):
            use()
    assert data_checks(context) and repaired(context) and last_gap(context)["count"] == 303
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.RECIPE_DIFFERS)
        assert all(text in rig.status.fault_detail for text in ("records were repaired", "reset the line"))
        assert line.reset_line(context, OPERATOR).ready and rig.part() == ACCEPTED


def test_a_file_that_was_moved_away_is_to_be_put_back(context, tmp_path):
    context.database.rename(moved := tmp_path / "moved")
    assert "If it was moved, put it back" in data_checks(context)[0]
    moved.rename(context.database)
    assert data_checks(context) == [] and len(rows(context)) == 303


def test_records_that_retention_deleted_are_not_counted_as_lost(tmp_path):
    session = Session(context := station_at(tmp_path, records={"max_days": 1}))
    session.add(100)
    session.wait(2 * DAY)
    session.add(5)
    assert session.tidy() == list(range(101, 106))
    session.store.close()
    zero_page(context.database, page=root_page(context.database, "dropped"))
    assert "retention limit had deleted" in repaired(context)[0].result and last_gap(context)["count"] is None


def test_a_large_file_is_not_read_through_at_the_start_and_its_damage_is_still_a_fault(context, monkeypatch):
    monkeypatch.setattr(damage, "CHECKED_AT_START_BYTES", 0)
    zero_page(context.database, page=page_with(context.database, b"serial-150accept"))
    with (
        closing(open_checked_store(context, lambda: RecordStore(context.database))) as store,
        pytest.raises(Fault) as raised,
    ):
        store.last_verdicts(1000)
    assert raised.value.reason == Reason.RECORDS_DAMAGED


@pytest.mark.parametrize("damage_file", [delete, empty, lambda file: zero_page(file, page=1)])
def test_a_log_that_is_lost_after_a_crash_is_noticed(context, tmp_path, damage_file):
    store = RecordStore(context.database)
    store.write([record(n) for n in range(5)])
    expect_last_record(context, store.last_record)
    crashed = copy_of(context, tmp_path / "crashed")
    damage_file(Path(f"{crashed.database}-wal"))
    assert "ends with record 303, but the line has written record 308" in data_checks(crashed)[0]
    assert repaired(crashed) and last_gap(crashed)["count"] == 5


def test_the_log_of_a_crash_is_read_although_the_file_is_damaged(context, tmp_path):
    store = RecordStore(context.database)
    store.write([record(n) for n in range(5)])
    crashed = copy_of(context, tmp_path / "crashed")
    zero_page(crashed.database, page=page_with(crashed.database, b"serial-150accept"))
    assert repaired(crashed) and max(rows(crashed)) == 308


def test_a_backup_that_an_earlier_release_made_of_damaged_records_is_refused(context, tmp_path):
    backup, _ = create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET)
    zero_page(file := backup / "data/records.sqlite", page=page_with(file, b"serial-150accept"))
    resealed(backup)
    with pytest.raises(CheckFailed, match=r"data/records.sqlite: a page cannot be read"):
        verify_backup(backup, QUIET)
    with pytest.raises(InputError, match=r"data/records.sqlite"):
        restore_backup(backup, OPERATOR, tmp_path / "spare", QUIET)
    # The way out that the manual gives.
    shutil.copytree(backup / "data", shutil.copytree(backup / "station", tmp_path / "saved") / "data")
    assert repaired(saved := StationContext.load(tmp_path / "saved")) and len(rows(saved)) > 270


@pytest.mark.parametrize("damage_file", [empty, delete, lambda file: zero_page(file, page=1)])
def test_a_damaged_audit_database_stops_the_line_with_its_true_cause(context, damage_file):
    damage_file(audit_database_file(context))
    with pytest.raises(OperationError, match=r"ledger.sqlite is damaged"):
        audit_entries(context, 1)
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.LEDGER_DAMAGED)
        assert rig.status.state == StationState.FAULT and "ledger.sqlite is damaged" in rig.status.fault_detail
    assert repaired(context)
    newest, *saved = audit_entries(context, 1000)
    assert newest.action == "data.repaired" and len(saved) == (0 if damage_file in (empty, delete) else 203)
    with running(context) as rig:
        assert rig.part() == ACCEPTED


@pytest.mark.parametrize("name", ["ledger", "records"])
def test_a_database_that_is_emptied_under_the_line_stops_it(context, name):
    with running(context) as rig:
        assert rig.part() == ACCEPTED
        empty(context.database.with_name(f"{name}.sqlite"))
        eventually(lambda: rig.read().fault == Reason[f"{name.upper()}_DAMAGED"])
        assert rig.part()[0] == Verdict.REJECT
    assert any(f"{name}.sqlite is damaged" in text for text in data_checks(context))


@pytest.mark.parametrize("first", ["check", "backup", "repair"])
def test_a_crash_in_a_write_to_the_audit_database_is_no_damage(context, tmp_path, first):
    before = audit_entries(context, 1000)
    with open_audit_database(context, write=True) as connection:
        connection.execute("PRAGMA cache_size = 1")
        for _ in range(50):
            insert_audit_entry(connection, OPERATOR, "login", "unfinished " * 200)
        crashed = copy_of(context, tmp_path / "crashed")
    if first == "backup":
        create_backup(crashed.folder, OPERATOR, tmp_path / "backup", QUIET)
    else:
        assert {"check": data_checks, "repair": repaired}[first](crashed) == []
    assert [each for each in audit_entries(crashed, 1000) if each.action != "backup_made"] == before


def test_no_withdrawn_release_comes_back_with_a_repair(context):
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe("plate"))
    releases.add_withdrawal(context, OPERATOR, releases.release_of(context, loaded_recipe), "it passes cracks")
    zero_page(audit_database_file(context), page=root_page(audit_database_file(context), "withdrawals"))
    assert "released again" in repaired(context)[0].result and not releases.is_released(context, loaded_recipe)
    releases.add_release(context, OPERATOR, loaded_recipe, [], "", {})
    assert releases.is_released(context, loaded_recipe)


def test_a_repair_is_refused_beside_a_running_station(context):
    empty(context.database)
    with hold_station_lock(context), pytest.raises(InputError, match="stop that first"):
        repaired(context)


def test_a_repair_is_refused_beside_a_line_without_its_lock_file(context):
    with running(context), pytest.raises(InputError, match="stop that first"):
        repaired(context)


def test_the_audit_database_of_a_spare_is_missed_before_its_first_start(context, tmp_path):
    restore_backup(
        create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET)[0], OPERATOR, tmp_path / "spare", QUIET
    )
    delete(audit_database_file(spare := StationContext.load(tmp_path / "spare")))
    assert "ledger.sqlite is damaged: the file is missing" in data_checks(spare)[0]


@pytest.mark.parametrize("pattern", ["records.sqlite", "records.sqlite*", "records.sqlite-wal", "records.sqlite-shm"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_no_record_is_lost_when_a_file_is_moved_or_deleted_under_the_line(tmp_path, pattern, is_deleted):
    session = Session(context := station_at(tmp_path))
    session.add(100)
    for file in context.database.parent.glob(pattern):
        file.unlink() if is_deleted else file.rename(tmp_path / file.name)
    session.add(50)
    assert session.ids == list(range(1, 151)) and "moved or removed" in last_gap(context)["cause"]
    if (moved := tmp_path / "records.sqlite").exists():
        assert len(query_records(moved, "SELECT id FROM parts")) == 100


def test_moved_records_that_cannot_be_copied_back_are_whole_and_can_be_moved_back(tmp_path, monkeypatch):
    session = Session(context := station_at(tmp_path))
    session.add(100)
    context.database.rename(moved := tmp_path / "moved.sqlite")
    leave_free(monkeypatch, 0.265)
    with pytest.raises(Fault, match="move it back"):
        session.store.require_writable()
    moved.rename(context.database)
    session.add(1)
    assert len(session.ids) == 101


def test_a_line_that_waits_to_start_shows_the_present_cause(context, monkeypatch):
    locker, shown = sqlite3.connect(audit_database_file(context), check_same_thread=False), []
    locker.execute("BEGIN EXCLUSIVE")
    empty(context.database)

    async def serve(rig):
        if not shown:
            shown.append(rig.endpoint.status().fault)
            locker.close()
            async with asyncio.timeout(10):
                while rig.endpoint.status().fault == shown[0]:
                    await asyncio.sleep(0.005)
            shown.append(rig.endpoint.status().fault)
            repaired(context)

    monkeypatch.setattr(Rig, "serve", serve)
    monkeypatch.setattr(disk_outage, "_RETRY_S", 0.01)
    with running(context):
        assert shown == [Reason.STORE_LOCKED, Reason.RECORDS_DAMAGED]


def test_a_large_audit_database_that_refuses_an_entry_for_damage_stops_the_line(context, monkeypatch):
    monkeypatch.setattr(damage, "CHECKED_AT_START_BYTES", 0)
    with running(context) as rig:
        zero_page(audit_database_file(context), page=root_page(audit_database_file(context), "audit"))
        rig.write(command_number=1, command=PlcCommand.RESET)
        eventually(lambda: rig.read().fault == Reason.LEDGER_DAMAGED)


@pytest.mark.parametrize("file", [lambda context: context.database, audit_database_file, image_index_file])
def test_check_names_a_locked_database(context, file, monkeypatch):
    monkeypatch.setattr("station.app.checks.data._LOCK_WAIT_S", 0)
    with closing(sqlite3.connect(file(context))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert data_checks(context) == [f"{file(context)} is locked by another program. {Reason.STORE_LOCKED.remedy}"]


def test_a_backup_gives_the_remedy_for_a_locked_audit_database(context, tmp_path):
    with closing(sqlite3.connect(audit_database_file(context))) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match=Reason.STORE_LOCKED.remedy):
            create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET)


def test_a_held_write_lock_is_named(context):
    with running(context) as rig, closing(sqlite3.connect(context.database)) as other:
        assert rig.part() == ACCEPTED
        other.execute("BEGIN IMMEDIATE")
        assert rig.part() == (Verdict.REJECT, Reason.STORE_LOCKED) and "locked by another" in rig.status.fault_detail
        other.rollback()
        eventually(lambda: rig.part() == ACCEPTED)


def test_the_line_warns_days_ahead_of_a_full_disk_and_then_stops_with_all_its_records(tmp_path, monkeypatch):
    session = Session(context := write_station(tmp_path))
    for _ in range(3):
        session.add(600)
        session.now += 60
    session.store.close()
    leave_free(monkeypatch, 50_000)
    with running(context) as rig:
        assert rig.read().notice == Notice.NONE
        leave_free(monkeypatch, 2500)
        eventually(lambda: rig.read().notice == Notice.DISK_LOW)
        assert (
            3 < forecast_disk_space(context).days < 7
            and "days of production" in rig.status.notice_detail
            and rig.read().ready
        )
        leave_free(monkeypatch, 70)
        eventually(lambda: rig.read().fault == Reason.DISK_FULL)
        assert rig.part() == (Verdict.REJECT, Reason.DISK_FULL)
        leave_free(monkeypatch, 50_000)
        eventually(lambda: rig.part() == ACCEPTED)
    assert session.ids[:1800] == list(range(1, 1801))


def test_there_is_no_warning_where_a_size_limit_is_reached_first(tmp_path, monkeypatch):
    Session(context := station_at(tmp_path, records={"max_mb": 500})).add(600)
    leave_free(monkeypatch, 2500)
    assert not forecast_disk_space(context).is_low


@pytest.mark.parametrize("damage_file", [delete, empty, lambda file: zero_page(file, page=1)])
@pytest.mark.parametrize("by", ["line", "backup"])
def test_the_index_of_the_images_is_rebuilt_with_its_marks(context, tmp_path, damage_file, by):
    keys = [lookup.stored_part_by_id(context, number).key for number in (1, 2, 3)]
    before, used = [stored_images_of(context, key) for key in keys], image_usage(context)
    damage_file(image_index_file(context))
    if by == "backup":
        assert create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET)[1].frames == 3
        assert abs(image_usage(context).bytes - used.bytes) < 3 * 4096 and image_usage(context).marked_bytes
    else:
        with running(context) as rig:
            rig.part(BAD)
            eventually(lambda: image_usage(context).kept == 4)
    after = [stored_images_of(context, key) for key in keys]
    assert [(each.files, each.compressed) for each in after] == [(each.files, each.compressed) for each in before]
    assert before[1].outlines and (damage_file in (delete, empty) or after[1].outlines == before[1].outlines)
    with closing(ImageStore(context)) as store_of_images:
        store_of_images.delete_older_than("9", "9")
    assert [stored_images_of(context, key).frame_state for key in keys] == ["dropped", "kept", "dropped"]


@pytest.mark.parametrize("damage_file", [delete, empty])
def test_the_running_line_rebuilds_the_index_too(context, damage_file, caplog):
    with running(context) as rig:
        rig.part(BAD)
        eventually(lambda: image_usage(context).kept == 4)
        damage_file(image_index_file(context))
        rig.part(BAD)
        eventually(lambda: image_usage(context).kept == 5)
    assert "the index was rebuilt" in caplog.text


@pytest.mark.parametrize(
    "damage_file", [delete, empty, lambda file: zero_page(file, page=root_page(file, "compressed"))]
)
def test_a_damaged_image_index_does_not_stop_a_backup_beside_a_running_line(context, tmp_path, damage_file):
    keys = [lookup.stored_part_by_id(context, number).key for number in (1, 2, 3)]
    damage_file(index := image_index_file(context))
    damaged = index.exists() and index.read_bytes()
    with hold_station_lock(context):
        backup, header = create_backup(context.folder, OPERATOR, tmp_path / "backup", QUIET)
    assert (header.frames, header.last_record) == (3, 303) and (index.exists() and index.read_bytes()) == damaged
    restore_backup(backup, OPERATOR, tmp_path / "spare", QUIET)
    spare = StationContext.load(tmp_path / "spare")
    assert data_checks(spare) == [] and image_usage(spare).marked_bytes
    assert all(stored_images_of(spare, key).files.keys() == {"top"} for key in keys)


def test_a_repair_reads_undamaged_records_only_once(context, monkeypatch):
    checked = []
    monkeypatch.setattr(damage, "check_pages", lambda _, path: checked.append(path.name))
    assert repaired(context) == [] and sorted(checked) == ["index.sqlite", "ledger.sqlite", "records.sqlite"]


def outcome_of(context, file):
    """Whether the damage was named. Any error that is not a refusal fails the test."""
    if file.parent.parent.name == "evidence":
        try:
            for number in (1, 2, 3):
                evidence = stored_images_of(context, lookup.stored_part_by_id(context, number).key)
                if not evidence.files or not evidence.compressed:
                    return True
                for image in (*evidence.files.values(), *evidence.compressed.values()):
                    read_stored_image(image)
        except OperationError as refusal:
            return file.name in str(refusal)
        return False
    return any(str(file) in text for text in data_checks(context))


@pytest.mark.parametrize("damage_file", [truncate, empty, zero_page, delete])
def test_each_stored_file_is_damaged_in_turn(original, tmp_path, damage_file):
    """Notes and locks hold nothing that a user stored, and SQLite's side files are empty after an orderly stop."""
    data, before = original.database.parent, rows(original)
    names = sorted(path.relative_to(data) for path in data.rglob("*") if path.is_file())
    names = [name for name in names if "sqlite-" not in name.name]
    assert {".sqlite", ".json", ".png", ".tiff", ".jpg"} <= {name.suffix for name in names}
    for number, name in enumerate(names):
        context = copy_of(original, tmp_path / str(number))
        damage_file(file := context.database.parent / name, random.Random(f"{damage_file.__name__} {number}"))
        assert outcome_of(context, file) or name.name.startswith("expected-"), name
        repaired(context)
        assert data_checks(context) == [], name
        after = rows(context)
        assert all(before[record] == row for record, row in after.items()), name
        assert len(after) == len(before) or len(after) + last_gap(context)["count"] == len(before), name
        open_checked_store(context, lambda context=context: RecordStore(context.database)).close()


@pytest.mark.parametrize("damage_file", [truncate, empty, zero_page, delete])
def test_the_notes_of_the_line_and_the_services_are_made_again(context, damage_file):
    data, counts = context.database.parent, update_counters(context)
    ProgressSaver(context, feed.FeedCursor()).save(
        DeliveryProgress(cursor=(cursor := feed.cursor_at_end(context))), at_once=True
    )
    _secret_key(context)
    with running(context, crash=True):
        shutil.copyfile(data / "channel.json", data / "left")
    (data / "left").replace(data / "channel.json")
    for name in ("metrics.json", "mqtt.json", "web.key", "channel.json", "expected-last-record"):
        damage_file(data / name, random.Random(name))
    assert update_counters(context).outcomes == counts.outcomes and read_progress(context).cursor == cursor
    assert len(set(_secret_key(context))) > 10 and line.read_line_status(context) is None
    with running(context) as rig:
        assert rig.part() == ACCEPTED and rig.status.ready
        eventually(lambda: last_record_expected(context) == 304)


@pytest.mark.parametrize("damage_file", [truncate, zero_page, delete])
def test_an_archived_appearance_check_is_treated_as_a_model_is(tmp_path, damage_file, caplog):
    context = station_at(tmp_path, recipe="casting")
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe("casting"), context.folder)
    recipe_archive.archive_recipe(context, loaded_recipe)
    (file,) = (
        each
        for each in recipe_archive.archived_files(context, loaded_recipe)
        if each.name == loaded_recipe.appearance_files[0].sha256
    )
    damage_file(file, random.Random(1))
    assert [str(file) in text for text in data_checks(context)] == [True]
    assert "archived again" in repaired(context)[0].result and recipe_archive.matches_checksum(file)
    damage_file(file, random.Random(2))
    recipe_archive.archive_recipe(context, loaded_recipe)  # as the line does at its start
    assert recipe_archive.matches_checksum(file) and (damage_file is delete or f"{file} was damaged" in caplog.text)
