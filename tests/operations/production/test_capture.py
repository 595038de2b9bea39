import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.captures import recipe_of_capture
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.domain.errors import InputError, OperationError
from station.line.capture import writer as capturing
from station.line.capture.writer import CaptureWriter
from station.operations.production import capture
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.audit.audit_database import audit_entries
from station.store.images.captures import checked_folder_name, frame_name
from station.system.image_files import read_frame
from tests.kit import plate
from tests.store.inspected_parts import ENGINEER, station_in


@pytest.fixture
def context(tmp_path):
    return station_in(tmp_path)


def shots(seed, views=("top",)):
    return {view: plate(64, 48, seed=100 * seed + at) for at, view in enumerate(views)}


def take(context, name, parts, views=("top",), count=None):
    """Everything is offered before the thread starts, so no outcome depends on its speed."""
    writer = CaptureWriter(context, name, count or parts)
    for seed in range(parts):
        writer.add(shots(seed, views))
    writer.start()
    assert writer.stop(60)
    return writer.progress


def files(context, name="lid"):
    return [frame.file for frame in capture.open_capture(context, name).frames]


def test_frames_are_kept_without_loss_up_to_the_count_and_a_second_capture_adds_to_them(context):
    progress = take(context, "lid", 3, count=2)
    capture.sort_frame(context, ENGINEER, "lid", "unsorted/000002-top.png", "good")
    take(context, "lid", 1)

    assert (progress.kept, progress.lost, progress.is_done) == (2, 0, True)
    assert files(context) == ["unsorted/000001-top.png", "good/000002-top.png", "unsorted/000003-top.png"]
    assert np.array_equal(
        read_frame(capture.captured_frame_file(context, "lid", "good/000002-top.png")), shots(1)["top"]
    )


@pytest.mark.parametrize("name", ["brake-cylinder", "spool-scan"])
def test_a_capture_remembers_its_shots_and_nothing_of_the_old_product(context, name):
    old = load_recipe(RecipeLibrary.of(context).recipe(name)).recipe
    CaptureWriter(context, "lid", 1, old)

    blank = recipe_of_capture(context.folder / "captures" / "lid")

    own = {"regions", "calibration"}
    assert [view.model_dump(exclude=own) for view in blank.views] == [v.model_dump(exclude=own) for v in old.views]
    assert (blank.span_ms, blank.views[0].calibration, blank.views[0].regions[0].steps) == (old.span_ms, None, ())


def test_parts_beyond_the_memory_bound_are_counted(context, monkeypatch):
    monkeypatch.setattr(capturing, "MAX_WAITING_BYTES", 2 * 64 * 48)

    progress = take(context, "lid", 5)

    assert (progress.kept, progress.lost, progress.is_done) == (2, 3, False)
    assert capture.open_capture(context, "lid").lost == 3


def test_a_filling_disk_ends_the_capture_and_refuses_the_next(context, monkeypatch):
    free = iter([2**40, 2**40, 2**20, 2**20])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=next(free)))

    progress = take(context, "lid", 2, count=9)

    assert (progress.kept, progress.lost, progress.is_done, progress.problem) == (1, 1, True, "the disk is nearly full")
    with pytest.raises(OperationError, match="MiB free"):
        CaptureWriter(context, "lid", 1)


def test_a_part_is_kept_whole_or_not_at_all(context, monkeypatch):
    outcomes = iter([None, OSError(5, "Input/output error"), None, None])

    def fsync(file):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr("os.fsync", fsync)

    progress = take(context, "lid", 2, ("a", "b"))

    assert (progress.kept, progress.lost) == (1, 1)
    assert sorted(path.name for path in context.folder.glob("captures/lid/unsorted/*")) == [
        "000002-a.png",
        "000002-b.png",
    ]


@pytest.mark.parametrize("name", ["", "..", "../x", "a/b", "a\\b", "C:x", ".hidden", "aux", "x.", "a\nb", "n" * 61])
def test_a_name_that_is_no_plain_folder_is_refused(context, name):
    with pytest.raises(OperationError, match="cannot name a folder"):
        CaptureWriter(context, name, 1)
    assert not (context.folder / "captures").exists()


