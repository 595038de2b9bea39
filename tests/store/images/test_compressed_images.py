import logging
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.domain.frame import Frame
from station.domain.result import Verdict
from station.inspection.compression import compress_frame
from station.inspection.pipeline import Pipeline
from station.line.workers import image_writer as keeping
from station.operations.parts import export, lookup, marking
from station.operations.recipes import trial
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.sim.parts.rendered_set import RENDERERS
from station.store.audit.marks import VerdictMark
from station.store.backup.images import image_outside_folder
from station.store.images import limits
from station.store.images.image_store import MB, ImageStore
from station.store.images.index import image_store_folder
from station.store.images.limits import FULL_DISK_WAIT_S, SHORTAGE_WAIT_S, DiskShortage, max_image_bytes
from station.store.images.stored_images import image_usage, stored_images_of
from station.system.image_files import read_frame
from station.system.stopwatch import Stopwatch
from station.vision.steps.cutting import cut_region
from tests.kit import plate, write_recipe
from tests.store.backup.test_backup import spare_of
from tests.store.inspected_parts import ENGINEER, PIT, Inspection, station_in

LARGE = {"top": plate(600, 500, PIT)}


def files_in(context):
    return set(image_store_folder(context).glob("*/*"))


def on_disk(context):
    return sum(file.stat().st_size for file in files_in(context))


def escape(line):
    """An accept outside the sample that keeps lossless frames."""
    line.run()
    part = line.run(frames={"top": plate(256, 192, seed=5)})
    marking.mark_wrong(line.context, ENGINEER, part.id, VerdictMark(Verdict.REJECT, "pit"))
    return part


@pytest.fixture
def disk(monkeypatch, caplog):
    """Its `free` is a function, and `now` is the time in seconds."""
    disk = SimpleNamespace(free=lambda: 10_000 * MB, now=0)
    state = SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=disk.free()))
    monkeypatch.setattr("station.store.free_space.shutil", state)
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: disk.now))
    caplog.set_level(logging.INFO)
    return disk


def test_an_escape_is_shown_marked_and_exported_from_its_compressed_image(tmp_path):
    line = Inspection(context := station_in(tmp_path, accepts_one_in=100))
    known = lookup.part_details(context, escape(line).id)
    assert (known.stored_images.frame_state, known.views, known.mark.view) == ("none", ["top"], "top")
    assert known.picture("top", 128).shape == (96, 128, 3)
    counts = export.export_marked_to_folder(context, ENGINEER, tmp_path / "out").as_json()
    assert [counts[name] for name in ("defective", "compressed", "without_image")] == [1, 1, 0]
    (image,) = tmp_path.glob("out/*.png")
    assert cv2.PSNR(read_frame(image), plate(256, 192, seed=5)) > 35


def test_the_editor_offers_a_compressed_image_only_of_a_part_that_is_marked_as_bad(tmp_path):
    line = Inspection(context := station_in(tmp_path, accepts_one_in=100))
    marked, _ = escape(line), line.run()
    sources = trial.trial_images(context, "plate", ["top"])
    assert [source.part.id for source in sources] == [marked.id, 1]
    assert [trial.trial_image_file(context, source.key).suffix for source in sources] == [".jpg", ".tiff"]


def test_only_the_inspected_regions_keep_their_detail(tmp_path):
    steps = [{"step": "rectangle", "x": 100, "y": 60, "width": 120, "height": 100}]
    write_recipe(tmp_path, region={"steps": steps})
    line, frame = Inspection(context := station_in(tmp_path)), plate(803, 605, (150, 100, 12, 8, 5))
    found = stored_images_of(context, line.run(frames={"top": frame}).key)
    image, region = read_frame(found.compressed["top"]), np.s_[60:160, 100:220]
    assert image.shape == frame.shape and cv2.PSNR(image[region], frame[region]) > 35
    assert np.ptp(image[400:408, 400:408]) == 0 and abs(image[400:].mean() - frame[400:].mean()) < 1
    whole = compress_frame(frame, line.pipeline.loaded_recipe.recipe.views[0], (), 90)
    assert found.compressed["top"].stat().st_size < len(whole.data) / 3


