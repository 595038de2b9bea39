import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.training_digests import read_training_digests
from station.domain.errors import CheckFailed, InputError
from station.domain.frame import Frame
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.system.stopwatch import Stopwatch
from station.training.export import onnx_export
from station.training.networks import backbone
from tests.kit import json_lines, plate, region_of, station, view_of, write_recipe
from tests.training.plates import RecordingListener, labelled_plates, train


def judged(recipe, frame):
    return Pipeline(load_recipe(recipe), InferenceConfig()).inspect({"top": Frame(frame)}, Stopwatch())


@pytest.mark.parametrize(
    ("form", "asked", "task"),
    [
        ("polygon", {}, "segmentation"),
        ("polygon", {"task": "instances"}, "instances"),
        ("rectangle", {}, "boxes"),
        (None, {}, "classification"),
    ],
)
def test_each_task_learns_and_places_a_new_defect_at_another_size(tmp_path, form, asked, task):
    result = train(labelled_plates(tmp_path / "data", form), tmp_path, steps=80, hold_out="1", **asked)

    assert result.manifest.task.name == task
    assert result.evaluation.as_json()["auroc"] == 1
    bad = judged(result.plan.recipe_file, plate(151, 117, (110, 30, 20, 18, 10), seed=99))
    good = judged(result.plan.recipe_file, plate(151, 117, seed=99))
    assert bad.verdict == Verdict.REJECT and bad.score > 1.5 * good.score
    x, y, width, height = bad.defects[0].box
    assert bad.defects[0].kind == "pit" and x < 130 and x + width > 110 and y < 48 and y + height > 30
    assert width * height < 0.5 * 151 * 117
    assert not load_recipe(result.plan.recipe_file).regions_without_appearance and result.damage.total.caught > 55


def test_the_command_leaves_what_evaluate_needs_to_repeat_its_figures(tmp_path):
    data = labelled_plates(tmp_path / "plates")
    teach = ("teach", data, "--steps", 20, "--check-folds", 1, "--no-pretrained", "--json")

    (result,) = json_lines(station(*teach, cwd=tmp_path))

    (again,) = json_lines(station("evaluate", data, "--recipe", "plates", "--json", cwd=tmp_path))
    assert again["judged_by_fold_models"] == 6 and again["seen_left_out"] == 18
    assert (again["auroc"], again["escapes"]) == (result["held_out"]["auroc"], result["held_out"]["escapes"])
    assert "<svg" in (tmp_path / result["report"]).read_text("utf-8")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["models", "plates", "recipes"]


def test_no_model_has_seen_a_part_of_the_fold_that_it_judges(tmp_path, two_threads):
    data = labelled_plates(tmp_path / "data", count=12)
    parts = (data / "parts.csv").read_text()
    (data / "parts.csv").write_text(parts.replace("part7,", "part1,").replace("part8,", "part2,"))
    folder = train(data, tmp_path, check_folds=2).plan.model_folder
    samples = assign_parts(read_labelled_folder(data).samples).samples

    assert read_training_digests(folder) == {sample.digest for sample in samples}
    for fold in ("1", "2"):
        seen = read_training_digests(folder / "folds" / fold)
        sides = [{sample.part for sample in samples if (sample.digest in seen) == side} for side in (True, False)]
        assert sides[0] and sides[1] and not sides[0] & sides[1]


def test_an_interrupted_run_resumes_to_the_very_same_model(tmp_path):
    data = labelled_plates(tmp_path / "data", count=6)
    whole = train(data, tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "b", progress=RecordingListener(interrupt_at=12))
    assert not list((tmp_path / "b").glob("[mr]*/*"))
    progress = RecordingListener()

    resumed = train(data, tmp_path / "b", progress=progress)

    assert ("Resuming 1 model on the CPU", 20, 12) in progress.stages or torch.cuda.is_available()
    models = [load_recipe(each.plan.recipe_file).model_versions for each in (whole, resumed)]
    assert models[0] == models[1] or torch.cuda.is_available()


def test_changed_labels_or_a_damaged_checkpoint_start_afresh(tmp_path):
    data = labelled_plates(tmp_path / "data", count=6)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path, progress=RecordingListener(interrupt_at=4))
    (data / "1.json").write_text((data / "4.json").read_text().replace("4.png", "1.png"))

    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path, progress=(progress := RecordingListener(interrupt_at=4)))

    assert progress.stages[-1][1:] == (20, 0) and "is not used" in progress.notes[-1]
    for checkpoint in tmp_path.glob(".teaching-new/*.pt"):
        checkpoint.write_bytes(checkpoint.read_bytes()[:999])
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path, progress=(progress := RecordingListener(interrupt_at=4)))
    assert progress.stages[-1][1:] == (20, 0)


