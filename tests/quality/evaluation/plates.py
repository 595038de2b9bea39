"""Labelled plates, and recipes whose models have seen some of them."""

import hashlib

import numpy as np
import onnx

from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.datasets.sample import MarkedDefect, Sample
from station.quality.evaluation.evaluating import evaluate
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from tests.kit import plate, write_recipe

BOX = (20, 20, 8, 8)
CLEAR, WEAK = 0, 42
"""Grey levels of a pit that the toy models score at 1 and at 0.3."""

_AROUND = """
<ir_version: 9, opset_import: ["" : 17]>
toy (uint8[1, 1, 64, 96] image) => (OUTPUTS)
<float low = {60}, float[1, 1] one = {1}>
{
    grey = Cast <to = 1> (image)
    darkest = ReduceMin <axes = [2, 3], keepdims = 0> (grey)
    depth = Sub (low, darkest)
    share = Div (depth, low)
    pit = Relu (share)
    BODY
}
"""
CLASSIFIER = _AROUND.replace("OUTPUTS", "float[1, 3] probabilities").replace(
    "BODY", "good = Sub (one, pit) \n burr = Sub (one, one) \n probabilities = Concat <axis = 1> (good, pit, burr)"
)
DETECTOR = _AROUND.replace(
    "OUTPUTS", "float[1, 1, 4] boxes, float[1, 1] scores, int64[1, 1] labels, float[1, 1, 2, 2] masks"
).replace(
    "BODY",
    """scores = Identity (pit)
    boxes = Constant <value = float[1, 1, 4] {20, 20, 28, 28}> ()
    labels = Constant <value = int64[1, 1] {0}> ()
    masks = Constant <value = float[1, 1, 2, 2] {1, 0, 0, 0}> ()""",
)


def shot(folder, name, label="good", grey=None, *, part=None, fold=None, mark=BOX):
    """`grey` is what shows in BOX, and `mark` where the label says that it is."""
    image = plate(96, 64, *[(*BOX, grey)] * (grey is not None), seed=list(name.encode()))
    write_image(folder / f"{name}.png", image)
    marks = (MarkedDefect(label, mark, np.ones(mark[:1:-1], bool)),) if mark and label != "good" else ()
    return Sample(folder / f"{name}.png", (96, 64), hashlib.sha256(image).hexdigest(), label, marks, part or name, fold)


def write_other(folder, text, task, classes):
    write_yaml(folder / "manifest.yaml", {"task": task, "classes": classes})
    (folder / "model.onnx").write_bytes(onnx.parser.parse_model(text).SerializeToString())


def evaluated(folder, samples, region=None, **options):
    return evaluate(load_recipe(write_recipe(folder, region=region)), samples, InferenceConfig(threads=1), **options)