@pytest.mark.parametrize("name", ["casting", "valve-spool", "brake-cylinder"])
def test_teaching_cuts_the_same_region_from_a_compressed_image(tmp_path, name):
    pipeline = Pipeline(load_recipe(RecipeLibrary.of(station_in(tmp_path)).recipe(name)), InferenceConfig(threads=1))
    view, frame = pipeline.loaded_recipe.recipe.views[0], RENDERERS[name].render(3, None)[0].frame
    image_metrics = pipeline.inspect(
        {each.name: Frame(frame) for each in pipeline.loaded_recipe.recipe.views}, Stopwatch()
    ).image_metrics
    image = cv2.imdecode(
        np.frombuffer(compress_frame(frame, view, image_metrics, 90).data, np.uint8), cv2.IMREAD_GRAYSCALE
    )
    original, again = (cut_region(each, view.regions[0].steps)[0] for each in (frame, image))
    assert image_metrics and original.size == again.size and cv2.PSNR(original.image, again.image) > 28


def test_a_scan_too_long_for_jpeg_is_kept_too(tmp_path):
    view, frame = load_recipe(write_recipe(tmp_path)).recipe.views[0], np.full((70_000, 16), 9, np.uint8)
    image = compress_frame(frame, view, (), 90)
    assert image.suffix == ".png" and np.array_equal(cv2.imdecode(np.frombuffer(image.data, np.uint8), 0), frame)


def test_lossless_frames_go_first_but_the_newest_stay_for_replay(tmp_path, disk, caplog):
    line = Inspection(context := station_in(tmp_path, max_mb=2))
    marked = line.run(frames=LARGE)
    marking.mark_wrong(context, ENGINEER, marked.id, VerdictMark(Verdict.ACCEPT))
    keys = [line.run(frames=LARGE).key for _ in range(40)]
    found = [stored_images_of(context, key) for key in keys]
    lossless, compressed = [bool(each.files) for each in found], [bool(each.compressed) for each in found]
    assert lossless == sorted(lossless) and compressed == sorted(compressed)
    assert 0 < 3 * sum(lossless) < sum(compressed) < 40
    assert stored_images_of(context, marked.key).files and stored_images_of(context, marked.key).compressed
    used = image_usage(context)
    assert on_disk(context) <= used.bytes <= 2 * MB and len(files_in(context)) == used.kept + used.compressed
    assert len(caplog.records) == 1, "the rest waits for the minute's summary"
    disk.now += 60
    line.keeper.idle()
    for kind, kept in (("lossless frames", lossless), ("compressed images", compressed)):
        assert sum(record.args[1] for record in caplog.records if record.args[0] == kind) == 40 - sum(kept)


def test_a_compressed_image_outlasts_the_frames_of_its_part(tmp_path):
    line = Inspection(context := station_in(tmp_path, max_mb=1, accepts_one_in=1000))
    first = line.run()
    accept = line.record(frames := {"top": plate(600, 500)})
    for number in range(100, 130):
        line.keeper.offer(replace(accept, number=number), frames)
        assert (found := stored_images_of(context, first.key)).compressed or not found.files
    assert not found.images


def test_a_disk_that_is_full_for_seconds_costs_no_kept_image(tmp_path, disk, caplog):
    line = Inspection(context := station_in(tmp_path))
    escape(line)
    before = files_in(context)
    for _ in range(3):
        disk.free = lambda: MB
        for _ in range(5):
            disk.now += 1
            line.keeper.idle()
            late = line.run(PIT)
        disk.free = lambda: 10_000 * MB
        disk.now += SHORTAGE_WAIT_S
        line.keeper.idle()
    assert files_in(context) == before and image_usage(context).lost == 15
    assert "min_free_mb" in stored_images_of(context, late.key).why and "an image was not kept" in caplog.text
    assert stored_images_of(context, line.run(PIT).key).files


