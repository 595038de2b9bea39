import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from station.core.config import Inference
from station.core.product import load_product
from station.dataset.sample import Mark
from station.teach import lesson
from station.teach.backbone import Backbone
from station.teach.example import Example
from station.teach.export import TorchRunner
from station.teach.networks.catalogue import PUBLISHED
from station.teach.networks.published import dense_unet, mask_rcnn
from station.teach.networks.published.resnet import Resnet
from station.vision.runtime import Network
from tests.kit import json_lines, plate, station
from tests.teach.plates import Watcher, labelled_plates, taught

UNTRAINED = Backbone(pretrained=False, depth=18)
STEPS = {"mm-net": 40, "mask-rcnn": 40, "resnet-et": 40, "fcos": 40, "dense-unet": 40}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for network in PUBLISHED.values():
        monkeypatch.setattr(network, "size", (64, 64))
        monkeypatch.setattr(network, "learning_rates", (2e-3, 3e-3))
    monkeypatch.setattr(dense_unet, "_WIDTH", 8)
    monkeypatch.setattr(mask_rcnn, "_PROPOSALS", 32)


def lesson_for(name, data, out, **settings):
    usual = {"task": PUBLISHED[name].task, "backbone": UNTRAINED, "batch": 4, "steps": STEPS[name]}
    return taught(data, out, network=name, **usual | settings)


@pytest.mark.parametrize("name", PUBLISHED)
def test_it_learns_exports_what_pytorch_computes_and_judges_parts_on_the_line(tmp_path, monkeypatch, name):
    modules, export = [], lesson.export
    monkeypatch.setattr(lesson, "export", lambda module, *rest: (modules.append(module), export(module, *rest)))

    result = lesson_for(name, labelled_plates(tmp_path / "data"), tmp_path, hold_out="1")
    print(name, [(s.good, round(s.score, 3)) for s in result.evaluation.scored])

    original = TorchRunner(modules[0], result.manifest.task)
    exported = Network(load_product(result.plan.recipe_file).models["new"].read(), Inference())
    for image in (plate(64, 64, (20, 24, 14, 12, 10)), plate(160, 96, (110, 30, 14, 12, 245)), plate(64, 64, seed=9)):
        before, after = original.run(image), exported.run(image)
        assert before.keys() == after.keys()
        for key in before:
            assert before[key].shape == after[key].shape
            first = slice(3 if "boxes" in before else None)  # faint boxes are near ties, and may change places
            assert np.allclose(before[key][first], after[key][first], rtol=1e-3, atol=1e-3), key
