import os
import re
import shutil
import subprocess
import sys

import pytest

from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.spool import DEFECTS, render_spool
from station.system.stopwatch import Stopwatch
from tests.kit import NAN_IF_DARKEST_IS_77, judge, plate, write_model, write_recipe

HAS_GPU = shutil.which("nvidia-smi") and subprocess.run(["nvidia-smi"], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sha256": "a" * 64}, "SHA-256 hash is"),
        ({"reference": {"width": 64, "height": 64, "outputs": {"defect": [0.9] * 8}}}, "reference output"),
        ({"classes": ["pit", "burr", "dent"]}, "channels"),
    ],
)
def test_a_model_that_is_not_its_manifests_does_not_load(tmp_path, changes, words):
    write_model(tmp_path / "models/toy", **changes)
    with pytest.raises(InputError, match=words):
        judge(tmp_path, plate())


def test_nan_is_a_fault_and_not_a_low_score(tmp_path):
    write_model(tmp_path / "models/toy", NAN_IF_DARKEST_IS_77)
    assert judge(tmp_path, plate()).verdict == Verdict.ACCEPT
    assert judge(tmp_path, plate(256, 192, (5, 5, 1, 1, 77))).reason == Reason.MODEL_FAILED


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_asking_for_a_gpu_and_getting_the_cpu_is_an_error(tmp_path, device):
    command = [sys.executable, "-m", "station", "inspect", "-r", write_recipe(tmp_path), "--device", device, __file__]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert (done.returncode, done.stdout) == (2, "")
    assert re.search(f"device is {device}, but .* only use the CPU", done.stderr)


def test_telemetry_is_off_whatever_the_environment_says():
    code = "import station.vision.runtimes.onnx_runner, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"1"


@pytest.mark.slow
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="no NVIDIA GPU")])],
)
def test_the_shipped_spool_model_sorts_parts_that_it_has_not_seen(device):
    pipeline = Pipeline(load_recipe(find_recipe("valve-spool")), InferenceConfig(device=device))
    for seed, defect in enumerate([None, None, *DEFECTS]):
        result = pipeline.inspect({"side": Frame(render_spool(7_000_000 + seed, defect)[0])}, Stopwatch())
        assert result.verdict == {None: Verdict.ACCEPT, "roughness": Verdict.REWORK}.get(defect, Verdict.REJECT)
        assert defect in ({found.kind for found in result.defects} or {None})
