"""OpenVINO, and the GPU's buffers and batches as far as the CPU can run them."""

import json
import os
import subprocess
import sys

import onnxruntime
import pytest

from station.cli.recipes import model as commands
from station.config.station_file import InferenceConfig
from station.domain.errors import CheckFailed, InputError
from station.domain.frame import Frame
from station.inspection.model_preparation import open_prepared
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.system.stopwatch import Stopwatch
from station.vision.runtimes import gpu, onnx_runner, openvino_engine
from tests import kit
from tests.kit import plate, view_of, write_recipe

OPENVINO = InferenceConfig(device="openvino")
FIXED = {"steps": [{"step": "resize", "width": 256, "height": 192}]}
PLATES = [plate(), plate(256, 192, (40, 40, 6, 6, 5)), plate(256, 192, (200, 150, 6, 6, 250))]


def judged(loaded_recipe, inference):
    pipeline = Pipeline(loaded_recipe, inference)
    results = [
        pipeline.inspect({view.name: Frame(frame) for view in loaded_recipe.recipe.views}, Stopwatch())
        for frame in PLATES
    ]
    return [(each.verdict.slug, round(each.score, 5), [defect.box for defect in each.defects]) for each in results]


def test_openvino_judges_as_the_cpu_does_and_compiles_nothing_for_a_part(tmp_path, monkeypatch):
    calls, call = [], openvino_engine.OpenVinoEngine.__call__
    monkeypatch.setattr(
        openvino_engine.OpenVinoEngine, "__call__", lambda self, batch: calls.append(batch.shape) or call(self, batch)
    )
    loaded_recipe = load_recipe(write_recipe(tmp_path, region=FIXED))
    assert judged(loaded_recipe, OPENVINO) == judged(loaded_recipe, InferenceConfig())
    assert [verdict for verdict, *_ in judged(loaded_recipe, InferenceConfig())] == ["accept", "reject", "rework"]
    assert len(calls) > len(PLATES) and set(calls) == {(1, 1, 192, 256)}

    calls.clear()
    varying = load_recipe(write_recipe(tmp_path))
    assert judged(varying, OPENVINO) == judged(varying, InferenceConfig())
    assert not calls


def test_openvino_keeps_float32_and_pins_no_thread(tmp_path):
    model = open_prepared(load_recipe(write_recipe(tmp_path, region=FIXED)), "toy", OPENVINO)
    compiled = model.runner._engines[1, 192, 256]._request.get_compiled_model()
    assert compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
    assert not compiled.get_property("ENABLE_CPU_PINNING")


def test_a_back_end_that_answers_differently_does_not_load(tmp_path, monkeypatch):
    call = openvino_engine.OpenVinoEngine.__call__
    monkeypatch.setattr(
        openvino_engine.OpenVinoEngine, "__call__", lambda self, batch: [each * 0.9 for each in call(self, batch)]
    )
    with pytest.raises(InputError, match=r"openvino cannot run 1 of 256x192 px: its output .* differs"):
        Pipeline(load_recipe(write_recipe(tmp_path, region=FIXED)), OPENVINO)


def test_without_openvino_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(InputError, match=r"station\[openvino\]"):
        Pipeline(load_recipe(write_recipe(tmp_path)), OPENVINO)


WATCHED = """
import sys
from pathlib import Path
def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request", "os.fork", "subprocess.Popen"):
        print(event)
        raise PermissionError(event)
sys.addaudithook(refuse)
from station.vision.runtimes.openvino_engine import OpenVinoEngine
OpenVinoEngine(Path(sys.argv[1]).read_bytes(), (1, 1, 64, 64), 1)
print([name for name, module in sys.modules.items() if module and ("telemetry" in name or ".ovc" in name)])
"""


def test_openvino_loads_no_telemetry_and_leaves_no_identifier(tmp_path):
    kit.write_model(tmp_path / "toy")
    (home := tmp_path / "home").mkdir()
    environment = {key: value for key, value in os.environ.items() if key != "CI"} | {"HOME": str(home)}
    said = subprocess.check_output([sys.executable, "-c", WATCHED, tmp_path / "toy/model.onnx"], env=environment)
    assert said.strip() == b"[]"
    assert not list(home.iterdir())


@pytest.fixture
def stand_in_gpu(monkeypatch):
    """The CPU under the GPU's providers' names. Gives the options of each session, and the shape of each bound run."""
    opened, runs = [], []
    real, call = onnxruntime.InferenceSession, gpu.BoundSession.__call__

    class Session(real):
        def __init__(self, onnx, options, providers, settings, **more):
            opened.append(dict(zip(providers, settings, strict=True)))
            super().__init__(onnx, options, ["CPUExecutionProvider"], **more)
            self.get_providers = lambda: providers

    make = onnxruntime.OrtValue.ortvalue_from_shape_and_type
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_shape_and_type", lambda shape, kind, *_: make(shape, kind))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [onnx_runner._CPU, onnx_runner._CUDA, onnx_runner._TENSORRT]
    )
    monkeypatch.setattr(gpu.BoundSession, "__call__", lambda self, batch: runs.append(batch.shape) or call(self, batch))
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "")
    return opened, runs