def test_an_export_that_judges_differently_delivers_nothing(tmp_path, monkeypatch):
    class Deaf(torch.nn.Module):
        """Right on the reference pattern, and wrong on the plates."""

        def __init__(self, network):
            super().__init__()
            self.network = network

        def forward(self, image):
            defect, classes = self.network(image)
            return defect * (image.max() < 240) * (image.min() > 12), classes

    honest = onnx_export.as_onnx
    monkeypatch.setattr(onnx_export, "as_onnx", lambda module, manifest: honest(Deaf(module).eval(), manifest))
    with pytest.raises(CheckFailed, match=r"\.png: the export changes the result"):
        train(labelled_plates(tmp_path / "data", count=6), tmp_path)
    assert not list(tmp_path.glob("[mr]*/*"))


def test_one_region_is_taught_and_the_rest_of_the_recipe_still_loads_elsewhere(tmp_path):
    rules = [
        {"class": "burr", "verdict": "rework", "score": 0.9, "area_px": 30},
        {"class": "gone", "verdict": "reject"},
    ]
    regions = [region_of(), region_of(name="rim", model="to-come", rules=rules)]
    recipe = write_recipe(tmp_path / "line", views=[view_of(regions=regions, calibration="cam")])
    write_yaml(
        tmp_path / "line/calibration/cam.yaml", {"serial": "1", "width": 96, "height": 96, "mm_per_pixel": [0.1, 0.1]}
    )
    write_recipe(tmp_path / "out", "other")
    (tmp_path / "out/models/toy/model.onnx").write_bytes(b"another model of that name")
    data = labelled_plates(tmp_path / "data", count=6)
    with pytest.raises(InputError, match="top/face, top/rim"):
        train(data, tmp_path / "out", recipe)

    loaded_recipe = load_recipe(
        train(data, tmp_path / "out", recipe, "rim", progress := RecordingListener()).plan.recipe_file
    )

    face, rim = loaded_recipe.recipe.views[0].regions
    assert loaded_recipe.recipe.number == 8 and rim.model == "new"
    assert loaded_recipe.models[face.model].read() == (tmp_path / "line/models/toy/model.onnx").read_bytes()
    assert [(rule.kind, rule.verdict, rule.score, rule.area_px) for rule in rim.rules] == [
        ("burr", "rework", 0.9, 30),
        ("pit", "reject", None, None),
    ]
    assert any("Rule 2 of the recipe is left out" in note for note in progress.notes)
    assert any("Rule 1 of the new recipe keeps its score of 0.9" in note for note in progress.notes)


def test_an_anomaly_model_beside_a_trained_one_catches_what_that_one_cannot_see(tmp_path, short_fitting):
    (tmp_path / "good").mkdir()
    for n in range(24):
        write_image(tmp_path / f"good/{n}.png", plate(128, 128, seed=n))
    recipe = write_recipe(tmp_path)
    odd = plate(128, 128, *[(40 + 8 * n, 40, 4, 48, 62 + 130 * (n % 2)) for n in range(6)], seed=99)
    assert judged(recipe, odd).verdict == Verdict.ACCEPT

    result = train(tmp_path / "good", tmp_path, recipe, beside=True, check_folds=4)

    assert judged(result.plan.recipe_file, odd).verdict == Verdict.REWORK
    assert judged(result.plan.recipe_file, plate(128, 128, (9, 9, 20, 20, 0))).verdict == Verdict.REJECT
    assert judged(result.plan.recipe_file, plate(128, 128, seed=3)).verdict == Verdict.ACCEPT


@pytest.mark.parametrize(
    ("form", "settings", "message"),
    [
        ("rectangle", {"task": "segmentation"}, "the labels are boxes"),
        (None, {"task": "boxes"}, "no label marks a defect"),
        ("polygon", {"hold_out": "9"}, "the folds 1, 2, 3, 4"),
    ],
)
def test_what_cannot_be_taught_is_refused_before_training(tmp_path, form, settings, message):
    with pytest.raises(InputError, match=message):
        train(
            labelled_plates(tmp_path / "data", form, 6),
            tmp_path,
            progress=RecordingListener(interrupt_at=1),
            **settings,
        )


def test_nothing_is_overwritten(tmp_path):
    data = labelled_plates(tmp_path / "data", count=6)
    write_recipe(tmp_path, "new")
    with pytest.raises(InputError, match="exists already"):
        train(data, tmp_path)
    with pytest.raises(InputError, match="Choose another --out"):
        train(data, data / "parts.csv")


def test_a_backbone_file_takes_the_place_of_the_download(tmp_path):
    weights = timm.create_model(backbone.MOBILENET).state_dict()
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "notes.safetensors").write_text("not weights")

    loaded = backbone.Backbone(files=(tmp_path / "model.safetensors",)).create()

    np.testing.assert_allclose(loaded.conv_stem.weight.detach(), weights["conv_stem.weight"].sum(1, keepdim=True))
    with pytest.raises(InputError, match=r"notes\.safetensors: this is not the model\.safetensors of"):
        backbone.Backbone(files=(tmp_path / "notes.safetensors",)).create()
