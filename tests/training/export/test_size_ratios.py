"""Teaching measures how much too small a model measures, so that a size rule still stops an oversize defect."""

import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.datasets.sample import MarkedDefect, Sample
from station.domain.frame import Frame
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.system.stopwatch import Stopwatch
from station.training.export import size_ratios
from station.vision.models.manifest import Manifest
from tests.kit import plate, write_recipe
from tests.vision.defects.test_sizes import answer_of, shrunk
from tests.vision.toys import StandIn, write_own

PIT = (100, 60, 80, 60)


def train(folder, monkeypatch, task, answer, marks, original=None, **region):
    """The manifest and the notes, and the verdict on a pit that is just over its limit."""
    write_own(folder, "own", {"task": task, "classes": ["pit", "burr"]})
    rules = [{"class": "pit", "verdict": "reject", "length_px": 99}]
    recipe = write_recipe(folder, region={"model": "own", "rules": rules, **region})

    def pipeline(loaded_recipe, inference):
        return Pipeline(loaded_recipe, inference, {"own": StandIn(answer)})

    monkeypatch.setattr(size_ratios, "Pipeline", pipeline)
    write_image(folder / "0.png", frame := plate(400, 256, (*PIT, 0)))
    samples = [Sample(folder / "0.png", (400, 256), "0", "pit", tuple(marks))]
    notes = size_ratios.add_size_ratios(
        load_recipe(recipe), [folder / "models/own"], samples, original, InferenceConfig()
    )
    loaded_recipe = load_recipe(recipe)
    verdict = pipeline(loaded_recipe, InferenceConfig()).inspect({"top": Frame(frame)}, Stopwatch()).verdict
    return loaded_recipe.models["own"].manifest, notes, verdict


def outlined(box, kind="pit"):
    return MarkedDefect(kind, box, np.ones(box[:1:-1], bool))


@pytest.mark.parametrize("mark", [outlined(PIT), MarkedDefect("pit", PIT), outlined(PIT, "burr")])
def test_a_model_that_measures_too_short_gets_a_lower_ratio(tmp_path, monkeypatch, mark):
    manifest, notes, verdict = train(tmp_path, monkeypatch, "boxes", shrunk(0.5), [mark])
    assert manifest.size_ratio == {"pit": 0.45} and verdict == Verdict.REJECT
    assert "45% of a length limit" in notes[0] and "at least 50%" in notes[0] and "not checked" in notes[1]


def test_a_model_that_measures_truly_keeps_the_default(tmp_path, monkeypatch):
    missed = outlined((300, 200, 30, 30))
    manifest, notes, _ = train(tmp_path, monkeypatch, "boxes", shrunk(1), [outlined(PIT), missed])
    assert (manifest.size_ratio, manifest.area_ratio) == ({}, {}) and "found 1 as pit" in notes[0]


def test_a_map_that_is_too_narrow_lowers_only_the_area_ratio(tmp_path, monkeypatch):
    def narrow(image):
        return answer_of("segmentation")(np.where(np.arange(len(image))[:, None] < 90, image, 128))

    manifest, _, _ = train(tmp_path, monkeypatch, "segmentation", narrow, [outlined(PIT)])
    assert (manifest.size_ratio, manifest.area_ratio) == ({}, {"pit": 0.45})


@pytest.mark.parametrize(
    "step",
    [
        {"step": "ignore", "rectangle": [120, 0, 200, 256]},
        {"step": "rectangle", "x": 0, "y": 0, "width": 120, "height": 256},
    ],
)
def test_a_label_that_is_only_partly_inspected_is_not_compared(tmp_path, monkeypatch, step):
    manifest, _, _ = train(tmp_path, monkeypatch, "boxes", shrunk(1), [outlined(PIT)], steps=[step])
    assert (manifest.size_ratio, manifest.area_ratio) == ({}, {})


def test_a_slim_copy_keeps_a_lowered_ratio_but_not_a_raised_one(tmp_path, monkeypatch):
    original = Manifest(task="boxes", classes=("pit", "burr"), size_ratio={"pit": 0.95, "burr": 0.57})
    manifest, _, _ = train(tmp_path, monkeypatch, "boxes", shrunk(1), [outlined(PIT)], original)
    assert (manifest.size_ratio, manifest.area_ratio) == ({"burr": 0.57}, {})
