"""Copies in int8 and float16, of a network whose answers can be worked out by hand."""

import hashlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.scores.thresholds import ScoredImage
from station.datasets.training_digests import read_training_digests, write_training_digests
from station.domain.errors import CheckFailed, InputError
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.quality.evaluation.held_out import model_candidates
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.training.optimise.precision import converting, copying
from station.training.optimise.precision.float16 import to_float16
from station.training.optimise.precision.int8 import to_int8
from station.training.optimise.precision.verdicts import require_same_verdicts
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.models.loaded_model import open_model
from station.vision.models.model_files import load_model
from station.vision.runtimes.onnx_runner import OnnxRunner
from station.vision.runtimes.openvino_engine import OpenVinoEngine
from tests.kit import plate, write_recipe

# Like a taught segmenter: a mean, a table, convolutions and a sigmoid. A score passes 0.5 at half of the mean grey.
NETWORK = """
<ir_version: 9, opset_import: ["" : 17]>
small (uint8[1, 1, h, w] image) => (float[1, 1, h, w] defect, float[1, 2, h, w] classes)
<int64[4] across = {1, 1, 64, 1}, float[1, 1, 1, 1] one = {GAIN}, float[1] zero = {0}, float[1, 1, 1, 1] back = {BACK},
 float[1, 1, 1, 1] steep = {-10}, float[1] bias = {5}, float[2, 1, 1, 1] kinds = {-1, 1}>
{
    grey = Cast <to = 1> (image)
    mean = ReduceMean <axes = [2, 3]> (grey)
    table = Div (greys, mean)
    rows = Expand (table, across)
    places = Cast <to = 7> (image)
    relative = GatherElements <axis = 3> (rows, places)
    first = Conv (relative, one, zero)
    raised = Relu (first)
    second = Conv (raised, back)
    logits = Conv (second, steep, bias)
    defect = Sigmoid (logits)
    classes = Conv (second, kinds)
}
"""
REGION = {"model": "small", "steps": [{"step": "resize", "width": 64, "height": 64}]}


def network(gain=1.0):
    model = onnx.parser.parse_model(NETWORK.replace("GAIN", str(gain)).replace("BACK", f"{1 / gain:.9f}"))
    model.graph.initializer.append(numpy_helper.from_array(np.arange(256, dtype="f").reshape(1, 1, 1, 256), "greys"))
    return model


def pitted(grey, seed=0):
    return plate(64, 64, (20, 20, 6, 6, grey), seed=seed)


class Quiet:
    begin = advance = tell = staticmethod(lambda *_: None)


@pytest.fixture
def taught(tmp_path):
    """A model that saw every image, and two that each saw half. One pit is barely dark enough to be refused."""
    for n in range(8):
        for label, image in (("good", plate(64, 64, seed=n)), ("pit", pitted(5 * n if n else 59, 10 + n))):
            (tmp_path / "pictures" / label).mkdir(parents=True, exist_ok=True)
            write_image(tmp_path / "pictures" / label / f"{label}{n}.png", image)
    samples = read_labelled_folder(tmp_path / "pictures").samples
    data = network().SerializeToString()
    manifest = {"task": "segmentation", "classes": ["pit", "burr"], "input": {"width": 64, "height": 64}}
    for place, seen in (("", samples), ("folds/1", samples[::2]), ("folds/2", samples[1::2])):
        folder = tmp_path / "models/small" / place
        write_yaml(folder / "manifest.yaml", manifest | {"sha256": hashlib.sha256(data).hexdigest()})
        (folder / "model.onnx").write_bytes(data)
        write_training_digests(folder, seen)
    return samples, write_recipe(tmp_path, region=REGION)


def copied(taught, precision="int8", device="cpu"):
    samples, recipe = taught
    order = copying.PrecisionCopyPlan("quick", recipe.parent.parent / "out", precision, InferenceConfig(device=device))
    copying.make_precision_copy(
        samples, ProposedRecipe.starting_from(recipe, None), load_recipe(recipe).models["small"], order, Quiet
    )
    return load_recipe(order.recipe_file)


def with_bias(monkeypatch, bias):
    """Makes every copy score lower than its original."""

    def biased(model, batches):
        (own,) = (each for each in model.graph.initializer if each.name == "bias")
        own.CopyFrom(numpy_helper.from_array(np.array([bias], "f"), "bias"))
        return model

    monkeypatch.setattr(converting, "to_int8", biased)


