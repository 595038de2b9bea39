import json
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies as st
from sqlite_utils import Migrations

from station.config.station_file import StationConfig, StationContext
from station.config.yaml_file import write_yaml
from station.domain.errors import CheckFailed, InputError
from station.domain.reasons import Reason
from station.line.recipes.loading import read_recipe, read_release_status, startup_recipe_file
from station.operations.maintenance.backup import create_backup
from station.operations.users import audit_trail
from station.recipe.appearance_files import released_appearance_path
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.audit import releases
from station.store.audit.audit_database import write_audit_entry as write_audit
from station.store.audit.line_starts import save_first_run
from station.store.backup import contents, copying, images, restoring, snapshots, sources, temporary_folders
from station.store.backup.restoring import restore_backup
from station.store.backup.verifying import verify_backup
from station.store.database.migrations import open_database
from station.store.images.stored_images import image_usage, stored_images_of
from station.store.records import schema
from station.store.records.entries import RetainedState
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.station_lock import hold_station_lock
from station.system.atomic_write import write_atomically
from tests.kit import write_model, write_recipe
from tests.quality.release.releasing import lenient_check
from tests.store.inspected_parts import BURR, ENGINEER, PIT, Inspection, station_in, stored_frames_of

QUIET = SimpleNamespace(begin=lambda *_: None, advance=lambda *_: None, tell=lambda _: None)
CALIBRATION = {"serial": "111", "width": 256, "height": 192, "mm_per_pixel": [0.1, 0.1]}


@pytest.fixture
def line(tmp_path):
    inspection = Inspection(station_in(tmp_path / "line"))
    inspection.parts = [inspection.run(*marks) for marks in ((), (PIT,), (BURR,))]
    return inspection


@pytest.fixture
def backup(line, tmp_path):
    return create_backup(line.context.folder, ENGINEER, tmp_path / "backup", QUIET)[0]


def spare_of(folder, **options):
    made, _ = create_backup(folder, ENGINEER, folder.with_name("backup"), QUIET, **options)
    restore_backup(made, ENGINEER, folder.with_name("spare"), QUIET)
    return StationContext.load(folder.with_name("spare"))


def rows(context, table="parts"):
    return query_records(context.database, f"SELECT * FROM {table}")


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def before(monkeypatch, owner, name, act):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: (act(*given), original(*given, **named))[1])


def resealed(backup, change_item=lambda item: item, **changes):
    header, listed = contents.read_backup_header(backup), list(contents.backup_items(backup))
    for n, item in enumerate(listed):
        if item.sha256:
            file = backup / item.path
            listed[n] = change_item(replace(item, bytes=file.stat().st_size, sha256=contents.file_checksum(file)))
    (backup / contents.FILE_LIST).write_text("".join(json.dumps(asdict(item)) + "\n" for item in listed))
    contents.write_backup_header(backup, header.model_copy(update=changes))


def change(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement)


def test_the_spare_has_the_state_and_says_what_is_missing(line, monkeypatch):
    context = line.context
    monkeypatch.chdir(context.folder.parent)
    memory = RetainedState(recipe="plate", version="ab", stop=int(Reason.DRIFT), masters_failures='{"plate": "missed"}')
    save_first_run(line.context)
    line.store.write([memory])
    (context.folder / "captures/端盖/good").mkdir(parents=True)
    for name in ("captures/端盖/1.png", "notes.txt", "data/channel.json", "data/running.lock", "data/opcua/server.pem"):
        (context.folder / name).parent.mkdir(exist_ok=True)
        (context.folder / name).write_text("content")

    spare = spare_of(Path("line"))

    assert rows(spare) == rows(context) and len(rows(context)) == 3
    assert all(
        (stored_frames_of(spare, part)["top"] == stored_frames_of(context, part)["top"]).all() for part in line.parts
    )
    for name in ("recipes", "models", "captures", "data/archive", "data/opcua"):
        assert tree(spare.folder / name) == tree(context.folder / name) != {}
    assert (spare.folder / "station.yaml").read_bytes() == (context.folder / "station.yaml").read_bytes()
    assert not any((spare.folder / name).exists() for name in ("notes.txt", "data/channel.json", "data/running.lock"))
    assert verify_backup(context.folder.with_name("backup"), QUIET).left_out == ("notes.txt",)
    store = RecordStore(spare.database)
    store.write([])
    assert store.retained_state().restored and replace(store.retained_state(), restored="") == memory
    assert ["parts after record 3 are missing" in gap["cause"] for gap in rows(spare, "gaps")] == [True]
    assert [audit_trail.read_audit_page(each, 1).changes[0].action for each in (context, spare)] == [
        "backup_made",
        "backup_restored",
    ]
    for private in (context.folder.with_name("backup"), spare.folder, spare.folder / "data/ledger.sqlite"):
        assert stat.S_IMODE(private.stat().st_mode) & 0o077 == 0


