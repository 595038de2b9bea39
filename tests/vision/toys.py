"""Models of each task whose answers can be worked out by hand."""

import cv2
import numpy as np
import onnx

from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.domain.frame import Frame
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.stopwatch import Stopwatch
from station.vision.defects.drawing import paint_defect
from tests.kit import write_recipe


class StandIn:
    """Answers with `answer(image)`, but gives the warm-up `warm_up(image)` if there is one."""

    def __init__(self, answer, warm_up=None):
        self.answers, self.sizes = [warm_up or answer] * 2, []
        self.answer = answer

    def run(self, image):
        self.sizes.append(image.shape[::-1])
        outputs = (self.answers.pop() if self.answers else self.answer)(image)
        return {name: np.array(values) for name, values in outputs.items()}


def dark_blobs(image):
    """Each blob under grey 60 is a pit, with the score 1 - darkest / 100."""
    count, blobs, stats, _ = cv2.connectedComponentsWithStats((image < 60).view(np.uint8))
    boxes, scores, masks = np.zeros((count - 1, 4)), np.zeros(count - 1), np.zeros((count - 1, 64, 64))
    for n, (x, y, width, height, _) in enumerate(stats[1:]):
        boxes[n], scores[n] = (x, y, x + width, y + height), 1 - image[blobs == n + 1].min() / 100
        own = (blobs[y : y + height, x : x + width] == n + 1).astype(np.float32)
        masks[n] = cv2.resize(own, (64, 64), interpolation=cv2.INTER_AREA)
    return {"boxes": boxes, "scores": scores, "labels": np.zeros(count - 1, int), "masks": masks}


def darkness(stride):
    """An anomaly map that is 1 at black and 0 from grey 60."""

    def answer(image):
        darkest = image.reshape(len(image) // stride, stride, -1, stride).min((1, 3))
        return {"defect": (1 - darkest[None].astype(np.float32) / 60).clip(0)}

    return answer


def write_own(folder, name, manifest, graph=None, **metadata):
    """An unsealed model. Without a graph, the file is only there to be hashed."""
    write_yaml(folder / "models" / name / "manifest.yaml", manifest)
    data = b""
    if graph:
        model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + graph)
        onnx.helper.set_model_props(model, metadata)
        data = model.SerializeToString()
    (folder / "models" / name / "model.onnx").write_bytes(data)


def judging(folder, networks=None, **region):
    recipe = write_recipe(folder, region={"model": "own", "rules": []} | region)
    pipeline = Pipeline(load_recipe(recipe), InferenceConfig(), networks)
    return lambda frame: pipeline.inspect({"top": Frame(frame)}, Stopwatch())


def standing_in(folder, task, answer, manifest=None, **region):
    classes = {"classification": ["good", "pit", "burr"], "anomaly": ["anomaly"]}.get(task, ["pit", "burr"])
    write_own(folder, "own", {"task": task, "classes": classes} | (manifest or {}))
    return judging(folder, {"own": answer if isinstance(answer, StandIn) else StandIn(answer)}, **region)


def painted(result, frame):
    layer = np.zeros_like(frame)
    for defect in result.defects:
        paint_defect(defect, layer, 1)
    return layer > 0


def iou(some, other):
    return (some & other).sum() / (some | other).sum()