def batched_recipe(folder, monkeypatch, views=1, **region):
    monkeypatch.setattr(kit, "TOY", kit.TOY.replace("[1, 1, h", "[n, 1, h").replace("[1, 2, h", "[n, 2, h"))
    shots = [view_of(FIXED | region, name=f"v{n}", exposure_us=100 + n) for n in range(views)]
    return load_recipe(write_recipe(folder, views=shots))


def test_tiles_run_as_one_batch_and_judge_as_one_by_one(tmp_path, monkeypatch, stand_in_gpu):
    loaded_recipe = batched_recipe(tmp_path, monkeypatch, tiles={"size": 128, "overlap": 32})
    assert judged(loaded_recipe, InferenceConfig(device="cuda")) == judged(loaded_recipe, InferenceConfig())
    assert stand_in_gpu[1][-3:] == [(6, 1, 128, 128)] * 3


def test_views_run_as_one_batch_and_each_keeps_its_own_defects(tmp_path, monkeypatch, stand_in_gpu):
    pipeline, runs = Pipeline(batched_recipe(tmp_path, monkeypatch, 3), InferenceConfig(device="cuda")), stand_in_gpu[1]
    for plates, found in ((PLATES, {("v1", "pit"), ("v2", "burr")}), (PLATES[::-1], {("v1", "pit"), ("v0", "burr")})):
        runs.clear()
        result = pipeline.inspect({f"v{n}": Frame(frame) for n, frame in enumerate(plates)}, Stopwatch())
        assert {(defect.view, defect.kind) for defect in result.defects} == found
        assert runs == [(3, 1, 192, 256)]


def test_a_file_for_one_image_runs_on_reused_buffers_that_no_answer_shares(tmp_path, stand_in_gpu):
    model = open_prepared(load_recipe(write_recipe(tmp_path, region=FIXED)), "toy", InferenceConfig(device="cuda"))
    pitted, good = model.run(PLATES[1]), model.run(PLATES[0])
    assert pitted["defect"].max() > 0.9 and good["defect"].max() == 0
    assert stand_in_gpu[1][-2:] == [(1, 1, 192, 256)] * 2


def test_a_model_that_mixes_up_a_batch_is_run_one_by_one(tmp_path, monkeypatch, stand_in_gpu, caplog):
    monkeypatch.setattr(kit, "TOY", kit.TOY.replace("ReduceMax <axes = [1]>", "ReduceMax <axes = [0, 1]>"))
    loaded_recipe = batched_recipe(tmp_path, monkeypatch, 3)
    assert open_prepared(loaded_recipe, "toy", InferenceConfig(device="cuda")).onnx_runner.prepared == [(1, 192, 256)]
    assert "cannot run 3 of 256x192 px" in caplog.text


def test_tensorrt_gets_one_shape_and_a_cache_of_the_files_own_before_any_part(tmp_path, monkeypatch, stand_in_gpu):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    loaded_recipe, opened = load_recipe(write_recipe(tmp_path, region=FIXED)), stand_in_gpu[0]
    pipeline = Pipeline(loaded_recipe, InferenceConfig(device="tensorrt"))
    (options,) = [each[onnx_runner._TENSORRT] for each in opened if onnx_runner._TENSORRT in each]
    assert loaded_recipe.models["toy"].manifest.sha256 + "-1-1-192-256" in options["trt_engine_cache_path"]
    opened.clear()
    assert pipeline.inspect({"top": Frame(PLATES[1])}, Stopwatch()).verdict.slug == "reject" and not opened
    assert set(stand_in_gpu[1]) == {(1, 1, 192, 256)}


def test_the_device_test_passes_equal_verdicts_and_fails_others_or_an_unused_device(tmp_path, monkeypatch, capsys):
    for n, frame in enumerate(PLATES):
        write_image(tmp_path / f"{n}.png", frame)
    recipe, images = str(write_recipe(tmp_path, region=FIXED)), [str(tmp_path / "*.png")]
    commands.test("openvino", recipe, images, 3, json=True)
    said = json.loads(capsys.readouterr().out)
    assert (said["judged"], said["differing"]) == (3, []) and said["largest_score_change"] < 1e-5

    call = openvino_engine.OpenVinoEngine.__call__
    monkeypatch.setattr(openvino_engine.OpenVinoEngine, "__call__", lambda self, batch: call(self, batch.clip(0, 190)))
    with pytest.raises(CheckFailed, match="does not give the same verdicts as the CPU"):
        commands.test("openvino", recipe, images, 3)
    assert "2.png: rework (defect) on the CPU, accept (ok) on openvino" in capsys.readouterr().out
    with pytest.raises(InputError, match="would not use openvino"):
        commands.test("openvino", str(write_recipe(tmp_path, "varying")), images, 3)
