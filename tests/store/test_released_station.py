"""A station and a backup that commit bb2a438 made open whole.

That commit's code wrote the archive, which must never be made again by later code. Its line ran twice, with a crash in
between, and was left on hold. `read.json` is what that code read back from the station.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from station.config.station_file import StationContext
from station.domain.plc_interface import StationState
from station.domain.result import Verdict
from station.operations.maintenance.backup import create_backup
from station.operations.maintenance.repair import repair_station
from station.operations.parts import lookup
from station.operations.production import line
from station.operations.users import accounts
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store import recipe_archive
from station.store.audit import releases
from station.store.audit.audit_database import audit_database_file, audit_entries
from station.store.audit.marks import all_marks
from station.store.backup.restoring import restore_backup
from station.store.database.migrations import applied_migrations
from station.store.images.index import image_index_file
from station.store.images.stored_images import keys_with_frames
from station.store.records.search import PartSearch
from station.store.station_lock import hold_station_lock
from tests.line.running import BAD, GOOD, OPERATOR, running
from tests.store.backup.test_backup import QUIET
from tests.store.file_damage import data_checks, delete, empty, root_page, zero_page
from tests.store.inspected_parts import stored_frames_of


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("released-station.tar.xz")) as files:
        files.extractall(tmp_path, filter="data")
    return tmp_path


def as_it_is(folder):
    return folder / "line"


def restored(folder):
    restore_backup(folder / "backup", OPERATOR, folder / "spare", QUIET)
    return folder / "spare"


def backed_up_again(folder):
    restore_backup(
        create_backup(folder / "line", OPERATOR, folder / "again", QUIET)[0], OPERATOR, folder / "spare", QUIET
    )
    return folder / "spare"


def repaired(folder):
    context = StationContext.load(folder / "line")
    zero_page(context.database, page=root_page(context.database, "parts_by_outcome"))
    assert len(repair_station(context, OPERATOR, QUIET)) == 1
    return context.folder


@pytest.mark.parametrize("way", [as_it_is, restored, backed_up_again, repaired])
def test_everything_is_read_as_it_was_and_the_line_runs(released, way):
    context, read = StationContext.load(way(released)), json.loads((released / "read.json").read_bytes())
    assert data_checks(context) == []
    found = lookup.search_parts(context, PartSearch(), 10).parts
    for old, (part, mark), scene in zip(read["parts"], found, (GOOD, BAD, GOOD), strict=True):
        new = json.loads(json.dumps(lookup.marked_part_as_json(part, mark)))
        assert without_new_keys(new, old) == old
        assert np.array_equal(stored_frames_of(context, part)["top"], scene)
        assert (
            recipe_archive.load_and_verify_archived_recipe(context, part.recipe_version).version == part.recipe_version
        )
    assert [[each.id, each.who, each.action] for each in audit_entries(context, 100)][-len(read["audit"]) :] == read[
        "audit"
    ]
    assert [user.name for user in accounts.list_users(context)] == ["engineer1"]
    assert releases.is_released(context, load_recipe(RecipeLibrary.of(context).recipe("plate")))
    with running(context) as rig:
        assert rig.read().state == StationState.HELD
        line.resume_line(context, OPERATOR)
        line.reset_line(context, OPERATOR)
        assert rig.part()[0] == Verdict.ACCEPT
    assert [part.id for part, _ in lookup.search_parts(context, PartSearch(), 10).parts] == [4, 3, 2, 1]


def migrations_of(context):
    found = {}
    for path in (context.database, audit_database_file(context)):
        with closing(sqlite3.connect(path)) as connection:
            found |= applied_migrations(connection)
    return found


def test_reading_the_audit_trail_the_users_and_the_marks_changes_no_file(released):
    context = StationContext.load(released / "line")
    before = audit_database_file(context).read_bytes()
    assert audit_entries(context, 1) and accounts.list_users(context) and all_marks(context)
    assert audit_database_file(context).read_bytes() == before


def test_a_backup_that_has_to_rebuild_the_image_index_migrates_nothing(released):
    context = StationContext.load(released / "line")
    migrations, keys = migrations_of(context), keys_with_frames(context)
    empty(image_index_file(context))
    with hold_station_lock(context):
        spare = StationContext.load(backed_up_again(released))
    assert migrations_of(context) == migrations_of(spare) == migrations
    assert keys and keys_with_frames(spare) == keys


def without_new_keys(new, old):
    if isinstance(old, dict):
        return {key: without_new_keys(new[key], value) for key, value in old.items()}
    return [without_new_keys(*pair) for pair in zip(new, old, strict=True)] if isinstance(old, list) else new


@pytest.mark.parametrize("file", [lambda context: context.database, audit_database_file])
@pytest.mark.parametrize("damage_file", [empty, delete])
def test_an_emptied_or_deleted_file_is_noticed_before_this_release_has_ever_run(released, file, damage_file):
    damage_file(file(context := StationContext.load(released / "line")))
    assert [str(file(context)) in text for text in data_checks(context)] == [True]