def test_a_backup_waits_for_the_frames_that_a_running_line_has_yet_to_write(line, monkeypatch):
    jobs = []
    line.keeper.submit = jobs.append
    waiting = line.run(PIT, frames_due=True)
    monkeypatch.setattr(images, "time", SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: jobs.pop()()))
    with hold_station_lock(line.context):
        assert stored_images_of(spare_of(line.context.folder), waiting.key).frame_state == "kept"


def test_frames_that_are_left_out_say_so_on_their_records(line):
    spare = spare_of(line.context.folder, frames=False)
    assert {stored_images_of(spare, part.key).why for part in line.parts} == {images.LEFT_OUT}
    assert (image_usage(spare).kept, image_usage(spare).bytes, list(spare.folder.rglob("*.tiff"))) == (0, 0, [])
    assert image_usage(line.context).kept == 3


def test_what_changes_during_a_backup_leaves_it_consistent(line, monkeypatch):
    dropped, kept, _ = line.parts
    line.keeper.submit = lambda job: None
    waiting, later = line.run(PIT, frames_due=True), []
    line.keeper.submit = lambda job: job()

    def meanwhile(_, __, target, ___):
        later.append(line.run(PIT))
        if target.name == "records.sqlite":
            write_audit(line.context, ENGINEER, "ahead of the records", "")
        if target.name == "index.sqlite":
            stored_images_of(line.context, dropped.key).files["top"].unlink()

    write_audit(line.context, ENGINEER, "earlier", "")
    before(monkeypatch, snapshots, "copy_database", meanwhile)
    spare = spare_of(line.context.folder)

    assert rows(spare) == rows(line.context)[:4] and len(later) == 3
    assert [entry.action for entry in audit_trail.read_audit_page(spare, 9).changes] == ["backup_restored", "earlier"]
    fates = [stored_images_of(spare, part.key).frame_state for part in (dropped, kept, waiting, *later)]
    assert fates == ["dropped", "kept", "lost", "none", "none", "none"]
    assert image_usage(spare).kept == len(list(spare.folder.rglob("*.tiff"))) == 2


def test_a_recipe_saved_and_a_frame_sorted_during_a_backup_are_in_it(line, monkeypatch):
    folder = line.context.folder
    for place in ("good", "unsorted"):
        (folder / "captures/lid" / place).mkdir(parents=True)
        (folder / "captures/lid" / place / f"{place}.png").write_text(place)

    def sort(_, __, target, *___):
        if target.name == "good.png" and not (folder / "captures/lid/good/moved.png").exists():
            (folder / "captures/lid/unsorted/unsorted.png").rename(folder / "captures/lid/good/moved.png")

    before(monkeypatch, snapshots, "database_snapshot", lambda _: write_recipe(folder, description="edited"))
    before(monkeypatch, copying.TargetDisk, "copy", sort)
    spare = spare_of(folder)
    assert load_recipe(RecipeLibrary.of(spare).recipe("plate")).recipe.description == "edited"
    assert tree(spare.folder / "captures") == tree(folder / "captures")