def test_a_lasting_shortage_costs_only_what_was_lacking_throughout_and_no_marked_image(tmp_path, disk, caplog):
    line = Inspection(context := station_in(tmp_path))
    keys = [line.run(frames=LARGE).key for _ in range(4)]
    marking.mark_wrong(context, ENGINEER, 1, VerdictMark(Verdict.ACCEPT))
    disk.free = lambda: 100 * MB - 1000
    line.keeper.idle()
    disk.free, disk.now = lambda: 0, SHORTAGE_WAIT_S
    line.keeper.idle()
    assert [stored_images_of(context, key).frame_state for key in keys] == ["kept", "dropped", "kept", "kept"]
    assert [record.levelname for record in caplog.records] == ["WARNING"] and "min_free_mb" in caplog.text
    for _ in range(2):
        disk.now += SHORTAGE_WAIT_S
        line.keeper.idle()
    assert [bool(stored_images_of(context, key).images) for key in keys] == [True, False, False, False]
    assert image_usage(context).bytes == image_usage(context).marked_bytes > 0


def test_at_the_free_space_limit_new_images_replace_old_ones(tmp_path, disk):
    line = Inspection(context := station_in(tmp_path))
    disk.free = lambda: 101.5 * MB - on_disk(context)
    keys = [line.run(frames=LARGE).key for _ in range(8)]
    assert disk.free() >= 100 * MB and image_usage(context).lost == 0
    assert [stored_images_of(context, key).frame_state for key in (keys[0], keys[-1])] == ["dropped", "kept"]


def test_a_disk_without_room_for_records_gets_it_after_seconds(tmp_path, disk):
    line = Inspection(context := station_in(tmp_path))
    keys = [line.run(frames=LARGE).key for _ in range(4)]
    others = on_disk(context) + 80 * MB - 1000
    disk.free = lambda: others - on_disk(context)
    for _ in range(4):
        line.keeper.idle()
        disk.now += FULL_DISK_WAIT_S
    assert [stored_images_of(context, key).frame_state for key in keys] == ["dropped", "kept", "kept", "kept"]


def test_images_make_room_for_a_line_that_cannot_start(tmp_path, disk):
    line, shortage = Inspection(context := station_in(tmp_path)), DiskShortage(FULL_DISK_WAIT_S)
    keys = [line.run(frames=LARGE).key for _ in range(2)]
    line.keeper.finish()
    # At first the images could not free enough. Then they could, and the wait begins again.
    for free, fate in ((0, "kept"), (0, "kept"), (80 * MB - 1000, "kept"), (80 * MB - 1000, "dropped")):
        disk.free = lambda free=free: free
        keeping.make_room(context, shortage)
        assert [stored_images_of(context, key).frame_state for key in keys] == [fate, "kept"]
        disk.now += FULL_DISK_WAIT_S


