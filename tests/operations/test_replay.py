import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.cli.shared.progress import progress_bars
from station.config.station_file import InferenceConfig, StationContext
from station.config.yaml_file import write_yaml
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.inspection import reinspection
from station.inspection.pipeline import Pipeline
from station.operations.parts import lookup
from station.operations.production import line as operations
from station.operations.recipes.replay import RecordReplay
from station.quality import replay_summary
from station.recipe.loading import load_recipe
from station.store.audit.audit_database import audit_entries
from station.store.images.stored_images import stored_images_of
from tests.kit import NAN_IF_DARKEST_IS_77, plate, view_of, write_model, write_recipe
from tests.line.running import GOOD, OPERATOR, PATIENT, running, write_station
from tests.store.inspected_parts import BURR, PIT, Inspection, station_in

RIGHT_PIT, SPECK, DARK = plate(256, 192, (200, 60, 12, 8, 5)), plate(256, 192, (40, 40, 2, 2, 0)), GOOD // 10
LEFT_BURR = plate(256, 192, (40, 100, 6, 20, 250))


def views(area_mm2=0.5, **changes):
    rules = [{"class": "burr", "verdict": "rework"}, {"class": "pit", "verdict": "reject", "area_mm2": area_mm2}]
    halves = {"left": 0, "right": 128}
    steps = {name: [{"step": "rectangle", "x": x, "y": 0, "width": 128, "height": 192}] for name, x in halves.items()}
    return [
        view_of({"steps": steps[name], "rules": rules}, name=name, calibration="lens", **changes) for name in halves
    ]


