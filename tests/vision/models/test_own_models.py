"""ONNX files made elsewhere, run from a manifest alone."""

import numpy as np
import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.config.station_file import InferenceConfig, StationConfig
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.recipe.loading import load_recipe
from station.recipe.station_checks import require_recipe_fits_station
from station.vision.model_spec import ModelInput
from station.vision.models.loaded_model import open_model
from station.vision.models.manifest import Manifest
from station.vision.models.model_files import load_model
from station.vision.models.reference import differing_outputs, make_reference
from station.vision.models.sealing import seal_model
from station.vision.runtimes.onnx_runner import OnnxRunner
from tests.kit import plate, write_recipe
from tests.vision.toys import StandIn, judging, write_own

PITTED = plate(256, 192, (64, 48, 32, 24, 0))
YOLO = {"layout": "yolo"}


def graph(body, outputs="float out", shape="float[1, 3, 64, 64]"):
    """`pit` is a logit: 20 at black and 0 at a fifth of white. `sound` is its opposite."""
    return f"""g ({shape} image) => ({outputs.replace("float ", "float[] ")})
    <float edge = {{0.2}}, float gain = {{100}}> {{
        cast = Cast <to = 1> (image)
        grey = ReduceMean <axes = [1]> (cast)
        dark = Sub (edge, grey)
        pit = Mul (dark, gain)
        sound = Neg (pit)
        both = Concat <axis = 1> (sound, pit)
        {body}
    }}"""


def constant(name, values):
    values = np.array(values, float)[None]
    return f"{name} = Constant <value = float{list(values.shape)} {{{', '.join(map(str, values.flat))}}}> ()\n"


CLASS_MAP = graph("out = ArgMax <axis = 1, keepdims = 0> (both)", "int64[] out")
WORST = (
    "worst = ReduceMax <axes = [2, 3], keepdims = 0> (pit) rest = Neg (worst) pair = Concat <axis = 1> (rest, worst)"
)
TWO, ONE = {"classes": ["good", "pit"]}, {"classes": ["pit"]}
LOGITS, PROBABILITIES = {"output": {"layout": "logits"}}, {"output": {"layout": "probabilities"}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manifest", "model"),
    [
        (TWO | LOGITS, graph("out = Identity (both)")),
        (TWO | PROBABILITIES, graph("out = Softmax <axis = 1> (both)")),
        (ONE | LOGITS, graph("out = Identity (pit)", shape="float[n, 1, h, w]")),
        (ONE | LOGITS, graph("out = Identity (pit)", shape="float16[1, 1, 96, 128]")),
        (ONE | LOGITS, graph("out = Identity (pit)", shape="uint8[1, 3, h, w]")),
        (ONE | PROBABILITIES, graph("out = Sigmoid (pit)")),
        (TWO | {"output": {"layout": "logits", "names": {"defect": "both"}}}, graph("", "float sound, float both")),
        (TWO | {"output": YOLO}, CLASS_MAP),
        (ONE | {"output": YOLO}, CLASS_MAP),
        ({"task": "anomaly"}, graph("anomaly_map = Sigmoid (pit)", "float sound, float anomaly_map")),
        ({"task": "anomaly", "output": {"midpoint": 10}}, graph("out = Identity (pit)")),
        ({"task": "classification"} | TWO | LOGITS, graph(WORST, "float pair")),
        ({"task": "classification"} | ONE | LOGITS, graph(WORST, "float worst")),
        ({"task": "classification", "output": YOLO} | TWO, graph(WORST + " out = Softmax (pair)")),
    ],
)
def test_a_plain_model_runs_unsealed_and_sealed(tmp_path, manifest, model):
    write_own(tmp_path, "own", {"task": "segmentation"} | manifest, model)
    judge = judging(tmp_path)
    assert judge(plate()).verdict == Verdict.ACCEPT
    (defect,) = judge(PITTED).defects
    assert defect.kind in ("pit", "anomaly")
    assert defect.box == ((0, 0, 256, 192) if manifest.get("task") == "classification" else (64, 48, 32, 24))
    assert seal_model(tmp_path / "models/own").manifest.reference
    assert judging(tmp_path)(PITTED) == judge(PITTED)


def test_mean_and_std_apply_to_each_channel(tmp_path):
    write_own(tmp_path, "own", {}, graph("out = Identity (image)", shape="float[1, 3, h, w]"))
    spec = ModelInput(white=255, mean=(10, 20, 30), std=2)
    network = OnnxRunner((tmp_path / "models/own/model.onnx").read_bytes(), InferenceConfig(), spec)
    assert network.run(np.full((16, 16), 50, np.uint8))["out"][:, 0, 0].tolist() == [20, 15, 10]