@pytest.mark.slow
@pytest.mark.parametrize("recipe_lies", ["inside", "inside by its full path", "outside"])
def test_what_lies_outside_the_folder_comes_along_with_its_version(tmp_path, recipe_lies):
    old, far = tmp_path / "old/line", tmp_path / "old/far"
    write_model(far / "net")
    write_yaml(far / "lens.yaml", CALIBRATION)
    home = far if recipe_lies == "outside" else old
    file = write_recipe(home, view={"calibration": str(far / "lens.yaml")}, region={"model": "../../far/net"})
    write_recipe(old, "lid", number=8)
    for name in ("camera.pfs", "page.pem", "page.key", "secret"):
        (far / name).write_text(name)
    settings = {
        "name": "line1",
        "recipe": "plate" if recipe_lies == "inside" else str(file),
        "data": str(far / "data"),
        "cameras": {"main": {"transport": "gige", "serial": "111", "features": "../far/camera.pfs"}},
        "web": {"tls": {"certificate": str(far / "page.pem"), "key": "../far/page.key"}},
        "mqtt": {"host": "127.0.0.1", "user": "line1", "password_file": str(far / "secret")},
    }
    write_yaml(old / "line1.yaml", settings)
    (old / "line1.yaml").write_text("# by the press\n" + (old / "line1.yaml").read_text())
    context = StationContext.load(old / "line1.yaml")
    with pytest.raises(InputError, match="Is its disk mounted"):
        create_backup(old / "line1.yaml", ENGINEER, tmp_path / "backup", QUIET)
    with closing(RecordStore(context.database)) as store:
        store.write([RetainedState(configured_recipe=settings["recipe"], recipe="lid")])
    version = read_recipe(context, file).version

    create_backup(old / "line1.yaml", ENGINEER, tmp_path / "backup", QUIET)
    shutil.rmtree(tmp_path / "old")
    restore_backup(tmp_path / "backup", ENGINEER, tmp_path / "spare", QUIET)
    (tmp_path / "again").mkdir()
    second, _ = create_backup(tmp_path / "spare", ENGINEER, tmp_path / "again", QUIET)
    shutil.rmtree(tmp_path / "spare")
    restore_backup(second, ENGINEER, tmp_path / "third", QUIET, tmp_path / "disk")

    spare = StationContext.load(tmp_path / "third")
    config = spare.config
    named = (config.cameras["main"].features, config.web.tls.certificate, config.web.tls.key, config.mqtt.password_file)
    assert [(spare.folder / name).read_text() for name in named] == ["camera.pfs", "page.pem", "page.key", "secret"]
    assert (spare.folder / config.web.tls.key).stat().st_mode & 0o077 == 0
    assert read_recipe(spare, RecipeLibrary.of(spare).recipe(config.recipe)).version == version
    assert spare.database.parent == tmp_path / "disk" and not (tmp_path / "old").exists()
    assert startup_recipe_file(spare, RecordStore(spare.database).retained_state()).stem == "lid"
    assert (spare.folder / "station.yaml").read_text().startswith("# by the press")


def test_every_text_in_the_station_file_is_known_to_be_a_path_or_not():
    def texts(section):
        for name, values in section.get("properties", {}).items():
            if '"maxLength": 1000' in json.dumps(values):
                yield name

    described = StationConfig.model_json_schema()
    found = {name for section in (described, *described["$defs"].values()) for name in texts(section)}
    assert found - sources.PATH_KEYS == {"recipe", "data", "user", "device", "port"}


def test_a_spare_with_another_camera_is_barred_until_calibrated_and_released(tmp_path):
    folder = tmp_path / "line"
    recipe = write_recipe(folder, view={"calibration": "lens"})
    write_yaml(folder / "calibration/lens.yaml", CALIBRATION)
    write_yaml(folder / "station.yaml", {"recipe": "plate", "cameras": {"main": {"transport": "usb", "serial": "111"}}})
    view = load_recipe(recipe).view(None)
    write_atomically(released_appearance_path(folder, "plate", view, view.regions[0]), lenient_check())
    releases.add_release(StationContext.load(folder), ENGINEER, load_recipe(recipe), [], "", {})
    spare = spare_of(folder).folder

    def bar():
        context = StationContext.load(spare)
        fault = read_release_status(
            context, read_recipe(context, RecipeLibrary.of(context).recipe("plate"))
        ).blocking_fault
        return fault and fault.reason

    assert bar() is None
    (spare / "station.yaml").write_text((spare / "station.yaml").read_text().replace("111", "222"))
    assert bar() == Reason.WRONG_CALIBRATION
    write_yaml(spare / "calibration/lens.yaml", CALIBRATION | {"serial": "222"})
    assert bar() == Reason.UNRELEASED


def test_an_old_store_is_migrated_neither_by_backup_nor_by_restore(tmp_path):
    context, first = station_in(tmp_path / "line"), Migrations("station")
    first()(schema.create_tables)
    context.database.parent.mkdir()
    open_database(context.database, first).close()
    tables, data = rows(context, "sqlite_master"), context.database.read_bytes()

    spare = spare_of(context.folder)

    assert rows(spare, "sqlite_master") == tables and context.database.read_bytes() == data
    assert len(rows(spare, "gaps")) == 1


def flip(name, backup):
    (file, *_) = backup.glob(name)
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def link_out(backup):
    (backup / "station/recipes").rename(backup.with_name("elsewhere"))
    (backup / "station/recipes").symlink_to(backup.with_name("elsewhere"))


def with_database(name, statement, backup):
    change(backup / "data" / name, statement)
    resealed(backup)


NEWER = "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('station', 'to_come')"
DAMAGES = [
    (partial(flip, "data/records.sqlite"), "records.sqlite' does not match"),
    (partial(flip, "data/evidence/*/*.tiff"), "tiff' does not match"),
    (partial(flip, "files.jsonl"), "does not match backup.sha256"),
    (partial(flip, "backup.json"), "does not match backup.sha256"),
    (lambda backup: (backup / "station/station.yaml").unlink(), "is missing"),
    (link_out, "no plain file"),
    (lambda backup: resealed(backup, lambda item: replace(item, path="station/../../x")), "leaves the folder"),
    (lambda backup: resealed(backup, lambda item: replace(item, path=str(backup / item.path))), "leaves the folder"),
    (
        partial(with_database, "evidence/index.sqlite", """UPDATE parts SET files = '{"top": "../../x"}'"""),
        "leaves the folder",
    ),
    (lambda backup: resealed(backup, software="99.0.0"), "newer release"),
    (partial(with_database, "records.sqlite", NEWER), "newer release"),
]