def test_an_int8_copy_is_a_model_of_its_own_whose_folds_saw_only_their_own_images(taught, tmp_path):
    files = copied(taught, device="openvino").models["quick"]
    assert files.manifest.precision == "int8" and files.manifest.reference.rounding.keys() == {"defect", "classes"}
    for place in ("", "folds/1", "folds/2"):
        assert read_training_digests(files.onnx.parent / place) == read_training_digests(
            tmp_path / "models/small" / place
        )
    weights = [numpy_helper.to_array(each) for each in onnx.load(files.onnx).graph.initializer]
    largest = max(np.abs(each.astype(int)).max() for each in weights if each.dtype == np.int8)
    assert largest > 32 and 2 * 255 * largest < 2**15, "two products must fit the 16 bits that AVX2 adds them in"

    reference = files.manifest.reference
    for change, loads in ((0.015, True), (0.3, False)):
        outputs = reference.outputs | {"classes": [value + change for value in reference.outputs["classes"]]}
        moved = files.manifest.model_copy(update={"reference": reference.model_copy(update={"outputs": outputs})})
        try:
            assert open_model(replace(files, manifest=moved), InferenceConfig()) and loads
        except InputError as error:
            assert not loads and "reference output" in str(error)


def test_the_threshold_moves_until_no_refused_defect_is_accepted(taught, monkeypatch):
    with_bias(monkeypatch, 4.5)
    assert 0.37 < copied(taught).recipe.views[0].regions[0].threshold < 0.47


def test_a_copy_that_accepts_a_refused_defect_is_not_written(taught, monkeypatch, tmp_path):
    with_bias(monkeypatch, 4)
    with pytest.raises(CheckFailed, match=r"accepts 1 defective that the original stops, such as .*pit0.png"):
        copied(taught)
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]


def test_without_a_list_of_training_images_no_part_both_calibrates_and_tests(taught, tmp_path):
    (tmp_path / "models/small/seen.txt").unlink()
    final = model_candidates(load_model(tmp_path / "models/small/manifest.yaml"))[:1]
    calibrating, tested = copying._split_samples(taught[0], final)
    assert len(calibrating[final[0]]) == 4 and set(tested) == set(taught[0]) - set(calibrating[final[0]])


def test_parity_allows_few_changed_verdicts_and_no_new_fault(taught):
    good = next(sample for sample in taught[0] if sample.good)
    accepted, refused, fault = (
        ScoredImage(good, InspectionResult(verdict, reason))
        for verdict, reason in zip(
            (Verdict.ACCEPT, Verdict.REJECT, Verdict.REJECT),
            (Reason.OK, Reason.DEFECT, Reason.MODEL_FAILED),
            strict=True,
        )
    )
    assert "stops 2 more good ones" in require_same_verdicts([accepted] * 100, [refused] * 2 + [accepted] * 98, "", "")
    for after, words in (([refused] * 3, "More than 2%"), ([fault, accepted, accepted], "cannot judge")):
        with pytest.raises(CheckFailed, match=words):
            require_same_verdicts([accepted] * 100, after + [accepted] * 97, "", "")


@pytest.mark.parametrize("convert", [lambda model, _: model, to_int8])
def test_openvino_looks_pixels_up_plainly_and_finds_the_same_scores(convert):
    batch = pitted(20)[None, None]
    compiled = OpenVinoEngine(convert(network(), [batch]).SerializeToString(), batch.shape, 1)
    expected = OnnxRunner(network().SerializeToString(), InferenceConfig()).run(batch[0, 0])
    assert np.abs(compiled(batch)[0][0] - expected["defect"]).max() < 0.02
    layers = {each.node_type for each in compiled._request.profiling_info}
    assert "Gather" in layers and "GatherElements" not in layers


def test_float16_leaves_the_mean_and_the_scores_in_float32_and_refuses_what_could_overflow(taught):
    batch = pitted(20)[None, None]
    halved = to_float16(network(), [batch])
    # Unlike ONNX Runtime on a CPU, this computes each node in its own type.
    exact, rounded = (ReferenceEvaluator(m).run(None, {"image": batch}, intermediate=True) for m in (network(), halved))
    assert [rounded[name].dtype for name in ("mean", "raised_float16", "logits")] == ["f4", "f2", "f4"]
    assert 0 < np.abs(exact["defect"] - rounded["defect"]).max() < 0.002
    assert copied(taught, "float16").models["quick"].manifest.precision == "float16"
    with pytest.raises(CheckFailed, match="too near the limit of float16"):
        to_float16(network(10_000.0), [batch])


def test_a_copy_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; import station.training.optimise.precision.copying"
    subprocess.run([sys.executable, "-c", code], check=True)
