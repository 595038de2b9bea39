import io
import json
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.domain.errors import OperationError
from station.domain.result import Verdict
from station.operations.parts import export, lookup, marking
from station.operations.production import counts
from station.store.audit.audit_database import audit_entries
from station.store.audit.marks import VerdictMark
from station.system.image_files import write_image
from tests.kit import plate, view_of, write_recipe
from tests.store.inspected_parts import BURR, ENGINEER, PIT, Inspection, station_in, stored_frames_of

GOOD = VerdictMark(Verdict.ACCEPT)


@pytest.fixture
def line(tmp_path):
    return Inspection(station_in(tmp_path))


def marked(line, part, truth):
    marking.mark_wrong(line.context, ENGINEER, part.id, truth)
    return part


def exported(line, **choice):
    """The samples that teaching would get, by record and view."""
    folder = line.context.folder / "out"
    export.export_marked_to_folder(line.context, ENGINEER, folder, **choice)
    dataset = read_labelled_folder(folder, unlabelled="good")
    assert not dataset.problems
    return {sample.image.stem.split("-", 2)[2]: sample for sample in dataset.samples}


def test_the_labels_say_what_the_person_said(line):
    false_reject = marked(line, line.run(PIT), GOOD)
    marked(line, line.run(), VerdictMark(Verdict.REJECT, "Hair line"))
    marked(line, line.run(BURR), VerdictMark(Verdict.REJECT, "crack", outlined=True))
    marked(line, line.run(BURR), VerdictMark(Verdict.REJECT, "crack"))
    marked(line, line.run(PIT, BURR, (200, 20, 1, 1, 0)), VerdictMark(Verdict.REWORK, "pit", outlined=True))
    line.run(PIT)
    samples = exported(line)
    labels = {name: (sample.label, sorted(mark.kind for mark in sample.marks)) for name, sample in samples.items()}
    assert labels == {
        "r1-v1": ("good", []),
        "r2-v1": ("hair_line", []),
        "r3-v1": ("crack", ["crack"]),
        "r4-v1": ("crack", []),
        "r5-v1": ("pit", ["burr", "pit", "pit"]),
    }
    (outline,) = samples["r3-v1"].marks
    assert outline.box == BURR[:4] and outline.mask.all()
    assert {mark.box for mark in samples["r5-v1"].marks} == {PIT[:4], BURR[:4], (200, 20, 2, 2)}
    assert np.array_equal(samples["r1-v1"].read(), stored_frames_of(line.context, false_reject)["top"])


def test_an_escape_is_not_good_even_without_the_list_of_parts(line):
    marked(line, line.run(), VerdictMark(Verdict.REJECT, "pit"))
    exported(line)
    (line.context.folder / "out/parts.csv").unlink()
    assert [
        sample.label for sample in read_labelled_folder(line.context.folder / "out", unlabelled="good").samples
    ] == ["pit"]


def test_an_export_joins_the_images_that_were_taught_before(line):
    marked(line, line.run(PIT), GOOD)
    marked(line, line.run(), VerdictMark(Verdict.REJECT, "pit"))
    pictures = line.context.folder / "pictures"
    for name, marks in (("good", []), ("burr", [BURR])):
        (pictures / name).mkdir(parents=True)
        write_image(pictures / name / "1.png", plate(256, 192, *marks, seed=9 + len(marks)))
    export.export_marked_to_folder(line.context, ENGINEER, pictures / "wrong")
    dataset = read_labelled_folder(pictures)
    assert not dataset.problems and sorted(each.label for each in dataset.samples) == ["burr", "good", "good", "pit"]


def test_a_bad_parts_other_views_are_left_out(tmp_path):
    write_recipe(tmp_path, views=[view_of(), view_of(name="../side")])
    line = Inspection(station_in(tmp_path), simulated=True)
    escape, false_reject = (
        line.run(frames={"top": plate(seed=n), "../side": plate(256, 192, *marks, seed=n + 1)})
        for n, marks in ((0, []), (2, [PIT]))
    )
    with pytest.raises(OperationError, match="Name the view"):
        marked(line, escape, VerdictMark(Verdict.REJECT, "pit"))
    marked(line, escape, VerdictMark(Verdict.REJECT, "pit", "../side"))
    marked(line, false_reject, GOOD)
    samples = exported(line)
    assert {name: sample.label for name, sample in samples.items()} == {
        "r1-v2": "pit",
        "r2-v1": "good",
        "r2-v2": "good",
    }
    assert samples["r2-v1"].part == samples["r2-v2"].part != samples["r1-v2"].part
    assert all(sample.rendered for sample in samples.values())