def yolo_outputs(end_to_end, masks):
    """A burr at (8, 16)-(24, 32) in a 64 px input, a duplicate and a faint pit. The mask is the left quarter."""
    if end_to_end:
        table = np.array([[8, 16, 24, 32, 0.9, 1], [9, 16, 24, 32, 0.8, 1], [40, 40, 30, 30, 0.1, 0]])
    else:
        table = np.array([[16, 24, 16, 16, 0.2, 0.9], [17, 24, 16, 16, 0.1, 0.8], [40, 40, 8, 8, 0.1, 0]])
    if masks:
        table = np.hstack([table, [[2, -1]] * 3])
    body = constant("output0", table if end_to_end else table.T)
    body += constant("output1", [np.tile(np.arange(16) < 4, (16, 1)), np.ones((16, 16))])
    return graph(body, "float output0, float output1" if masks else "float output0")


@pytest.mark.parametrize("end_to_end", [False, True])
@pytest.mark.parametrize(("task", "box"), [("boxes", (32, 32, 64, 64)), ("instances", (32, 32, 32, 64))])
def test_yolo_exports_are_letterboxed_and_decoded(tmp_path, end_to_end, task, box):
    manifest = {"task": task, "classes": ["pit", "burr"], "output": YOLO}
    metadata = {"names": "{0: 'pit', 1: 'b'}", "task": "detect" if task == "boxes" else "segment"}
    write_own(tmp_path, "own", manifest, yolo_outputs(end_to_end, task == "instances"), **metadata)
    seal_model(tmp_path / "models/own")
    assert [(d.kind, d.box, round(d.score, 3)) for d in judging(tmp_path)(plate()).defects] == [("burr", box, 0.9)]


def test_an_export_whose_every_row_is_a_defect_may_have_dropped_more(tmp_path):
    model = graph(constant("out", [[8, 16, 24, 32, 0.9, 0]]))
    write_own(tmp_path, "own", {"task": "boxes", "output": YOLO} | ONE, model, task="detect")
    judge = judging(tmp_path, rules=[{"class": "pit", "verdict": "reject", "count": 2}])
    assert judge(plate()).reason == Reason.TOO_MANY_DEFECTS


def test_a_yolo_export_of_any_size_runs_at_the_size_it_was_trained_at(tmp_path):
    model = CLASS_MAP.replace("64, 64", "h, w")
    write_own(tmp_path, "own", {"task": "segmentation", "output": YOLO} | TWO, model, imgsz="[96, 128]")
    assert open_model(load_model(tmp_path / "models/own/manifest.yaml"), InferenceConfig()).input.size == (128, 96)


def test_a_fixed_size_can_be_a_tiles_and_tiles_are_never_dropped_in_silence(tmp_path):
    manifest, model = {"task": "segmentation"} | ONE | LOGITS, graph("out = Identity (pit)")
    write_own(tmp_path, "own", manifest, model)
    with pytest.raises(InputError, match="fit: tiles"):
        judging(tmp_path, tiles={"size": 256})
    write_own(tmp_path, "own", manifest | {"input": {"fit": "tiles"}}, model)
    for height in (40, 200):
        found = judging(tmp_path)(plate(300, height, (11, 30, 270, 1, 0))).defects
        assert [defect.box for defect in found] == [(11, 30, 270, 1)]


BOXES = {"task": "boxes", "classes": ["pit", "burr"], "output": YOLO}
SEGMENTS, RAW = {"task": "segmentation"} | TWO, graph("out = Identity (both)")