def test_images_make_room_while_the_line_cannot_open_their_index(tmp_path, disk, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("disk I/O error")

    line = Inspection(context := station_in(tmp_path))
    first = line.run(frames=LARGE)
    line.keeper.finish()
    monkeypatch.setattr("station.store.images.image_store.open_database", full)
    keeper, disk.free = Inspection(context).keeper, lambda: 80 * MB - 1000
    for _ in range(2):
        keeper.idle()
        disk.now += FULL_DISK_WAIT_S
    assert stored_images_of(context, first.key).frame_state == "dropped"


def test_during_a_shortage_small_images_do_not_each_replace_a_large_frame(tmp_path, disk):
    line = Inspection(context := station_in(tmp_path, accepts_one_in=100))
    line.run()
    for _ in range(6):
        line.run(frames=LARGE)
    disk.free, before = lambda: 70 * MB, image_usage(context)
    for _ in range(10):
        line.run()
    assert image_usage(context).compressed == before.compressed + 10 and image_usage(context).kept >= before.kept - 2


def test_the_frames_of_marked_parts_do_not_take_the_share_of_recent_frames(tmp_path, disk):
    line = Inspection(context := station_in(tmp_path, max_mb=6))
    for _ in range(6):
        marking.mark_wrong(context, ENGINEER, line.run(frames=LARGE).id, VerdictMark(Verdict.ACCEPT))
    keys = [line.run(frames=LARGE).key for _ in range(70)]
    assert sum(bool(stored_images_of(context, key).files) for key in keys) >= 3


def test_the_default_space_follows_the_disk(tmp_path):
    context = station_in(tmp_path)
    assert (
        max_image_bytes(context.config.evidence, image_store_folder(context)) == shutil.disk_usage(tmp_path).total // 2
    )


def test_age_and_dropped_records_take_compressed_images_too_and_say_so(tmp_path, disk, caplog):
    line = Inspection(context := station_in(tmp_path, accepts_one_in=100))
    marked, plain, _ = escape(line), line.run(), line.run()
    with closing(ImageStore(context)) as store_of_images:
        store_of_images.delete_parts([plain.key])
        assert not store_of_images.delete_older_than("2000", "9999") and image_usage(context).compressed == 3
        assert store_of_images.delete_older_than("9999", "9999")
    assert files_in(context) == set(stored_images_of(context, marked.key).compressed.values())
    assert "with their records" in caplog.text and "compressed images of 2 parts" in caplog.text


def test_compressed_images_that_wait_at_a_crash_count_as_lost(tmp_path):
    line = Inspection(context := station_in(tmp_path, accepts_one_in=100))
    written = [line.run() for _ in range(2)]
    line.keeper.submit = lambda job: None
    waiting = [line.run() for _ in range(3)]
    for _ in range(2):
        Inspection(context).run()
        assert image_usage(context).lost == 3
    assert all("the line stopped" in stored_images_of(context, part.key).why for part in waiting)
    assert [stored_images_of(context, part.key).frame_state for part in written] == ["kept", "none"]


def test_waiting_accepts_leave_room_for_a_rejects_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "MAX_WAITING_PARTS", 4)
    line, jobs = Inspection(context := station_in(tmp_path, accepts_one_in=100)), []
    line.keeper.submit = jobs.append
    accept = line.record(frames := {"top": plate(256, 192)})
    for number in range(100, 110):
        line.keeper.offer(replace(accept, number=number), frames)
    reject = line.run(PIT)
    assert not files_in(context), "nothing is encoded or written by the thread that gives the verdict"
    for job in jobs:
        job()
    assert stored_images_of(context, reject.key).files and image_usage(context).lost == 8


@pytest.mark.parametrize("frames", [True, False])
def test_a_backup_takes_compressed_images(tmp_path, frames):
    line = Inspection(station_in(tmp_path / "line", accepts_one_in=100))
    part = escape(line)
    spare = spare_of(line.context.folder, frames=frames)
    assert bool(stored_images_of(spare, part.key).compressed) == frames
    assert (image_usage(spare).compressed, len(files_in(spare))) == ((2, 3) if frames else (0, 0))
    with closing(sqlite3.connect(image_store_folder(line.context) / "index.sqlite")) as index:
        index.execute("""UPDATE compressed SET files = '{"top": "../records.sqlite"}'""")
        assert image_outside_folder(index) == "../records.sqlite"


def test_an_index_without_compressed_images_is_read_backed_up_and_upgraded(tmp_path):
    line = Inspection(context := station_in(tmp_path / "line", jpeg_quality=0))
    old = line.run(PIT)
    line.keeper.finish()
    with closing(sqlite3.connect(image_store_folder(context) / "index.sqlite")) as index:
        index.executescript("""
            DROP TABLE compressed;
            ALTER TABLE totals DROP COLUMN compressed;
            ALTER TABLE totals DROP COLUMN compressed_bytes;
            DELETE FROM _sqlite_migrations WHERE name != 'create_index';""")
    marking.mark_wrong(context, ENGINEER, old.id, VerdictMark(Verdict.ACCEPT))
    assert image_usage(context).marked_bytes == image_usage(context).bytes > 0
    assert stored_images_of(spare_of(context.folder), old.key).files
    Inspection(context := station_in(context.folder)).run(PIT)
    assert stored_images_of(context, old.key).files and (
        image_usage(context).kept,
        image_usage(context).compressed,
    ) == (2, 1)