def test_a_damaged_backup_is_refused_before_anything_is_made(backup, tmp_path):
    for n, (damage_backup, message) in enumerate(DAMAGES):
        damage_backup(copy := shutil.copytree(backup, tmp_path / str(n) / "backup"))
        with pytest.raises(InputError if message == "newer release" else CheckFailed, match=message):
            verify_backup(copy, QUIET)
        with pytest.raises(InputError, match=message):
            restore_backup(copy, ENGINEER, tmp_path / "spare", QUIET)
        assert not (tmp_path / "spare").exists()


@given(st.text("./\\a:\0", max_size=8))
def test_a_name_that_stays_inside_does(name):
    assert not contents.stays_inside(name) or os.path.normpath(Path("/top", name)).startswith("/top/")


def test_nothing_is_overwritten(line, backup, tmp_path):
    found = tree(backup)
    for act, message in [
        (lambda: restore_backup(backup, ENGINEER, line.context.folder, QUIET), "never overwritten"),
        (
            lambda: restore_backup(backup, ENGINEER, tmp_path / "new", QUIET, line.context.database.parent),
            "is not empty",
        ),
        (lambda: restore_backup(line.context.folder, ENGINEER, tmp_path / "new", QUIET), "is not a backup"),
        (lambda: create_backup(line.context.folder, ENGINEER, backup, QUIET), "exists already"),
        (
            lambda: create_backup(line.context.folder, ENGINEER, line.context.folder / "models/b", QUIET),
            "belongs to the station",
        ),
        (lambda: create_backup(line.context.folder, ENGINEER, tmp_path / "unmounted/b", QUIET), "no such folder"),
    ]:
        with pytest.raises(InputError, match=message):
            act()
    assert tree(backup) == found and sorted(path.name for path in tmp_path.iterdir()) == ["backup", "line"]


@pytest.mark.parametrize("looks", [0, 5])
def test_a_backup_leaves_the_lines_disk_its_room_also_if_that_shrinks_meanwhile(line, tmp_path, monkeypatch, looks):
    free = iter([10**12] * looks)
    monkeypatch.setattr(copying, "free_bytes", lambda _: next(free, 199 * 10**6))
    with pytest.raises(InputError, match="200 MB must stay free"):
        create_backup(line.context.folder, ENGINEER, tmp_path / "backup", QUIET)
    assert [path.name for path in tmp_path.iterdir()] == ["line"]


@pytest.mark.parametrize(("owner", "name"), [(restoring, "_update_paths"), (Path, "rename")])
def test_an_interrupted_restore_leaves_nothing(backup, tmp_path, monkeypatch, owner, name):
    def interrupt(path, *_):
        if path.name == "station.yaml":
            raise KeyboardInterrupt

    before(monkeypatch, owner, name, interrupt)
    (tmp_path / "disk").mkdir()
    with pytest.raises(KeyboardInterrupt):
        restore_backup(backup, ENGINEER, tmp_path / "spare", QUIET, tmp_path / "disk")
    assert not (tmp_path / "spare").exists() and tree(tmp_path / "disk") == {}


def test_a_killed_backups_draft_is_removed_and_a_living_ones_is_not(line, tmp_path):
    (killed := tmp_path / f"{temporary_folders.PREFIX}0").mkdir()
    killed.with_suffix(".lock").touch()
    with temporary_folders.temporary_folder_in(tmp_path) as living:
        create_backup(line.context.folder, ENGINEER, tmp_path, QUIET)
        assert living.is_dir() and not killed.exists()


def test_a_backup_gives_up_before_the_log_fills_the_lines_disk(line, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "wal_bytes", lambda _: 500 * 10**6)
    monkeypatch.setattr(snapshots, "free_bytes", lambda _: 50 * 10**6)
    with pytest.raises(InputError, match="gave up, because the disk"):
        create_backup(line.context.folder, ENGINEER, tmp_path / "backup", QUIET)
    assert [path.name for path in tmp_path.iterdir()] == ["line"]


def test_the_station_file_is_not_called_left_out_of_the_present_folder(line, tmp_path, monkeypatch):
    monkeypatch.chdir(line.context.folder)
    assert create_backup(Path(), ENGINEER, tmp_path / "backup", QUIET)[1].left_out == ()
