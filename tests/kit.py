"""Pictures, a model whose answers can be worked out by hand, and recipes around them."""

import hashlib
import json
import subprocess
import sys
import time

import cv2
import numpy as np
import onnx

from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.domain.frame import Frame
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.stopwatch import Stopwatch
from station.vision.models.reference import reference_pattern
from station.vision.runtimes.onnx_runner import OnnxRunner

# A pixel under 60 is a pit and one over 195 a burr; the score reaches 1 at black and at white.
TOY = """
<ir_version: 9, opset_import: ["" : 17]>
toy (uint8[1, 1, h, w] image) => (float[1, 1, h2, w2] defect, float[1, 2, h2, w2] classes)
<float low = {60}, float high = {195}, float zero = {0}, float odd = {77}>
{
    grey = Cast <to = 1> (image)
    dark = Sub (low, grey)
    bright = Sub (grey, high)
    both = Concat <axis = 1> (dark, bright)
    scaled = Div (both, low)
    classes = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (scaled)
    most = ReduceMax <axes = [1]> (classes)
    ENDING
}
"""
SOUND = "defect = Relu (most)"
NAN_IF_DARKEST_IS_77 = """
    darkest = ReduceMin (grey)
    gap = Sub (darkest, odd)
    poison = Div (zero, gap)
    score = Relu (most)
    defect = Add (score, poison)
"""


def write_model(folder, ending=SOUND, **changes):
    data = onnx.parser.parse_model(TOY.replace("ENDING", ending)).SerializeToString()
    outputs = OnnxRunner(data, InferenceConfig()).run(reference_pattern(64, 64))
    samples = {
        name: each.flat[np.linspace(0, each.size - 1, 32).astype(int)].tolist() for name, each in outputs.items()
    }
    manifest = {
        "task": "segmentation",
        "classes": ["pit", "burr"],
        "sha256": hashlib.sha256(data).hexdigest(),
        "reference": {"width": 64, "height": 64, "outputs": samples},
    }
    write_yaml(folder / "manifest.yaml", manifest | changes)
    (folder / "model.onnx").write_bytes(data)


SEAT = {"tool": "brightness", "name": "seat", "area": {"rectangle": [20, 20, 30, 30]}}
SEAT |= {"nominal": 125, "plus": 20, "minus": 15, "if_over": "rework"}
ONLY_TOOLS = {"model": None, "rules": [], "tools": [SEAT]}


def region_of(**changes):
    rules = [{"class": "pit", "verdict": "reject"}, {"class": "burr", "verdict": "rework"}]
    return {"name": "face", "model": "toy", "rules": rules} | changes


def view_of(region=None, **changes):
    return {"name": "top", "camera": "main", "exposure_us": 100, "regions": [region_of(**region or {})]} | changes


def write_recipe(folder, name="plate", view=None, region=None, **changes):
    if not (folder / "models" / "toy").exists():
        write_model(folder / "models" / "toy")
    path = folder / "recipes" / f"{name}.yaml"
    write_yaml(path, {"number": 7, "views": [view_of(region, **view or {})]} | changes)
    return path


def judge(folder, frame, view=None, **region):
    pipeline = Pipeline(load_recipe(write_recipe(folder, view=view, region=region)), InferenceConfig())
    return pipeline.inspect({"top": Frame(frame)}, Stopwatch())


def plate(width=256, height=192, *marks, seed=0):
    """A sound, textured surface, with marks given as x, y, width, height and grey level."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, (height, width)), (0, 0), 1.5)
    image = np.clip(125 + 15 * noise / noise.std(), 80, 170).astype(np.uint8)
    for x, y, across, down, grey in marks:
        image[y : y + down, x : x + across] = grey
    return image


COLOUR_VIEW = {"pixel_format": "BayerRG8", "colour": True}
RUST, OIL = (0.55, 0.88, 1.41), (0.85, 1.17, 0.72)
"""Gains for blue, green and red. Both leave the grey level as it is."""


def colour_plate(width=256, height=192, *stains, seed=0):
    """A neutral plate in BGR, with stains given as x, y, width, height and gains."""
    image = np.dstack([plate(width, height, seed=seed)] * 3).astype(np.float32)
    for x, y, across, down, gains in stains:
        image[y : y + down, x : x + across] *= gains
    return image.round().astype(np.uint8)


def station(*arguments, cwd=None, timeout=300):
    command = [sys.executable, "-m", "station", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=timeout)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def eventually(condition, seconds=20):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return value


def overwrite(owner, name, value):
    """Set an attribute that must exist already, so that a rename cannot turn the assignment into nothing."""
    getattr(owner, name)
    setattr(owner, name, value)
