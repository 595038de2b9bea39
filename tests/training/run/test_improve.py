"""`station improve` on a station whose model was taught for a few steps."""

import json
import shutil

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from station.cli.main import app
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.training_digests import read_training_digests
from station.domain.errors import InputError
from station.domain.result import Verdict
from station.operations.improvement.comparison import ModelComparison
from station.recipe.loading import load_recipe
from station.store.audit.marks import VerdictMark, set_mark
from station.system.image_files import read_frame, write_image
from station.training.data.training_set import build_training_set
from station.training.networks.backbone import Backbone
from station.training.networks.table import COMPACT_NETWORKS
from station.training.optimise.slim.loading import load_for_training
from station.training.run import training_run
from station.vision.models.model_files import load_model
from station.vision.tasks.table import task_named
from tests import trays
from tests.kit import plate
from tests.store.inspected_parts import ENGINEER, Inspection, station_in
from tests.training.plates import labelled_plates, stained_plates, train


@pytest.fixture(autouse=True)
def no_damage_test(monkeypatch):
    monkeypatch.setattr(training_run, "run_held_out_damage_tests", lambda *_: [])
    monkeypatch.setattr(training_run, "add_appearance_checks", lambda *_, slim: "No appearance check.")


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def test_marked_parts_and_new_images_improve_a_recipe_that_keeps_its_number_and_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = stained_plates(tmp_path / "pictures")
    run("teach", pictures, "--name", "plate", "--steps", 20, "--batch", 4, "--no-pretrained", "--check-folds", 2)
    file = tmp_path / "recipes" / "plate.yaml"
    file.write_text(text := "# Ask Li first\n" + file.read_text().replace("verdict: reject", "verdict: rework"))
    line, before = Inspection(station_in(tmp_path)), load_recipe(file)
    assert json.loads(run("improve", "plate", "--json"))["result"] == "nothing_new"

    wrongly_good = read_frame(pictures / "0.png", before.recipe.views[0].layout)
    set_mark(line.context, ENGINEER, line.run(frames={"top": wrongly_good}), VerdictMark(Verdict.REJECT, "dent", "top"))
    (tmp_path / "more" / "good").mkdir(parents=True)
    write_image(tmp_path / "more" / "good" / "new.png", wrongly_good[::-1])
    shutil.copy(pictures / "3.png", tmp_path / "more" / "good" / "copy.png")
    monkeypatch.setattr(ModelComparison, "why_worse", "it is a test")
    assert run("improve", "plate", "--add", "more", code=1).startswith("The new model is worse")
    assert file.read_text() == text

    done = json.loads(run("improve", "plate", "--add", "more", "--even-if-worse", "--json"))
    after = load_recipe(file)
    assert done["images"] == {"total": 25, "marked": 1, "added": 1, "relabelled": 1, "removed": 0}
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["plate", "plate-v2"]
    assert file.read_text().startswith("# Ask Li first") and after.recipe.number == before.recipe.number
    old, new = (each.recipe.views[0].regions[0] for each in (before, after))
    assert (new.model, new.steps, new.rules[:-1], new.rules[-1].kind) == ("plate-v2", old.steps, old.rules, "dent")
    assert after.models["plate-v2"].manifest.input.needs_colour
    # The present model has two fold models, so only half of its parts are unseen by one of them.
    assert done["before"]["images"] == done["after"]["images"] == 13
    for fold in "12":
        inherited, seen = (
            read_training_digests(tmp_path / "models" / n / "folds" / fold) for n in ("plate", "plate-v2")
        )
        assert inherited <= seen < read_training_digests(tmp_path / "models" / "plate-v2")

    assert json.loads(run("improve", "plate", "--add", "more", "--json"))["result"] == "nothing_new"
    pictures.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="pictures, which is missing"):
        run("improve", "plate")
    run("recipe", "restore", "plate")
    assert file.read_text() == text and load_recipe(file).version == before.version


@pytest.mark.parametrize(("form", "task"), [("polygon", "instances"), (None, "classification")])
def test_training_goes_on_from_the_weights_also_with_a_new_class(tmp_path, form, task):
    train(labelled_plates(tmp_path / "data", form, count=6), tmp_path, task=task, batch=2)
    files = load_model(tmp_path / "models" / "new" / "manifest.yaml")
    classes, image = files.manifest.classes, torch.randn(1, 1, 64, 64)

    def logits(names):
        network = load_for_training(files, names)
        return network.cell_logits(image)[1] if form else network.heads(network.trunk(image))[0][0].flatten(1).T

    assert torch.allclose(
        logits([classes[0], "crack", *classes[1:]])[:, [0, *range(2, len(classes) + 1)]], logits(classes), atol=1e-5
    )


@pytest.mark.parametrize("task", ["segmentation", "boxes"])
def test_a_sorted_image_raises_the_highest_score_and_is_never_shown_as_good(tmp_path, task):
    data = labelled_plates(tmp_path / "data", count=6)
    (data / "1.json").unlink()
    write_image(data / "1.png", plate(200, 150, (150, 100, 12, 12, 10)))
    region = load_recipe(trays.write_tray_recipe(tmp_path)).recipe.views[0].regions[0].model_copy(update={"steps": ()})
    samples = read_labelled_folder(data).samples
    examples = build_training_set(samples, region, task_named(task), tmp_path, lambda: None, with_sorted=True).examples
    network = COMPACT_NETWORKS[task_named(task)](["burr", "pit"], Backbone(pretrained=False)).eval()
    sampler, random = network.sampler(list(examples.values()), 2), np.random.default_rng(0)
    example = sampler.sorted_defects.draw(random)
    assert example.label == "pit" and example not in sampler.examples and len(sampler.examples) == 5

    before = network.cell_logits(network.images([example.warped(np.eye(3), (200, 152))]))[0].max()
    network.sorted_loss(example, random).backward()
    torch.optim.SGD(network.parameters(), 0.01).step()
    assert network.cell_logits(network.images([example.warped(np.eye(3), (200, 152))]))[0].max() > before


def test_each_part_of_a_tray_is_one_example_and_is_held_out_with_its_frame(tmp_path):
    (view,) = load_recipe(trays.write_tray_recipe(tmp_path)).recipe.views
    good, bad = trays.part(), trays.part((20, 20, 8, 8, 5))
    frames = {
        "good/a": (good, good, None, good),
        "pit/one": (None, bad),
        "pit/two": (good, bad),
        "pit/drawn": (bad, good),
    }
    for name, contents in frames.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(tmp_path / "data" / f"{name}.png", trays.tray(*contents))
    shape = {"label": "pit", "shape_type": "rectangle", "points": [[53, 53], [61, 61]]}
    (tmp_path / "data/pit/drawn.json").write_text(json.dumps({"imagePath": "drawn.png", "shapes": [shape]}))
    samples = read_labelled_folder(tmp_path / "data").samples

    data = build_training_set(samples, view.regions[0], task_named("classification"), tmp_path, lambda: None, view=view)

    found = [(sample.image.stem, each.label, bool(each.image.min() < 20)) for sample, each in data.examples.items()]
    assert found == [
        *[("a", "good", False)] * 3,
        ("drawn", "pit", True),
        ("drawn", "good", False),
        ("one", "pit", True),
    ]
    assert "which part in the frame is defective: two.png" in data.notes[0]
    assert len(data.with_positions(samples[:1]) & data.examples.keys()) == 3
