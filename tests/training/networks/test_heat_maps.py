import numpy as np
import pytest
import torch

from station.config.station_file import InferenceConfig
from station.domain.frame import Frame
from station.inspection.pipeline import Pipeline
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.casting import render_casting
from station.system.stopwatch import Stopwatch
from station.training.data.example import TrainingExample
from station.training.export.onnx_export import TorchRunner, export_model
from station.training.networks.backbone import Backbone
from station.training.networks.classifier import Classifier
from station.training.networks.published.resnet_et import ResnetEt
from station.training.optimise.slim.loading import load_compact_network
from station.training.optimise.slim.networks import SlimClassifier
from station.training.run.trainer import Trainer
from station.vision.defects.drawing import paint_defect
from station.vision.model_spec import ModelInput
from station.vision.models.manifest import Manifest
from station.vision.models.model_files import load_model
from tests.kit import plate

CLASSES = ("good", "burr", "pit")


def plates(count):
    """Each has its label's mark. Half of the pitted ones have a burr too."""
    for n in range(count):
        label, (x, y) = CLASSES[n % 3], np.random.default_rng(n).integers(4, 48, 2)
        marks = {"good": [], "burr": [(x, y, 12, 12, 245)], "pit": [(x, y, 12, 12, 10)]}[label]
        image = plate(64, 64, *[((x + 26) % 52, y, 12, 12, 245)] * (n % 6 == 2), *marks, seed=n)
        yield TrainingExample(image, image.mean(), label, str(n))


@pytest.mark.parametrize("kind", ["scratch", "hole"])
def test_the_casting_recipe_outlines_the_defect_that_it_names_and_not_the_burr(kind):
    pipeline = Pipeline(load_recipe(find_recipe("casting")), InferenceConfig())
    alone = 0
    for seed in range(8):
        frame = render_casting(seed, (kind, "burr")).frame
        (defect,) = pipeline.inspect({"top": Frame(frame)}, Stopwatch()).defects
        paint_defect(defect, outline := np.zeros_like(frame), 1)
        touched = [each for each in (kind, "burr") if (outline & render_casting(seed, (each,)).mask).any()]
        assert defect.kind == kind and kind in touched
        alone += touched == [kind]
    assert alone >= 7


def test_a_new_classifier_learns_a_map_for_each_class(tmp_path):
    torch.manual_seed(0)
    network = Classifier(CLASSES, Backbone(pretrained=False))
    trainer = Trainer(network, network.sampler(list(plates(24)), 16), 90, 0, tmp_path / "saved.pt")
    while trainer.step < trainer.steps:
        trainer.advance()

    both = plate(160, 64, (16, 24, 12, 12, 245), (130, 24, 12, 12, 10), seed=99)
    burr, pit = TorchRunner(trainer.result(), Classifier.task).run(both)["heat"] >= 0.5

    assert burr[3, 2] and pit[3, 17] and not burr[3, 17] and not pit[:, :10].any()


def test_resnet_et_gives_a_cell_only_to_the_class_that_wins_it(monkeypatch):
    network = ResnetEt(CLASSES, Backbone(pretrained=False, depth=18))
    logits = torch.tensor([[-30.0, -4, 4], [20, -1, -2], [15, 5, -2]]).view(1, 3, 1, 3)
    monkeypatch.setattr(network, "_cells", lambda _: logits)
    hot = network.outputs(torch.zeros(1, 1, 32, 96))[1][0, :, 0] >= 0.5
    assert hot.tolist() == [[True, False, False], [False, True, False]]


@pytest.mark.parametrize("maps", [1, 2])
def test_a_classifier_can_be_slimmed_with_one_map_or_with_one_for_each_class(tmp_path, monkeypatch, maps):
    monkeypatch.setattr("station.training.optimise.slim.networks._PRUNING_IMAGES", 8)
    original, examples = Classifier(CLASSES, Backbone(pretrained=False)), list(plates(6))
    original.spots[-1] = torch.nn.Conv2d(32, maps, 1)
    original(torch.tensor(np.array([example.image for example in examples]))[:, None])  # gives the batch norms values
    export_model(original, Manifest(task="classification", classes=CLASSES, input=ModelInput()), tmp_path)

    student = SlimClassifier(load_compact_network(load_model(tmp_path / "manifest.yaml")), examples, 0)
    student.loss(examples, np.random.default_rng(0)).backward()

    assert TorchRunner(student, Classifier.task).run(plate(64, 64))["heat"].shape == (maps, 8, 8)
