"""The feature model, with its pretrained weights and a small grid."""

import re

import cv2
import numpy as np
import onnx
import pytest
import torch

from station.datasets.parts import assign_parts
from station.datasets.reading import read_labelled_folder
from station.system import NoProgress
from station.training.anomaly import fitting as compact_fitting
from station.training.anomaly.fitting import as_batch
from station.training.data.example import TrainingExample
from station.training.data.training_set import TrainingSet
from station.training.features import good_patches
from station.training.features.fitting import fit_feature_models
from station.training.features.good_patches import ImagePatches, PatchBank, mean_with_next_highest
from station.training.features.sizing import grid_for
from station.training.networks.backbone import Backbone
from station.training.run.plan import TrainingPlan, choose_splits
from station.training.run.training_record import TrainingRecord
from station.vision.findings import Tiles
from station.vision.tasks import ClassificationTask
from tests.kit import OIL, RUST, colour_plate
from tests.training.plates import labelled_plates, train

pytestmark = pytest.mark.slow
HOLES = [(28, 28), (84, 28), (28, 84), (84, 84)]


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(compact_fitting, "_STEPS", 20)
    monkeypatch.setattr(compact_fitting, "_MAX_COPIES", 2)


def drilled(seed, missing=None):
    rng = np.random.default_rng(seed)
    image = cv2.GaussianBlur(rng.normal(140, 25, (112, 112)), (0, 0), 1).astype(np.uint8)
    for hole in (each for n, each in enumerate(HOLES) if n != missing):
        cv2.circle(image, np.add(hole, rng.integers(-2, 3, 2)).tolist(), 6, 30, -1)
    return image


def fitted(images, labels=None, classes=(), tiles=None):
    labels = labels or ["good"] * len(images)
    examples = [
        TrainingExample(image, 1, label, str(n)) for n, (image, label) in enumerate(zip(images, labels, strict=True))
    ]
    backbone, grid = Backbone(channels=3 if images[0].ndim == 3 else 1), grid_for(64, (112, 112))
    (model,), trial = fit_feature_models(
        examples, [range(len(images))], classes, grid, backbone, 0, tiles or Tiles(), NoProgress()
    )
    return model, trial


def test_good_parts_alone_find_which_of_four_holes_is_missing():
    model, _ = fitted([drilled(n) for n in range(16)])
    worst_good = max(model(as_batch(drilled(n))).max() for n in range(100, 106))
    for missing, (x, y) in enumerate(HOLES):
        scores = model(as_batch(drilled(200 + missing, missing)))[0, 0]
        assert scores[y // 8, x // 8] > max(0.5, worst_good)


def test_each_tile_of_a_large_region_has_its_own_holes():
    def wide(seed, missing=None):
        image = np.full((128, 224), 140, np.uint8)
        image[8:120, :112] = drilled(seed, missing)
        return cv2.rectangle(image, (170, 50), (200, 70), 40, -1)

    model, _ = fitted([wide(n) for n in range(12)], tiles=Tiles(size=128, overlap=32))

    def lacking(tile):
        return model.template(model.transformer(as_batch(tile))).max()

    assert max(lacking(wide(50)[:, :128]), lacking(wide(50)[:, 96:])) < 1 < lacking(wide(51, missing=2)[:, :128])


def test_a_fold_that_holds_all_good_images_is_not_checked(tmp_path):
    data = labelled_plates(tmp_path / "data", None, 24)
    (data / "parts.csv").write_text(re.sub(r"part\d+,good", "master,good", (data / "parts.csv").read_text()))
    samples = assign_parts(read_labelled_folder(data).samples).samples
    plan = TrainingPlan("new", tmp_path, ClassificationTask(), Backbone(), patches=49)
    examples = {sample: TrainingExample(np.empty(0), 1, sample.label, sample.part) for sample in samples}
    splits, (note,) = choose_splits(plan, samples, TrainingSet(examples))
    assert len(splits) == 4 and "it needs 3 good images" in note


def test_good_parts_alone_tell_rust_from_oil_of_the_same_grey():
    def stained(seed, colour):
        box = np.random.default_rng(seed).integers((8, 8, 20, 20), (60, 60, 28, 28)).tolist()
        return colour_plate(96, 96, (*box, colour), seed=seed)

    model, _ = fitted([stained(n, OIL) for n in range(12)])
    oil, rust = ([model(as_batch(stained(n, colour))).max() for n in range(50, 54)] for colour in (OIL, RUST))
    assert min(rust) > max(oil)


def test_wrong_labels_do_not_hide_a_defect_that_good_parts_alone_show():
    model, trial = fitted([drilled(n) for n in range(20)], ["good"] * 14 + ["dent"] * 6, ["dent"])
    worst_good = max(model(as_batch(drilled(n)))[0][0, 1] for n in range(100, 106))
    assert trial.with_labels >= trial.without
    assert model(as_batch(drilled(200, missing=1)))[0][0, 1] > worst_good


def test_one_defective_image_only_names_the_defect():
    model, trial = fitted([*map(drilled, range(8)), drilled(8, missing=0)], ["good"] * 8 + ["b"], ["a", "b"])
    probabilities, heat = model(as_batch(drilled(9, missing=3)))
    assert (trial.weight, probabilities.argmax(), heat.shape[1]) == (0, 2, 2)
    assert "did not make the model better" in trial.as_text()


def test_class_folders_give_an_exported_model_that_names_defects(tmp_path):
    data = labelled_plates(tmp_path / "data", None, 36)
    result = train(data, tmp_path, backbone=Backbone(), steps=None, patches=49, hold_out="1")

    figures = result.evaluation.as_json()
    assert (figures["auroc"], figures["escapes"]["count"]) == (1, 0)
    assert all(set(names) == {kind} for kind, names in figures["confusion"].items() if kind != "good")
    assert TrainingRecord.read(tmp_path / "models/new").options["patches"] == 49
    assert "dinov2" in (tmp_path / "models/new/card.md").read_text()
    onnx.checker.check_model(model := tmp_path / "models/new/model.onnx")
    assert model.stat().st_size < 60e6


def test_a_bank_that_is_too_small_for_all_patches_keeps_the_rare_ones(monkeypatch):
    monkeypatch.setattr(good_patches, "BANK_PATCHES", 160)
    monkeypatch.setattr(good_patches, "_RANDOM_PATCHES", 100)
    torch.manual_seed(0)
    features = 0.01 * torch.randn(20, 1, 4, 100, 96)
    features[7, 0, :, 3] += 1
    bank = PatchBank([ImagePatches(own, torch.ones(1, 100) > 0, str(n), "good") for n, own in enumerate(features)])
    rare = ImagePatches(features[7], torch.ones(1, 100) > 0, "7", "good")
    assert bank(features[7, 0])[3] < 1 and bank.distances_as_unseen(rare)[0, 3] > 300


def test_a_score_becomes_the_mean_of_itself_and_the_next_lower_ones():
    assert mean_with_next_highest(torch.tensor([2.0, 9, 0, 4]), 3).tolist() == pytest.approx([2 / 3, 5, 0, 2])
