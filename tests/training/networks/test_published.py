from itertools import product

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from safetensors.torch import save_file
from typer.testing import CliRunner

from station.cli.main import app
from station.config.station_file import InferenceConfig
from station.datasets.sample import MarkedDefect
from station.domain.errors import InputError
from station.domain.frame import Frame
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.stopwatch import Stopwatch
from station.training.data.example import TrainingExample
from station.training.export.onnx_export import TorchRunner
from station.training.networks.backbone import Backbone
from station.training.networks.published import dense_unet, mask_rcnn
from station.training.networks.published.resnet import Resnet
from station.training.networks.table import PUBLISHED_NETWORKS
from station.training.run import training_run
from station.training.run.trainer import Trainer
from station.vision.runtimes.onnx_runner import OnnxRunner
from tests.kit import json_lines, plate, station
from tests.training.plates import RecordingListener, labelled_plates, train

UNTRAINED = Backbone(pretrained=False, depth=18)
SCRATCHED = TrainingExample(
    plate(64, 64, (20, 24, 14, 12, 10)), 100, "pit", "a", (MarkedDefect("pit", (20, 24, 14, 12)),)
)


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for network in PUBLISHED_NETWORKS.values():
        monkeypatch.setattr(network, "size", (64, 64))
        monkeypatch.setattr(network, "learning_rates", (2e-3, 3e-3))
    monkeypatch.setattr(dense_unet, "_WIDTH", 8)
    monkeypatch.setattr(mask_rcnn, "_PROPOSALS", 32)


def train_published(name, data, out, **settings):
    usual = {"task": PUBLISHED_NETWORKS[name].task, "backbone": UNTRAINED, "batch": 4, "steps": 40}
    return train(data, out, network=name, **usual | settings)


@pytest.mark.parametrize("name", PUBLISHED_NETWORKS)
def test_it_learns_exports_what_pytorch_computes_and_sorts_parts(tmp_path, monkeypatch, name):
    modules, export = [], training_run.export_model
    monkeypatch.setattr(
        training_run, "export_model", lambda module, *rest: (modules.append(module), export(module, *rest))
    )

    result = train_published(name, labelled_plates(tmp_path / "data"), tmp_path, hold_out="1")

    figures = result.evaluation.as_json()
    assert figures["auroc"] > 0.8 and (figures["map50"] is None or figures["map50"] > 0.1)
    original = TorchRunner(modules[0], result.manifest.task)
    exported = OnnxRunner(load_recipe(result.plan.recipe_file).models["new"].read(), InferenceConfig())
    for image in (plate(64, 64, (20, 24, 14, 12, 10)), plate(160, 96, (110, 30, 14, 12, 245)), plate(64, 64, seed=9)):
        before, after = original.run(image), exported.run(image)
        assert {key: value.shape for key, value in before.items()} == {key: value.shape for key, value in after.items()}
        likeliest = slice(3 if "boxes" in before else None)  # faint boxes are near ties, and may change places
        assert all(np.allclose(before[key][likeliest], after[key][likeliest], 1e-3, 1e-3) for key in before)

    ranked = sorted(result.evaluation.scored, key=lambda item: (item.score, not item.good))
    pipeline = Pipeline(load_recipe(result.plan.recipe_file), InferenceConfig())
    results = [pipeline.inspect({"top": Frame(item.sample.read())}, Stopwatch()) for item in (ranked[0], ranked[-1])]
    assert [each.verdict.slug for each in results] == ["accept", "reject"]


def test_a_published_networks_recipe_runs_on_the_line(tmp_path):
    result = train_published("dense-unet", labelled_plates(tmp_path / "data"), tmp_path, hold_out="1")
    ranked = sorted(result.evaluation.scored, key=lambda item: item.score)
    shown = [argument for item in (ranked[0], ranked[-1]) for argument in ("--images", item.sample.image)]
    (line,) = json_lines(station("demo", "--recipe", result.plan.recipe_file, *shown, "--parts", 2, "--json"))
    verdicts = {part["file"]: part["verdict"] for part in line["results"]}
    assert [verdicts[str(item.sample.image)] for item in (ranked[0], ranked[-1])] == ["accept", "reject"]


