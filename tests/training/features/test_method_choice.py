"""Which method the time budget allows."""

import numpy as np
import pytest

from station.config import InferenceConfig
from station.domain import GREY_8_BIT, InputError
from station.recipe import Recipe, find_recipe
from station.system import NoProgress
from station.training.data.example import TrainingExample
from station.training.data.training_set import TrainingSet
from station.training.features import sizing
from station.training.features.sizing import grid_for, patches_within
from station.training.networks.backbone import Backbone
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.proposal.time_budget import model_budget_ms
from station.training.run import method_choice
from station.training.run.method_choice import with_method
from station.training.run.plan import TrainingPlan
from station.vision.models import Manifest
from station.vision.tasks.table import task_named

REGION = {"name": "part", "model": "new"}


def proposal_of(*regions, **view):
    view = {"name": "top", "camera": "main", "exposure_us": 100, "regions": regions or [REGION], **view}
    return ProposedRecipe(Recipe.model_validate({"number": 1, "views": [view]}), None, [(0, 0)], {})


@pytest.mark.parametrize(
    ("proposal", "part_ms", "beside", "share"),
    [
        (proposal_of(), None, False, 1),
        (proposal_of(), 100, False, 1 / 5),
        (proposal_of(), None, True, 1 / 2),
        (proposal_of(REGION, {"name": "rim", "model": "other"}), None, False, 1 / 2),
        (proposal_of(line_scan={"lines": 4000, "rate_hz": 10_000}), None, False, 1 / 5),
        (proposal_of(line_scan={"lines": 4000}), 250, False, 1 / 2),
    ],
)
def test_the_models_share_the_time_that_the_scan_leaves(proposal, part_ms, beside, share):
    assert model_budget_ms(proposal, part_ms, beside=beside) == pytest.approx(310 * share)


def test_the_nests_of_a_tray_and_repeated_views_share_the_time():
    tray, cylinder = (ProposedRecipe.starting_from(find_recipe(name), None) for name in ("tray", "brake-cylinder"))
    assert [model_budget_ms(each, 500, beside=False) for each in (tray, cylinder)] == pytest.approx([310 / 4, 310 / 6])


def chosen(monkeypatch, tmp_path, proposal=None, good=8, task="anomaly", **options):
    """One patch takes a millisecond, and a model needs 100 of them."""
    monkeypatch.setattr(method_choice, "patches_within", lambda ms, *_: round(ms) * (ms >= 100))
    data = TrainingSet({n: TrainingExample(np.zeros((64, 64), np.uint8), 1, "good", str(n)) for n in range(good)})
    plan = TrainingPlan("new", tmp_path, task_named(task), **{"backbone": Backbone()} | options)
    plan, notes = with_method(plan, data, proposal or proposal_of(), GREY_8_BIT, NoProgress())
    return plan.patches, " ".join(notes)


@pytest.mark.parametrize(
    ("options", "patches", "note"),
    [
        ({}, 310, "may take 310 ms"),
        ({"task": "classification", "budget_ms": 1000}, 620, "--patches 620"),
        ({"budget_ms": 50}, 0, "too short on this PC"),
        ({"proposal": proposal_of(line_scan={"lines": 4000})}, 0, "how long a scan takes"),
        ({"patches": 200}, 200, ""),
        ({"task": "classification", "steps": 200}, 0, ""),
        ({"task": "segmentation"}, 0, ""),
        ({"backbone": Backbone(pretrained=False)}, 0, ""),
        ({"good": 5}, 0, "needs 6 good images"),
    ],
)
def test_the_feature_model_is_chosen_where_it_can_be_taught_and_fits(monkeypatch, tmp_path, options, patches, note):
    found, notes = chosen(monkeypatch, tmp_path, **options)
    assert found == patches and note in notes


def test_weights_of_another_network_give_a_compact_model_and_say_what_is_missing(monkeypatch, tmp_path):
    monkeypatch.setattr(Backbone, "_from_files", lambda *_: None)
    patches, notes = chosen(monkeypatch, tmp_path, backbone=Backbone(files=(tmp_path / "model.safetensors",)))
    assert patches == 0 and "second --backbone" in notes


def test_patches_are_refused_for_outlines(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="--patches is for the tasks"):
        chosen(monkeypatch, tmp_path, task="segmentation", patches=100)


@pytest.mark.slow
def test_the_tiles_share_the_time_that_the_compact_network_leaves(monkeypatch):
    def clock(runner, image):
        """The compact network takes 40 ms, and the transformer 1 ms for each patch."""
        return image.shape[1] / 14 if len(image) == 14 else 40

    monkeypatch.setattr(sizing, "_shortest_ms", clock)
    monkeypatch.setattr(sizing, "fit_anomaly", lambda *_: [None])
    monkeypatch.setattr(sizing, "as_onnx", lambda *_: b"")
    monkeypatch.setattr(sizing, "OnnxRunner", lambda *_: None)
    manifest = Manifest(task=task_named("anomaly"), classes=("anomaly",))

    def patches(budget_ms, side, tiles=1):
        images = [np.zeros((side, side), np.uint8)] * tiles
        return patches_within(budget_ms, images, manifest, Backbone(pretrained=False), InferenceConfig())

    assert [patches(500, 800), patches(500, 800, 2), patches(130, 800), patches(5000, 140)] == [450, 200, 0, 200]


@pytest.mark.parametrize("shape", [(300, 300), (400, 1024), (1264, 504), (16, 2048), (8, 8)])
@pytest.mark.parametrize("patches", [36, 100, 670, 1600])
def test_a_grid_uses_most_of_its_patches_and_follows_the_long_side(patches, shape):
    grid = grid_for(patches, shape)
    assert 0.85 * patches <= grid.patches <= patches and min(grid.rows, grid.columns) >= 2
    assert (grid.rows > grid.columns) == (shape[0] > shape[1])


@pytest.mark.parametrize(
    ("view", "region_ms", "budget_ms", "deadline_ms"),
    [
        ({}, 330, None, 500),
        ({}, 450, None, 900),
        ({}, 60, 100, 500),
        ({}, 372, 1200, 1200),
        ({"line_scan": {"lines": 4000, "rate_hz": 10_000}}, 310, 500, 900),
        ({"line_scan": {"lines": 4000, "rate_hz": 10_000}}, 150, None, 700),
        ({"line_scan": {"lines": 4000}}, 310, 500, 1000),
    ],
)
def test_the_deadline_leaves_time_for_the_scan_and_the_budget(view, region_ms, budget_ms, deadline_ms):
    assert proposal_of(**view).with_time_for(region_ms, budget_ms).recipe.deadline_ms == deadline_ms