@pytest.mark.parametrize(
    ("manifest", "model", "metadata", "words"),
    [
        (SEGMENTS, RAW, {}, "only the output 'out'.*set output.layout"),
        (SEGMENTS | PROBABILITIES, RAW, {}, "not between 0 and 1"),
        (SEGMENTS | LOGITS | {"classes": ["background", "pit"]}, RAW, {}, "name it 'good'"),
        (SEGMENTS | LOGITS | {"classes": ["good"]}, RAW, {}, "must name a defect"),
        (SEGMENTS | LOGITS | {"classes": ["good", "pit", "burr"]}, RAW, {}, "3 channels"),
        (SEGMENTS | LOGITS | {"input": {"width": 32, "height": 32}}, RAW, {}, "64x64 px"),
        (SEGMENTS | LOGITS | {"input": {"width": 64}}, RAW, {}, "both width and height"),
        (SEGMENTS | LOGITS | {"input": {"scale": 0.5}}, RAW, {}, "fit: tiles"),
        (SEGMENTS | LOGITS | {"input": {"mean": [1, 2]}}, RAW, {}, "each of its channels"),
        (SEGMENTS | LOGITS | {"input": {"std": 2}}, RAW.replace("float[1, 3", "uint8[1, 3"), {}, "takes uint8"),
        (SEGMENTS | LOGITS | {"input": {"fit": "letterbox"}}, RAW.replace("64, 64", "h, w"), {}, "takes any size"),
        (SEGMENTS | LOGITS, RAW.replace("3, 64, 64", "4, 64, 64"), {}, "with 1 or 3 channels"),
        (SEGMENTS | LOGITS, None, {}, "cannot run it"),
        (SEGMENTS | {"output": {"names": {"defcet": "out"}}}, RAW, {}, "it takes defect, classes"),
        ({"task": "anomaly"}, graph("out = Relu (pit)"), {}, "not between 0 and 1"),
        (BOXES | LOGITS, RAW, {}, "one of station, yolo"),
        (BOXES | ONE, yolo_outputs(False, False), {}, "not those of a YOLO export"),
        (BOXES, yolo_outputs(False, True), {}, "not those of a YOLO export"),
        (BOXES, yolo_outputs(True, False), {"names": "{0: 'Burr', 1: 'pit'}"}, "in that order"),
        (BOXES, yolo_outputs(True, False), {"names": "{0: 'a', 1: 'b', 2: \"c's\"}"}, "in that order"),
        (BOXES, yolo_outputs(True, False), {"task": "obb"}, "for the task obb"),
    ],
)
def test_a_manifest_that_does_not_fit_its_file_says_why(tmp_path, manifest, model, metadata, words):
    write_own(tmp_path, "own", manifest, model, **metadata)
    with pytest.raises(InputError, match=words) as error:
        judging(tmp_path)
    assert str(tmp_path / "models" / "own") in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sealing_keeps_comments_and_pins_the_file_and_its_input(tmp_path, encoding):
    write_own(tmp_path, "own", {}, RAW)
    path = tmp_path / "models/own/manifest.yaml"
    lines = ["# 外壳", "task: segmentation", "classes: [good, pit]  # in order", "output: {layout: logits}", "# end"]
    path.write_bytes("\r\n".join(lines).encode(encoding))
    for _ in range(2):
        assert CliRunner().invoke(app, ["model", "seal", str(path.parent)]).exit_code == 0
        assert set(lines) <= set(path.read_text("utf-8").splitlines())
    assert judging(tmp_path)(PITTED).verdict == Verdict.REJECT
    path.write_text(path.read_text("utf-8") + "input: {mean: 0.5}\n", "utf-8")
    with pytest.raises(InputError, match="reference output"):
        judging(tmp_path)
    (path.parent / "model.onnx").write_bytes(b"another")
    with pytest.raises(InputError, match="SHA-256"):
        judging(tmp_path)


def test_sealing_names_a_wrong_number_of_classes(tmp_path):
    write_own(
        tmp_path, "own", {"task": "segmentation", "classes": ["good", *"abc"], "output": {"layout": "logits"}}, RAW
    )
    with pytest.raises(InputError, match=r"model\.onnx: "):
        seal_model(tmp_path / "models/own")


def test_a_real_camera_needs_every_model_sealed(tmp_path):
    write_own(tmp_path, "odd", {"task": "anomaly"}, graph("out = Sigmoid (pit)"))
    recipe = write_recipe(tmp_path, region={"anomaly": {"model": "odd", "threshold": 0.5}})
    config = StationConfig.model_validate(
        {"recipe": "plate", "cameras": {"main": {"transport": "usb", "serial": "40012345"}}}
    )
    with pytest.raises(InputError, match=r"model odd is not sealed.*station model seal"):
        require_recipe_fits_station(load_recipe(recipe), config)
    seal_model(tmp_path / "models/odd")
    require_recipe_fits_station(load_recipe(recipe), config)


def test_a_detectors_reference_holds_whatever_the_order_and_number_of_weak_candidates():
    manifest = Manifest(task="boxes", classes=("pit",))
    reference = make_reference(StandIn(lambda _: {"scores": [0.5, 0.9, 0.001]}), manifest)
    assert not differing_outputs(StandIn(lambda _: {"scores": [0.9, 0.5]}), manifest, reference)
    assert differing_outputs(StandIn(lambda _: {"scores": [0.9]}), manifest, reference) == ["scores"]
