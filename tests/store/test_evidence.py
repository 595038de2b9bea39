import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest

from station.core.errors import InputError, Refusal
from station.core.judgement import Verdict
from station.core.product import load_product
from station.core.reasons import Reason
from station.core.yamlfile import write_yaml
from station.line import evidence as keeping
from station.line.evidence import EvidenceKeeper
from station.operations import marking
from station.store import archive, evidence
from station.store.evidence import MB, evidence_folder, evidence_of, usage
from station.store.kept import frames_of, kept_parts
from station.store.ledger import ledger_file
from station.store.marks import Mark
from station.store.parts import key_of
from station.store.reading import query
from station.vision.draw import drawn
from tests.kit import plate, write_model, write_recipe
from tests.line.running import running, write_site
from tests.store.kept import BURR, ENGINEER, PIT, Inspection, site_in

LARGE = {"top": plate(600, 500, PIT)}


def fates(site, parts):
    return [evidence_of(site, part.key).fate for part in parts]


def on_disk(site):
    return sum(file.stat().st_size for file in evidence_folder(site).rglob("*.tiff"))


def test_all_but_accepts_and_captures_are_kept_and_of_accepts_a_sample(tmp_path):
    line = Inspection(site := site_in(tmp_path, accepts_one_in=3))
    accepts = [line.run() for _ in range(4)]
    others = [
        line.run(PIT),
        line.run(BURR),
        line.run(frames={"top": np.zeros((192, 256), np.uint8)}),
        line.run(offered=Verdict.REJECT, offered_reason=Reason.DEADLINE),
        line.run(purpose="master", offered=Verdict.REJECT),
        line.run(purpose="capture", offered=Verdict.REJECT),
    ]
    assert fates(site, accepts) == ["kept", "none", "none", "kept"]
    assert [part.outcome for part in others] == ["reject", "rework", "fault", "fault", "master", "capture"]
    assert fates(site, others) == ["kept"] * 5 + ["none"]


def test_a_frame_comes_back_exactly_and_is_drawn_as_it_was_live(tmp_path):
    line, frame = Inspection(site := site_in(tmp_path)), plate(256, 192, PIT, BURR)
    part = line.run(frames={"top": frame})
    assert np.array_equal(frames_of(site, part)["top"], frame)
    outlines = evidence_of(site, part.key).outlines
    assert [[[40, 60], [40, 67], [51, 67], [51, 60]]] in outlines
    stored = drawn(frame, part.judged.defects, 512, outlines=outlines)
    assert np.array_equal(stored, drawn(frame, line.last.judged.defects, 512))
    assert stored.shape == (384, 512, 3) and len(set(stored[121, 90])) > 1 and len(set(stored[128, 92])) == 1


def test_the_oldest_give_way_but_not_marked_ones(tmp_path):
    line = Inspection(site := site_in(tmp_path, max_mb=1, jpeg_quality=0))
    parts = [line.run(frames=LARGE) for _ in range(3)]
    marking.mark_wrong(site, ENGINEER, parts[0].id, Mark(Verdict.ACCEPT))
    line = Inspection(site)
    parts += [line.run(frames=LARGE) for _ in range(3)]
    assert fates(site, parts) == ["kept", "dropped", "dropped", "dropped", "kept", "kept"]
    assert on_disk(site) <= usage(site).bytes <= MB
    assert (usage(site).kept, usage(site).lost) == (3, 0)
    assert [(kept.part.id, bool(kept.mark)) for kept in kept_parts(site, "plate")] == [(1, 1), (6, 0), (5, 0)]
    assert not list(kept_parts(site, "another"))


def test_a_frame_over_the_cap_costs_no_other(tmp_path):
    line = Inspection(site := site_in(tmp_path, max_mb=1))
    parts = [line.run(PIT), line.run(frames={"top": np.zeros((1000, 1100), np.uint8)})]
    assert fates(site, parts) == ["kept", "lost"]


def test_a_stuck_disk_blocks_nobody_and_every_loss_is_counted(tmp_path, monkeypatch):
    line, stuck, freed = Inspection(site := site_in(tmp_path)), threading.Event(), threading.Event()
    monkeypatch.setattr(keeping, "MAX_WAITING_BYTES", 3 * LARGE["top"].nbytes)
    monkeypatch.setattr(keeping, "_MOST_NAMED_LOSSES", 4)
    keeper, record = EvidenceKeeper(site, "stamp"), line.record(LARGE)
    keeper.submit(lambda: (stuck.set(), freed.wait(30)))
    keeper.start()
    assert stuck.wait(30)
    for number in (*range(10), 0):
        keeper.offer(replace(record, number=number), LARGE)
    freed.set()
    assert keeper.stop(30)
    assert (usage(site).kept, usage(site).lost, keeper.lost) == (3, 7, 7)
    assert "faster" in evidence_of(site, key_of("stamp", 3)).why


