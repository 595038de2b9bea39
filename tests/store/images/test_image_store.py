import shutil
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from station.config.yaml_file import write_yaml
from station.domain.errors import InputError, OperationError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.workers import image_writer as keeping
from station.line.workers.image_writer import ImageWriter
from station.operations.parts import marking
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store import recipe_archive
from station.store.audit.audit_database import audit_database_file
from station.store.audit.marks import VerdictMark
from station.store.images import image_store
from station.store.images.image_store import MB
from station.store.images.index import image_store_folder
from station.store.images.stored_frames import parts_with_images
from station.store.images.stored_images import image_usage, stored_images_of
from station.store.records.keys import record_key
from station.store.records.reading import query_records
from station.vision.defects.drawing import draw_defects
from tests.kit import plate, write_model, write_recipe
from tests.line.running import running, write_station
from tests.store.inspected_parts import BURR, ENGINEER, PIT, Inspection, station_in, stored_frames_of

LARGE = {"top": plate(600, 500, PIT)}


def fates(context, parts):
    return [stored_images_of(context, part.key).frame_state for part in parts]


def on_disk(context):
    return sum(file.stat().st_size for file in image_store_folder(context).rglob("*.tiff"))


def test_all_but_accepts_and_captures_are_kept_and_of_accepts_a_sample(tmp_path):
    line = Inspection(context := station_in(tmp_path, accepts_one_in=3))
    accepts = [line.run() for _ in range(4)]
    others = [
        line.run(PIT),
        line.run(BURR),
        line.run(frames={"top": np.zeros((192, 256), np.uint8)}),
        line.run(sent=Verdict.REJECT, sent_reason=Reason.DEADLINE),
        line.run(purpose="master", sent=Verdict.REJECT),
        line.run(purpose="capture", sent=Verdict.REJECT),
    ]
    assert fates(context, accepts) == ["kept", "none", "none", "kept"]
    assert [part.outcome for part in others] == ["reject", "rework", "fault", "fault", "master", "capture"]
    assert fates(context, others) == ["kept"] * 5 + ["none"]


def test_a_frame_comes_back_exactly_and_is_drawn_as_it_was_live(tmp_path):
    line, frame = Inspection(context := station_in(tmp_path)), plate(256, 192, PIT, BURR)
    part = line.run(frames={"top": frame})
    assert np.array_equal(stored_frames_of(context, part)["top"], frame)
    outlines = stored_images_of(context, part.key).outlines
    assert [[[40, 60], [40, 67], [51, 67], [51, 60]]] in outlines
    stored = draw_defects(frame, part.result.defects, 512, outlines=outlines)
    assert np.array_equal(stored, draw_defects(frame, line.last.result.defects, 512))
    assert stored.shape == (384, 512, 3) and len(set(stored[121, 90])) > 1 and len(set(stored[128, 92])) == 1


def test_the_oldest_give_way_but_not_marked_ones(tmp_path):
    line = Inspection(context := station_in(tmp_path, max_mb=1, jpeg_quality=0))
    parts = [line.run(frames=LARGE) for _ in range(3)]
    marking.mark_wrong(context, ENGINEER, parts[0].id, VerdictMark(Verdict.ACCEPT))
    line = Inspection(context)
    parts += [line.run(frames=LARGE) for _ in range(3)]
    assert fates(context, parts) == ["kept", "dropped", "dropped", "dropped", "kept", "kept"]
    assert on_disk(context) <= image_usage(context).bytes <= MB
    assert (image_usage(context).kept, image_usage(context).lost) == (3, 0)
    assert [(kept.part.id, bool(kept.mark)) for kept in parts_with_images(context, "plate")] == [(1, 1), (6, 0), (5, 0)]
    assert not list(parts_with_images(context, "another"))


def test_a_frame_over_the_cap_costs_no_other(tmp_path):
    line = Inspection(context := station_in(tmp_path, max_mb=1))
    parts = [line.run(PIT), line.run(frames={"top": np.zeros((1000, 1100), np.uint8)})]
    assert fates(context, parts) == ["kept", "lost"]


def test_a_stuck_disk_blocks_nobody_and_every_loss_is_counted(tmp_path, monkeypatch):
    line, stuck, freed = Inspection(context := station_in(tmp_path)), threading.Event(), threading.Event()
    monkeypatch.setattr(keeping, "MAX_WAITING_BYTES", 3 * LARGE["top"].nbytes)
    monkeypatch.setattr(keeping, "_MOST_NAMED_LOSSES", 4)
    keeper, record = ImageWriter(context, "stamp"), line.record(LARGE)
    keeper.submit(lambda: (stuck.set(), freed.wait(30)))
    keeper.start()
    assert stuck.wait(30)
    for number in (*range(10), 0):
        keeper.offer(replace(record, number=number), LARGE)
    freed.set()
    assert keeper.stop(30)
    assert (image_usage(context).kept, image_usage(context).lost, keeper.lost) == (3, 7, 7)
    assert "faster" in stored_images_of(context, record_key("stamp", 3)).why