def calibrate(folder, scale):
    values = {"serial": "main", "width": 256, "height": 192, "measured": True, "mm_per_pixel": [scale, scale]}
    write_yaml(folder / "calibration" / "lens.yaml", values)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A real line judges 1 to 6, and then 7 with another recipe, model and calibration. Those are deleted too."""
    folder = tmp_path_factory.mktemp("line")
    calibrate(folder, 0.1)
    write_station(folder, views=views(), stops={"max_reworks": 1})
    with (folder / "station.yaml").open("a") as file:
        file.write("evidence: {accepts_one_in: 2, min_free_mb: 100}\n")
    with running(context := StationContext.load(folder)) as rig:
        for scene in (SPECK, GOOD, RIGHT_PIT, DARK, LEFT_BURR):
            rig.part(scene)
        rig.block = replace(rig.block, part_id=4)
        assert rig.part(LEFT_BURR) == (Verdict.REJECT, Reason.REWORK_LIMIT)
        calibrate(folder, 0.5)
        write_model(folder / "models" / "toy", NAN_IF_DARKEST_IS_77)
        write_recipe(folder, views=views(0.6), **PATIENT)
        operations.use_recipe(context, OPERATOR, "plate")
        assert rig.part(SPECK) == (Verdict.REJECT, Reason.DEFECT)
    for name in ("recipes", "models", "calibration"):
        shutil.rmtree(folder / name)
    return folder


@pytest.fixture
def context(history, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(history, tmp_path / "station"))
    return StationContext.load(tmp_path / "station")


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    calls = []
    monkeypatch.setattr("station.cli.records.replay.lower_process_priority", lambda: calls.append(1))
    return calls


def run(*arguments, code=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def change_record(context, change):
    with closing(sqlite3.connect(context.database)) as connection, connection:
        connection.execute(f"UPDATE parts SET {change} WHERE id = 3")


def test_every_verdict_is_reproduced_after_all_its_files_are_gone(context, lowered, monkeypatch):
    loads, load = [], reinspection.Pipeline
    monkeypatch.setattr(reinspection, "Pipeline", lambda *given: loads.append(given[0].version) or load(*given))
    monkeypatch.setattr(lookup, "_PAGE", 2)
    trail = audit_entries(context, 100)
    report = run("replay", "--json")
    assert (report["parts"], report["replayed"], report["changed"], report["overruled"]) == (7, 6, 0, 1)
    assert report["not_replayed"] == {"not_sampled": 1}
    assert loads == [each["recipe_version"] for each in report["versions"]] and len(set(loads)) == 2
    assert lowered and audit_entries(context, 100) == trail


@pytest.mark.parametrize(
    ("filters", "replayed", "next_after"),
    [("--record 3", 1, None), ("--id 5", 2, None), ("--class pit", 3, None), ("--limit 2 --after 7", 2, 5)],
)
def test_filters_choose_the_parts(context, filters, replayed, next_after):
    report = run("replay", "--json", *filters.split())
    assert (report["replayed"], report["next_after"]) == (replayed, next_after)


@pytest.mark.parametrize("filters", ["--record 2", "--id 99", "--marked", "--judged-by other"])
def test_nothing_replayed_is_no_success(context, filters):
    assert "Nothing" in run("replay", *filters.split(), code=1)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ("score = score + 1e-15", "score"),
        ("verdict = 'accept'", "verdict"),
        ("reason = 'no_rule'", "reason"),
        ("defects = json_set(defects, '$[0].area_mm2', 0.95)", "defects"),
    ],
)
def test_the_least_difference_fails(context, change, field):
    change_record(context, change)
    (found,) = run("replay", "--json", code=1)["changes"]
    assert (found["id"], found["differs"]) == (3, [field])
    assert f"differs in {field}" in run("replay", "--record", 3, code=1)


def test_damaged_frames_and_a_damaged_archive_fail(context):
    stored_images_of(context, lookup.stored_part_by_id(context, 3).key).files["right"].write_bytes(b"II*\0")
    assert run("replay", "--json", code=1)["not_replayed"] == {"not_sampled": 1, "unreadable": 1}
    (model,) = context.folder.glob(f"data/archive/files/{lookup.stored_part_by_id(context, 1).model_versions['toy']}*")
    model.write_bytes(b"other")
    report = run("replay", "--json", code=1)
    assert (report["replayed"], report["not_replayed"]["not_archived"]) == (1, 5)
    with pytest.raises(InputError, match="has been changed"):
        run("records", "save", 1, "out")
    assert not (context.folder / "out").exists()


def test_another_recipe_shows_the_newly_accepted_first(context, monkeypatch):
    calibrate(context.folder, 0.1)
    candidate = views(2)
    candidate[0]["regions"][0]["rules"] = [{"class": "burr", "verdict": "reject"}, *views(2)[0]["regions"][0]["rules"]]
    file = write_recipe(context.folder, "draft", views=candidate)
    report = run("replay", "--recipe", file, "--json")
    moves = [("reject", "accept", 2), ("rework", "reject", 2), ("accept", "accept", 1), ("fault", "fault", 1)]
    assert [tuple(row.values()) for row in report["table"]] == moves
    assert [change["id"] for change in report["changes"]] == [7, 3, 6, 5] and report["newly_accepted"] == 2
    monkeypatch.setattr(replay_summary, "MOST_LISTED", 1)
    text = run("replay", "--recipe", "draft")
    assert "would change 4 of 6" in text and "Only a sample" in text and "2 more are not listed" in text


@pytest.mark.parametrize("other", [views(exposure_us=200), [view_of()]])
def test_frames_do_not_stand_for_other_exposures_or_views(context, other):
    calibrate(context.folder, 0.1)
    report = run("replay", "--recipe", write_recipe(context.folder, views=other), "--json", code=1)
    assert (report["replayed"], report["not_replayed"]["other_settings"]) == (0, 6)


def test_a_part_id_given_as_a_record_is_answered_with_the_option(context):
    with pytest.raises(InputError, match=r"no record 4711.*\n.*--id"):
        run("records", "show", 4711)


def test_a_part_says_which_rule_decided(context):
    assert run("records", "show", "--id", 3, "--json")["decision"] == {
        "by": "rule",
        "view": "right",
        "region": "face",
        "number": 2,
        "stated": "{class: pit, verdict: reject, area_mm2: 0.5}",
        "readings": [
            {"name": "threshold", "measured": pytest.approx(55 / 60), "limit": 0.5},
            {"name": "area_mm2", "measured": 0.96, "limit": 0.5},
        ],
        "box": [200, 60, 12, 8],
    }
    assert "an image check in view left, region face: min_brightness: 20" in run("records", "show", 4)
    capped = run("records", "show", "--id", 5)
    assert "max_reworks: measured 1, limit 1" in capped and "Earlier records of this ID include 5" in capped
    assert "model toy: " in capped and "calibration lens: " in capped


def test_a_saved_part_is_judged_alike_whatever_the_station_has_now(context, tmp_path):
    calibrate(context.folder, 0.01)
    saved, record = run("records", "save", 3, tmp_path / "out", "--json"), run("records", "show", 3, "--json")
    assert load_recipe(tmp_path / "out" / saved["recipe"]).version == record["recipe_version"]
    words = shlex.split(saved["commands"][1])[1:]
    again = run(*(tmp_path / "out" / word if "/" in word else word for word in words), "--json")
    assert all(again[name] == record[name] for name in ("verdict", "reason", "score", "defects", "decision"))
    assert json.loads((tmp_path / "out" / "record.json").read_text())["key"] == record["key"]
    with pytest.raises(InputError, match="not an empty folder"):
        run("records", "save", 1, tmp_path / "out")
    assert run("records", "save", 2, tmp_path / "bare", "--json")["commands"] == []


def test_names_that_are_paths_stay_inside_the_saved_folder(tmp_path, monkeypatch):
    folder = tmp_path / "station"
    write_model(tmp_path / "far")
    calibrate(tmp_path, 0.1)
    view = {"name": "../up", "calibration": str(tmp_path / "calibration" / "lens.yaml")}
    write_recipe(folder, view=view, region={"model": "../../far"})
    part = Inspection(station_in(folder)).run(frames={"../up": RIGHT_PIT})
    (command,) = run("records", "save", 1, tmp_path / "a" / "out", folder, "--json")["commands"]
    shutil.rmtree(tmp_path / "far"), shutil.rmtree(tmp_path / "calibration")
    monkeypatch.chdir((tmp_path / "a" / "out").rename(tmp_path / "moved"))
    assert not list((tmp_path / "a").iterdir())
    assert run(*shlex.split(command)[1:], "--json")["defects"][0]["area_mm2"] == part.result.defects[0].area_mm2 == 0.96


def test_what_the_station_did_is_told_apart_from_what_the_frames_earned(tmp_path):
    line = Inspection(station_in(tmp_path))
    line.run(BURR)
    late = {"sent": Verdict.REJECT, "sent_reason": Reason.DEADLINE}
    line.run(PIT, result=InspectionResult(Verdict.REJECT, Reason.DEADLINE), **late)
    line.run(timings={"total": 612.5}, **late)
    line.run(PIT, purpose="master", sent=Verdict.REJECT, sent_reason=Reason.MASTER)
    stored_images_of(line.context, line.run(PIT).key).files["top"].unlink()
    report = run("replay", tmp_path, "--json")
    assert (report["replayed"], report["overruled"], report["not_replayed"]) == (3, 1, {"station_fault": 1, "lost": 1})
    assert "deadline_ms: measured 612.5, limit 500" in run("records", "show", 3, tmp_path)


def test_an_archive_that_is_cleared_under_the_line_gets_its_version_back(tmp_path):
    line = Inspection(station_in(tmp_path))
    shutil.rmtree(tmp_path / "data" / "archive")
    line.run(PIT)
    assert run("replay", tmp_path, "--json")["replayed"] == 1


@pytest.mark.parametrize(("judged_with", "threads", "beside_line"), [(4, 4, True), (1, 2, False)])
def test_a_network_that_follows_the_thread_count_is_reproduced(tmp_path, judged_with, threads, beside_line):
    ending = """
        shape = Constant <value_ints = [4, -1]> ()
        rows = Reshape (scaled, shape)
        first = Constant <value_ints = [0]> ()
        third = Constant <value_ints = [2]> ()
        two = Slice (rows, first, third)
        columns = Transpose (two)
        products = MatMul (rows, columns)
        total = ReduceMax (products)
        wave = Sin (total)
        size = Abs (wave)
        floor = Mul (most, zero)
        defect = Add (floor, size)
    """
    write_model(tmp_path / "models" / "toy", ending, reference=None)
    line, inference = Inspection(station_in(tmp_path)), InferenceConfig(threads=threads)
    line.pipeline = Pipeline(line.pipeline.loaded_recipe, InferenceConfig(threads=judged_with))
    part = line.run(frames={"top": plate(768, 512)})
    with progress_bars() as progress:
        assert RecordReplay(line.context, inference, progress, beside_line).exactly([part]).passed