def test_a_failed_write_and_a_cleared_folder_pass(tmp_path, monkeypatch):
    def fail(path, data):
        raise OSError("No space left on device")

    line = Inspection(site := site_in(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(evidence, "_write", fail)
        failed = line.run(PIT)
    found = evidence_of(site, failed.key)
    assert (found.fate, found.files, found.why) == ("lost", {}, "No space left on device") and found.compressed
    assert usage(site).lost == 1
    shutil.rmtree(evidence_folder(site))
    assert fates(site, [line.run(PIT)]) == ["kept"]


def test_a_new_store_never_shows_the_old_ones_frames_or_marks(tmp_path):
    line = Inspection(site := site_in(tmp_path))
    marking.mark_wrong(site, ENGINEER, line.run(PIT).id, Mark(Verdict.ACCEPT))
    line.store.close()
    site.database.unlink()
    line = Inspection(site)
    line.keeper.offer = lambda record, frames: None
    assert frames_of(site, part := line.run(BURR)) == {} and part.id == 1
    assert not list(kept_parts(site, "plate"))


def test_an_archived_product_outlives_its_files(tmp_path):
    site = site_in(tmp_path)
    write_yaml(tmp_path / "calibration" / "main.yaml", {"serial": "1", "width": 256, "mm_per_pixel": [0.1, 1 / 3]})
    steps = [{"step": "rectangle", "x": 8, "y": 8, "width": 200, "height": 160}]
    product = load_product(write_recipe(tmp_path, view={"calibration": "main"}, region={"steps": steps}))
    model = product.models["toy"].read()
    archive.keep(site, product)
    archive.keep(site, load_product(write_recipe(tmp_path, "other", number=8)))
    for name in ("recipes", "models", "calibration"):
        shutil.rmtree(tmp_path / name)
    restored = archive.restore(site, product.version)
    assert (restored.name, restored.recipe, restored.calibrations) == ("plate", product.recipe, product.calibrations)
    assert restored.model_versions == product.model_versions and restored.models["toy"].read() == model
    assert len(list(tmp_path.glob("data/archive/files/*"))) == 1


@pytest.mark.parametrize("name", ["valve-spool", "casting", "spool-scan", "brake-cylinder"])
def test_shipped_products_are_restored_with_their_versions(tmp_path, name):
    site = site_in(tmp_path)
    archive.keep(site, product := load_product(site.library.recipe(name)))
    assert archive.restore(site, product.version).recipe == product.recipe


def test_the_archive_takes_and_gives_nothing_but_what_ran(tmp_path):
    site = site_in(tmp_path)
    product = load_product(site.library.recipe("plate"))
    (tmp_path / "models/toy/model.onnx").write_bytes(b"another")
    with pytest.raises(InputError, match="changed since it was loaded"):
        archive.keep(site, product)
    write_model(tmp_path / "models/toy")
    archive.keep(site, product)
    (model,) = tmp_path.glob("data/archive/files/*")
    model.write_bytes(b"damaged")
    archive.keep(site, product)
    assert model.read_bytes() == product.models["toy"].read()
    (entry,) = tmp_path.glob("data/archive/products/*")
    entry.write_text(entry.read_text().replace("rework", "reject"))
    for version in (product.version, "../../../station", "0" * 16):
        with pytest.raises(Refusal):
            archive.restore(site, version)


@pytest.mark.realtime
def test_a_running_line_keeps_each_rejects_own_frame_and_its_product(tmp_path):
    site, scenes = write_site(tmp_path), [plate(256, 192, (x, 60, 12, 8, 5)) for x in (20, 120)]
    with running(site) as rig:
        assert [rig.part(scene)[0] for scene in scenes] == [Verdict.REJECT] * 2
    for kept, scene in zip(kept_parts(site, "plate"), reversed(scenes), strict=True):
        assert np.array_equal(frames_of(site, kept.part)["top"] < 40, scene < 40)
        assert archive.restore(site, kept.part.recipe_version).name == "plate"
        assert evidence_of(site, kept.part.key).compressed
    assert len(query(ledger_file(site), "SELECT * FROM shifts")) == 1