@pytest.mark.parametrize(
    ("marks", "changed", "truth", "code"),
    [
        *(
            ((), {}, VerdictMark(Verdict.REJECT, name), "which_class")
            for name in ("", "OK", "良品", "background", "a\x1b")
        ),
        ((), {}, GOOD, "same_verdict"),
        ((PIT,), {}, VerdictMark(Verdict.REJECT, "pit"), "same_verdict"),
        ((), {}, VerdictMark(Verdict.REJECT, "pit", outlined=True), "nothing_outlined"),
        ((PIT,), {"purpose": "master"}, GOOD, "not_markable"),
        (((0, 0, 256, 192, 0),), {}, GOOD, "not_markable"),
    ],
)
def test_marks_that_would_mislead_are_refused(line, marks, changed, truth, code):
    with pytest.raises(OperationError) as refused:
        marked(line, line.run(*marks, **changed), truth)
    assert refused.value.code == code and not audit_entries(line.context, 1)


def test_a_mark_is_audited_and_can_be_undone_and_leaves_the_record_alone(line):
    part = marked(line, line.run(PIT), GOOD)
    assert (
        lookup.part_details(line.context, part.id).part == part
        and counts.current_counts(line.context, part.time).reject == 1
    )
    marking.undo_mark(line.context, ENGINEER, part.id)
    assert [(change.action, change.before, change.after) for change in audit_entries(line.context, 5)] == [
        ("mark_undone", {"verdict": "accept"}, {"verdict": "reject"}),
        ("verdict_marked", {"verdict": "reject"}, {"verdict": "accept"}),
    ]
    with pytest.raises(OperationError, match="No verdict is marked"):
        exported(line)


def test_an_export_mixes_no_products_and_writes_over_nothing(line):
    marked(line, line.run(PIT), GOOD)
    write_recipe(line.context.folder, "other", number=8)
    marked(line, Inspection(line.context, "other").run(BURR), GOOD)
    with pytest.raises(OperationError, match="other, plate"):
        exported(line)
    assert list(exported(line, recipe="other")) == ["r2-v1"]
    with pytest.raises(OperationError, match="not an empty folder"):
        exported(line, recipe="plate")
    with zipfile.ZipFile(io.BytesIO(b"".join(export.export_marked_as_zip(line.context, ENGINEER, "other")))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert files == {file.name: file.read_bytes() for file in (line.context.folder / "out").iterdir()}


def test_the_commands(tmp_path, monkeypatch):
    def run(*arguments, text=False):
        done = CliRunner().invoke(app, [*arguments, *([] if text else ["--json"])], catch_exceptions=False)
        return done.stdout if text else json.loads(done.stdout)

    monkeypatch.chdir(tmp_path)
    line = Inspection(station_in(tmp_path, accepts_one_in=2))
    line.run(), line.run(), line.run(PIT, serial="SN\x1b[2J")
    assert [part["id"] for part in run("records", "find", "--class", "pit", "--verdict", "reject")["parts"]] == [3]
    assert run("records", "find", "--limit", "2")["next_after"] == 2
    for record in "12":
        run("records", "mark", record, "--should-be", "reject", "--class", "pit")
    assert run("records", "mark", "3", "--should-be", "accept")["evidence"] == "kept"
    assert len(run("records", "find", "--marked", "--id", "101")["parts"]) == 1
    assert "\x1b" not in (listed := run("records", "find", text=True)) and "[should be reject pit]" in listed
    counts = run("records", "export", "out")
    assert [counts[name] for name in ("good", "defective", "to_outline", "without_image")] == [1, 2, 2, 0]
    checked = run("data", "check", "out")
    assert [checked[name] for name in ("good", "defective", "unlabelled", "problems")] == [1, 2, 0, []]
    assert run("records", "unmark", "3")["should_be"] is None
    assert [change["via"] for change in run("audit")["changes"]] == ["command line"] * 5
    assert "before: verdict: accept" in run("audit", "--limit", "1", text=True)
    assert run("user", "list") == {"users": []}