@given(st.text(max_size=70), st.text(min_size=1, max_size=100))
def test_no_name_leads_elsewhere(name, view):
    file = frame_name(1, view)
    assert not set(file) & set('/\\:*?"<>|\0') and len(file.encode()) < 250
    assert view == view.swapcase() or file.lower() != frame_name(1, view.swapcase()).lower()
    try:
        folder = checked_folder_name(name)
    except OperationError:
        return
    assert not set(folder) & set('/\\:*?"<>|\0') and folder == folder.strip(". ")


def test_sorting_moves_a_frame_with_its_labels_and_is_audited(context):
    take(context, "端盖", 1)
    folder = context.folder / "captures" / "端盖"
    (folder / "unsorted" / "000001-top.json").write_text("{}")

    moved = capture.sort_frame(context, ENGINEER, "端盖", "unsorted/000001-top.png", "bad", " 划痕 ")

    assert (moved.pile, moved.kind) == ("bad", "划痕")
    assert sorted(path.name for path in (folder / "bad" / "划痕").iterdir()) == ["000001-top.json", "000001-top.png"]
    assert [(each.before, each.after) for each in audit_entries(context, 5)] == [
        ("unsorted/000001-top.png", moved.file)
    ]


@pytest.mark.parametrize(
    ("file", "kind", "code"),
    [
        ("unsorted/000001-top.png", "../good", "bad_name"),
        ("unsorted/000001-top.png", "OK", "class_says_good"),
        ("unsorted/000001-top.png", "", "frame_exists"),
        ("../other/unsorted/000001-top.png", "", "no_such_frame"),
        ("station-capture.yaml", "", "no_such_frame"),
    ],
)
def test_a_wrong_sort_moves_nothing(context, file, kind, code):
    take(context, "lid", 1)
    take(context, "other", 1)
    (context.folder / "captures/lid/bad/000001-top.png").write_bytes(b"another")
    before = sorted(context.folder.glob("captures/**/*"))

    with pytest.raises(OperationError) as caught:
        capture.sort_frame(context, ENGINEER, "lid", file, "bad", kind)

    assert (caught.value.code, sorted(context.folder.glob("captures/**/*"))) == (code, before)


def move(folder, pattern, place):
    (folder / place).mkdir(exist_ok=True)
    for path in folder.glob(f"unsorted/{pattern}"):
        path.rename(folder / place / path.name)


@pytest.mark.parametrize("unlabelled", [None, "good"])
def test_teaching_reads_files_moved_by_hand_with_their_parts_and_never_the_unsorted(context, unlabelled):
    take(context, "ok", 5, ("top", "mask"))
    folder = context.folder / "captures" / "ok"
    for pattern, place in [("*1-*", "good"), ("*2-top*", "bad/crack"), ("*2-*", "good"), ("*3-*", "good/unsure")]:
        move(folder, pattern, place)

    labelled = read_labelled_folder(folder, unlabelled=unlabelled)
    parts = assign_parts(labelled.samples)

    labelled.require_clean()
    assert sorted((sample.part, sample.label) for sample in parts.samples) == [
        *[("ok/000001", "good")] * 2,
        ("ok/000002", "crack"),
        ("ok/000002", "good"),
    ]
    assert (labelled.task, parts.source) == ("classification", "parts.csv")
    assert all(sample.rendered for sample in parts.samples)
    assert "6 images are not sorted" in labelled.notes[-1]
    assert capture.open_capture(context, "ok").counts == {"unsorted": 6, "good": 3, "bad": 1}


def test_good_frames_alone_make_an_anomaly_task_whichever_folder_is_given(context):
    take(context, "lid", 3)
    folder = context.folder / "captures" / "lid"
    move(folder, "*[12]-*", "good")

    for given_folder in (folder, folder / "good", folder.parent):
        labelled = read_labelled_folder(given_folder, unlabelled="good")
        assert (labelled.task, [sample.part for sample in labelled.samples]) == (
            "anomaly",
            ["lid/000001", "lid/000002"],
        )
    with pytest.raises(InputError, match="no images that are sorted"):
        read_labelled_folder(folder / "unsorted", unlabelled="good")