def test_a_failed_write_and_a_cleared_folder_pass(tmp_path, monkeypatch):
    def fail(path, data):
        raise OSError("No space left on device")

    line = Inspection(context := station_in(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(image_store, "write_tiff", fail)
        failed = line.run(PIT)
    found = stored_images_of(context, failed.key)
    assert (found.frame_state, found.files, found.why) == ("lost", {}, "No space left on device") and found.compressed
    assert image_usage(context).lost == 1
    shutil.rmtree(image_store_folder(context))
    assert fates(context, [line.run(PIT)]) == ["kept"]


def test_a_new_store_never_shows_the_old_ones_frames_or_marks(tmp_path):
    line = Inspection(context := station_in(tmp_path))
    marking.mark_wrong(context, ENGINEER, line.run(PIT).id, VerdictMark(Verdict.ACCEPT))
    line.store.close()
    context.database.unlink()
    line = Inspection(context)
    line.keeper.offer = lambda record, frames: None
    assert stored_frames_of(context, part := line.run(BURR)) == {} and part.id == 1
    assert not list(parts_with_images(context, "plate"))


def test_an_archived_product_outlives_its_files(tmp_path):
    context = station_in(tmp_path)
    write_yaml(tmp_path / "calibration" / "main.yaml", {"serial": "1", "width": 256, "mm_per_pixel": [0.1, 1 / 3]})
    steps = [{"step": "rectangle", "x": 8, "y": 8, "width": 200, "height": 160}]
    loaded_recipe = load_recipe(write_recipe(tmp_path, view={"calibration": "main"}, region={"steps": steps}))
    model = loaded_recipe.models["toy"].read()
    recipe_archive.archive_recipe(context, loaded_recipe)
    recipe_archive.archive_recipe(context, load_recipe(write_recipe(tmp_path, "other", number=8)))
    for name in ("recipes", "models", "calibration"):
        shutil.rmtree(tmp_path / name)
    restored = recipe_archive.load_archived_recipe(context, loaded_recipe.version)
    assert (restored.name, restored.recipe, restored.calibrations) == (
        "plate",
        loaded_recipe.recipe,
        loaded_recipe.calibrations,
    )
    assert restored.model_versions == loaded_recipe.model_versions and restored.models["toy"].read() == model
    assert len(list(tmp_path.glob("data/archive/files/*"))) == 1


@pytest.mark.parametrize("name", ["valve-spool", "casting", "spool-scan", "brake-cylinder"])
def test_shipped_products_are_restored_with_their_versions(tmp_path, name):
    context = station_in(tmp_path)
    recipe_archive.archive_recipe(context, loaded_recipe := load_recipe(RecipeLibrary.of(context).recipe(name)))
    assert recipe_archive.load_archived_recipe(context, loaded_recipe.version).recipe == loaded_recipe.recipe


def test_the_archive_takes_and_gives_nothing_but_what_ran(tmp_path):
    context = station_in(tmp_path)
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe("plate"))
    (tmp_path / "models/toy/model.onnx").write_bytes(b"another")
    with pytest.raises(InputError, match="changed since it was loaded"):
        recipe_archive.archive_recipe(context, loaded_recipe)
    write_model(tmp_path / "models/toy")
    recipe_archive.archive_recipe(context, loaded_recipe)
    (model,) = tmp_path.glob("data/archive/files/*")
    model.write_bytes(b"damaged")
    recipe_archive.archive_recipe(context, loaded_recipe)
    assert model.read_bytes() == loaded_recipe.models["toy"].read()
    (entry,) = tmp_path.glob("data/archive/products/*")
    entry.write_text(entry.read_text().replace("rework", "reject"))
    for version in (loaded_recipe.version, "../../../station", "0" * 16):
        with pytest.raises(OperationError):
            recipe_archive.load_archived_recipe(context, version)


@pytest.mark.realtime
def test_a_running_line_keeps_each_rejects_own_frame_and_its_product(tmp_path):
    context, scenes = write_station(tmp_path), [plate(256, 192, (x, 60, 12, 8, 5)) for x in (20, 120)]
    with running(context) as rig:
        assert [rig.part(scene)[0] for scene in scenes] == [Verdict.REJECT] * 2
    for kept, scene in zip(parts_with_images(context, "plate"), reversed(scenes), strict=True):
        assert np.array_equal(stored_frames_of(context, kept.part)["top"] < 40, scene < 40)
        assert recipe_archive.load_archived_recipe(context, kept.part.recipe_version).name == "plate"
        assert stored_images_of(context, kept.part.key).compressed
    assert len(query_records(audit_database_file(context), "SELECT * FROM shifts")) == 1


def test_saving_an_image_asks_for_the_free_space_only_once(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("station.store.images.image_store.free_bytes", lambda folder: asked.append(folder) or 10**12)
    with closing(image_store.ImageStore(station_in(tmp_path))) as store:
        store.save_frames("stamp-1", {"top": np.zeros((8, 8), np.uint8)}, [])
    assert len(asked) == 1
