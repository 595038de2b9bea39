from dataclasses import replace

import pytest
import torch

from station.datasets.training_digests import read_training_digests
from station.domain.errors import CheckFailed, InputError
from station.quality.evaluation import faster_model
from station.recipe.loading import find_recipe, load_recipe
from station.training.optimise.slim.cuts import ChannelCut
from station.training.optimise.slim.loading import load_compact_network
from station.training.optimise.slim.networks import SlimSegmenter
from station.training.optimise.slim.pruning import prune
from station.vision.models.model_files import load_model
from station.vision.models.reference import reference_pattern
from station.vision.tasks.anomaly import AnomalyTask
from tests.kit import station, write_recipe
from tests.training.plates import labelled_plates, train


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    data = labelled_plates(folder / "data")
    return data, load_model(train(data, folder, steps=60, hold_out="1").plan.model_folder / "manifest.yaml")


def test_a_slim_copy_is_smaller_as_good_and_knows_what_its_teacher_saw(full, tmp_path, monkeypatch):
    data, teacher = full

    result = train(data, tmp_path, steps=20, hold_out="1", slim_of=teacher)

    assert "AUROC 1.0000, from 1.0000" in result.notes[-3]
    assert f"The new recipe stops parts from a score of {result.thresholds.accept_below:g}" in result.notes[-2]
    assert "The old recipe stops parts from a score of 0.5" in result.notes[-2]
    assert "The original catches" in result.notes[-1] and result.damage.total.painted > 60
    assert load_model(result.plan.model_folder / "manifest.yaml").appearance.read() == teacher.appearance.read()
    assert teacher.manifest.sha256[:16] in (result.plan.model_folder / "card.md").read_text()
    assert (result.plan.model_folder / "model.onnx").stat().st_size < 0.6 * teacher.onnx.stat().st_size
    assert read_training_digests(result.plan.model_folder) == read_training_digests(teacher.onnx.parent)

    monkeypatch.setitem(faster_model.MOST_LOST, "AUROC", -1)
    with pytest.raises(CheckFailed, match="none was written"):
        train(data, tmp_path / "strict", steps=20, hold_out="1", slim_of=teacher)
    assert not any((tmp_path / "strict" / "models").iterdir())


def test_a_teacher_that_saw_the_held_out_parts_is_refused(full, tmp_path):
    data, teacher = full
    with pytest.raises(InputError, match="may have seen the parts"):
        train(data, tmp_path, hold_out="2", slim_of=teacher)


def test_a_copy_that_cannot_be_checked_is_not_trained(full, tmp_path):
    data = labelled_plates(tmp_path / "data", count=6)
    (data / "parts.csv").write_text("file,part\n" + "".join(f"{n}.png,one\n" for n in range(6)))
    with pytest.raises(InputError, match="have 0 good and 0 defective images"):
        train(data, tmp_path, check_folds=4, slim_of=full[1])


def test_a_channel_that_repeats_another_goes_at_no_cost(full):
    network = load_compact_network(full[1])
    stem = network.get_submodule("trunk.down4.0")
    stem.weight[16:], stem.bias[16:] = 2 * stem.weight[:16], 2 * stem.bias[:16]
    torch.manual_seed(0)
    images = torch.from_numpy(reference_pattern(160, 160).copy()) / 100 - 1 + torch.randn(24, 1, 160, 160)

    pruned, _ = prune(
        network, [ChannelCut(16, ["trunk.down4.0"], ["trunk.down4.2.conv"])], images, SlimSegmenter.importance
    )

    assert pruned.get_submodule("trunk.down4.0").weight.shape[0] == 16
    wanted = network.logits(images)[0]
    assert (pruned.logits(images)[0] - wanted).std() < 0.05 * wanted.std()


@pytest.mark.parametrize(("form", "figure"), [("rectangle", "mAP50"), (None, "accuracy")])
def test_a_detector_and_a_classifier_have_slim_copies_too(tmp_path, form, figure):
    data = labelled_plates(tmp_path / "data", form)
    teacher = load_model(train(data, tmp_path, steps=60, hold_out="1").plan.model_folder / "manifest.yaml")

    result = train(data, tmp_path / "slim", steps=20, hold_out="1", slim_of=teacher)

    assert "AUROC 1.0000" in result.notes[-3] and figure in result.notes[-3]
    assert (result.plan.model_folder / "model.onnx").stat().st_size < 0.6 * teacher.onnx.stat().st_size


def test_other_kinds_of_model_are_refused(tmp_path):
    files = load_recipe(write_recipe(tmp_path)).models["toy"]
    with pytest.raises(InputError, match="only a compact model"):
        load_compact_network(files)
    with pytest.raises(InputError, match="its task is anomaly"):
        load_compact_network(replace(files, manifest=files.manifest.model_copy(update={"task": AnomalyTask()})))
    with pytest.raises(InputError, match="slim already"):
        load_compact_network(load_recipe(find_recipe("casting")).models["casting"])
    refused = station("teach", tmp_path, "--slim")
    assert refused.returncode == 2 and "--recipe" in refused.stderr
