"""Models whose weights lie in other files beside model.onnx, as PyTorch exports them."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.domain.frame import Frame
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.store import recipe_archive
from station.store.backup.sources import station_sources
from station.system.stopwatch import Stopwatch
from station.vision.models import onnx_file
from station.vision.models.onnx_file import read_onnx, weights_files
from station.vision.models.sealing import seal_model
from tests.kit import plate, write_recipe
from tests.store.inspected_parts import station_in
from tests.vision.toys import judging, write_own

PITTED = plate(256, 192, (64, 48, 32, 24, 0))


def write_split(root, **saving):
    """The kernel is an initializer, and the bias is a constant inside a branch."""
    write_own(root, "own", {"task": "segmentation", "classes": ["pit"], "output": {"layout": "logits"}})
    port = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("value", "out")]
    value = helper.make_node("Constant", [], ["value"], value=numpy_helper.from_array(np.float32([4]), "four"))
    branch = helper.make_graph([value], "branch", [], port[:1])
    nodes = [
        helper.make_node("If", ["yes"], ["bias"], then_branch=branch, else_branch=branch),
        helper.make_node("Conv", ["image", "kernel", "bias"], ["out"]),
    ]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 1, 64, 64])
    weights = [numpy_helper.from_array(np.float32([[[[-20]]]]), "kernel"), helper.make_tensor("yes", 9, [], [True])]
    graph = helper.make_graph(nodes, "g", [image], port[1:], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    path = root / "models/own/model.onnx"
    saving = {"location": "model.onnx.data"} | saving
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, convert_attribute=True, **saving)
    return path


@pytest.mark.parametrize("one_file", [True, False])
def test_the_seal_and_the_version_cover_the_weights(tmp_path, one_file):
    path = write_split(tmp_path, all_tensors_to_one_file=one_file)
    assert set(weights_files(path)) == set(path.parent.iterdir()) - {path, path.with_name("manifest.yaml")}
    assert [judging(tmp_path)(frame).verdict for frame in (plate(), PITTED)] == [Verdict.ACCEPT, Verdict.REJECT]
    recipe, weights = write_recipe(tmp_path, region={"model": "own", "rules": []}), weights_files(path)[-1]
    version, data = load_recipe(recipe).version, weights.read_bytes()
    weights.write_bytes(bytes([data[0] ^ 1]) + data[1:])
    assert load_recipe(recipe).version != version
    seal_model(path.parent)
    weights.write_bytes(data)
    with pytest.raises(InputError, match="SHA-256"):
        judging(tmp_path)


def test_the_model_in_memory_is_the_one_that_onnx_loads(tmp_path):
    path = write_split(tmp_path)
    ours, theirs = onnx.load_from_string(read_onnx(path)), onnx.load(path)
    assert onnx.printer.to_text(ours) == onnx.printer.to_text(theirs)
    onnx.save(theirs, path)
    assert read_onnx(path) == path.read_bytes()


def test_the_archive_and_a_backup_hold_the_weights(tmp_path):
    path = write_split(tmp_path / "elsewhere")
    context = station_in(tmp_path / "line")
    loaded_recipe = load_recipe(write_recipe(context.folder, region={"model": str(path.parent), "rules": []}))
    places = {source.path: source.place for source in station_sources(context, context.folder / "station.yaml")}
    assert places[path.with_name("model.onnx.data")] == places[path].with_name("model.onnx.data")
    recipe_archive.archive_recipe(context, loaded_recipe)
    path.with_name("model.onnx.data").unlink()
    pipeline = Pipeline(
        recipe_archive.load_and_verify_archived_recipe(context, loaded_recipe.version), InferenceConfig()
    )
    assert pipeline.inspect({"top": Frame(PITTED)}, Stopwatch()).verdict == Verdict.REJECT


def test_weights_that_cannot_be_used_are_named(tmp_path, monkeypatch):
    path = write_split(tmp_path)
    weights, data = path.with_name("model.onnx.data"), path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="2 GB"):
        patch.setattr(onnx_file, "MAX_BYTES", len(data) + 5)
        read_onnx(path)
    weights.write_bytes(b"abc")
    with pytest.raises(InputError, match=r"onnx\.data: is shorter"):
        read_onnx(path)
    weights.unlink()
    with pytest.raises(InputError, match=r"onnx\.data: is missing"):
        read_onnx(path)
    for outside in (b"../../other.dat", b"/folder/any.dat", b"C:\\some\\any.dat"):
        path.write_bytes(data.replace(b"model.onnx.data", outside))
        with pytest.raises(InputError, match="outside its folder"):
            read_onnx(path)


def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path):
    path, chance, refused = write_split(tmp_path), random.Random(0), 0
    data = path.read_bytes()
    for _ in range(300):
        place = chance.randrange(len(data))
        path.write_bytes(data[:place] + chance.randbytes(chance.randrange(3)) + data[place + 1 :])
        try:
            read_onnx(path)
        except InputError:
            refused += 1
    assert refused > 100


def test_openvino_runs_it_with_a_margin(tmp_path):
    manifest = write_split(tmp_path).with_name("manifest.yaml")
    manifest.write_text(manifest.read_text() + "input: {margin: 8}\n")
    loaded_recipe = load_recipe(write_recipe(tmp_path, region={"model": "own", "rules": []}))
    pipeline = Pipeline(loaded_recipe, InferenceConfig(device="openvino"))
    assert [defect.box for defect in pipeline.inspect({"top": Frame(PITTED)}, Stopwatch()).defects] == [
        (64, 48, 32, 24)
    ]