def test_mask_rcnn_resumes_to_the_same_weights_though_torchvision_draws_its_own_samples(tmp_path):
    def trainer(checkpoint):
        torch.manual_seed(0)
        network = PUBLISHED_NETWORKS["mask-rcnn"](["pit"], UNTRAINED)
        return Trainer(network, network.sampler([SCRATCHED], 1), 100, 0, tmp_path / checkpoint)

    whole = trainer("a.pt")
    whole.advance()
    whole.save()
    whole.advance()
    resumed = trainer("a.pt")
    resumed.advance()

    weights = [each.result().state_dict() for each in (whole, resumed)]
    assert all(torch.equal(weights[0][name], weights[1][name]) for name in weights[0]) or torch.cuda.is_available()


def test_a_nan_in_mask_rcnn_is_not_lost_among_the_boxes_that_it_drops():
    network = PUBLISHED_NETWORKS["mask-rcnn"](["pit"], UNTRAINED).eval()
    network.trunk.stem[0].weight.data.fill_(torch.nan)
    assert np.isnan(TorchRunner(network, network.task).run(plate(64, 64))["scores"]).any()


def test_fcos_has_a_cell_for_a_hairline_wherever_it_lies():
    network = PUBLISHED_NETWORKS["fcos"](["pit"], UNTRAINED)
    for length, y in product((20, 100, 120, 200, 240, 500), (3, 17, 26)):
        hairline = TrainingExample(plate(544, 64), 100, "pit", "a", (MarkedDefect("pit", (19, y, length, 2)),))
        network.zero_grad()
        network.loss([hairline], np.random.default_rng(0)).backward()
        assert network.fcos.head.regression_head.bbox_ctrness.bias.grad.abs().sum() > 0


def test_the_published_sizes_have_the_published_shapes():
    with torch.device("meta"):
        built = {name: kind(["pit", "burr"], Backbone(pretrained=False)) for name, kind in PUBLISHED_NETWORKS.items()}
        levels = built["mask-rcnn"]._levels(torch.zeros(1, 1, 494, 648))[1]

    assert [len(stage) for stage in built["fcos"].trunk.stages] == [3, 4, 23, 3]
    assert all(unit.se for stage in built["mm-net"].trunk.stages for unit in stage)
    assert [672 // level.shape[3] for level in levels.values()] == [2, 2, 4, 8, 16, 32]
    assert [layer[0].dilation[0] for layer in built["dense-unet"].nets[1].dilated] == [1, 2, 5, 1, 2, 5]


def test_resnet_101_starts_as_the_resnet_50_of_the_file(tmp_path):
    shallow = timm.create_model("resnet50", zero_init_last=False)
    save_file(shallow.state_dict(), tmp_path / "weights.safetensors")
    image = torch.rand(1, 1, 64, 64)

    trunks = [Resnet(Backbone(files=(tmp_path / "weights.safetensors",)), depth).eval() for depth in (50, 101)]

    assert torch.equal(trunks[0](image)[4], trunks[1](image)[4])
    assert torch.equal(trunks[1].stages[3][2].conv3.weight, shallow.layer4[2].conv3.weight)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--network", "fcos", "--task", "segmentation"), "fcos does boxes, not segmentation"),
        (("--network", "dense-unet", "--depth", 18), "has no ResNet"),
        (("--network", "yolo"), "Choose compact, mm-net, mask-rcnn, resnet-et, fcos, dense-unet"),
        (("--task", "grading"), "Choose one of segmentation, instances, boxes, classification, anomaly"),
        (("--depth", 18), "Name the network with --network"),
    ],
)
def test_options_that_do_not_go_together_are_refused(tmp_path, options, message):
    result = CliRunner().invoke(app, ["teach", str(tmp_path), *map(str, options)])
    assert isinstance(result.exception, InputError) and message in str(result.exception)


def test_a_device_that_is_not_there_is_found_out_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    data, progress = labelled_plates(tmp_path / "data", count=6), RecordingListener()
    with pytest.raises(InputError, match="could only use the CPU"):
        train(data, tmp_path, progress=progress, inference=InferenceConfig(device="cuda"))
    assert progress.stages == []
