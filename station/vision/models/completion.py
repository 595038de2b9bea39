"""Completing a manifest from the model's file, and refusing a model whose outputs could mean something else."""

import re
from collections.abc import Mapping

import numpy as np

from station.domain.arrays import Array
from station.vision.decoding import yolo
from station.vision.decoding.box_lists import FORMATS
from station.vision.decoding.class_scores import class_values, translate
from station.vision.decoding.output_checks import adds_up, file_names, named
from station.vision.models.coverage import includes_margin
from station.vision.models.manifest import BOX_TASKS, GOOD, MAP_TASKS, OUTPUTS, Manifest, ModelInput, ModelOutput
from station.vision.runtimes.onnx_runner import OnnxRunner, reference_pattern

_TEST_SIZE = (256, 192)
_SMALLEST_SIDE = 16
_GOOD_NAMES = {GOOD, "ok", "normal", "pass", "background", "__background__"}
_MASK_RCNN_SIDES = (14, 28, 56)
_COARSEST_IMAGE_MASK = 4
_FEWEST_FEATURES = 64
_BOX_COUNTS = ("num_dets", "num_detections", "valid_detections")


def complete_manifest(network: OnnxRunner, manifest: Manifest) -> Manifest:
    """Raises ValueError or Fault, with what to put in the manifest."""
    layout = manifest.output.layout
    if layout == "yolo":
        yolo.require_task(network.metadata, manifest)
    _require_same_classes(network.metadata, manifest)
    manifest = manifest.model_copy(update={"input": _completed_input(network, manifest)})
    # Station's own exports are read as they were written, and need none of the runs below.
    if manifest.output == ModelOutput() and network.signature == ("image", "uint8", *OUTPUTS[manifest.task]):
        return manifest

    spec = manifest.input
    width, height = spec.size or (side + -side % spec.size_multiple for side in _TEST_SIZE)
    image = reference_pattern(width, height)
    raw = {name: output for name, output in network.run(image).items() if name not in manifest.output.ignore}
    if not raw:
        raise ValueError("output.ignore lists all of its outputs; take the one that holds the result off that list")
    manifest = manifest.model_copy(update={"output": _completed_output(network, manifest, image, raw)})
    outputs = translate(raw, manifest, (width, height))
    if manifest.task not in BOX_TASKS or layout != "yolo":
        _require_results_read(raw, manifest)
    if manifest.task in BOX_TASKS and layout != "yolo":
        _require_corners(outputs, manifest)
    if layout.endswith("logits"):
        _require_logits(network, manifest, image)
    if network.metadata.get("author") == "Ultralytics" and not spec.margin:
        return manifest
    sealed = manifest.reference
    if sealed and sealed.covers and spec.size in (None, (sealed.width, sealed.height)):
        stated = manifest.output.includes_margin
        included = sealed.covers == "image and margin" if stated is None else stated
    else:
        included = includes_margin(network, manifest, image)
    return manifest.model_copy(update={"output": manifest.output.model_copy(update={"includes_margin": included})})


def _completed_input(network: OnnxRunner, manifest: Manifest) -> ModelInput:
    """Its size is that of the image inside the margin, since the network adds the margin itself."""
    spec = manifest.input
    if network.size and spec.size not in (None, network.size):
        raise ValueError("its input is {}x{} px, which is not the manifest's size".format(*network.size))
    size = network.size or spec.size
    if manifest.output.layout == "yolo":
        spec = yolo.completed_input(network.metadata, manifest, size)
        size = spec.size
    if size:
        width, height = (side - 2 * (spec.margin or 0) for side in size)
        if spec.margin and min(width, height) < _SMALLEST_SIDE:
            raise ValueError("input.margin leaves too little of its input of {}x{} px".format(*size))
        spec = spec.model_copy(update={"width": width, "height": height})
    elif spec.fit or spec.margin:
        key = f"input.fit: {spec.fit}" if spec.fit else "input.margin"
        raise ValueError(f"it takes any size, so {key} needs input.width and input.height")
    if spec.resizes and spec.scale != 1:
        raise ValueError("its input has a fixed size, so input.scale needs input.fit: tiles")
    return spec


def _completed_output(network: OnnxRunner, manifest: Manifest, image: Array, raw: Mapping[str, Array]) -> ModelOutput:
    output = manifest.output
    if manifest.task in MAP_TASKS and output.channels_last is None:
        return output.model_copy(update={"channels_last": network.channels_last})
    if manifest.task not in BOX_TASKS:
        return output
    if output.layout == "yolo":
        return yolo.completed_output(network.metadata, manifest, raw)
    named(raw, "boxes", manifest)
    has_batch_axis = len(network.shapes(image)[file_names(raw, manifest)["boxes"]]) != 2
    # Labels that are off by one put each class under the rules of the next.
    if output.first_label is None and (output.normalised or not has_batch_axis):
        if manifest.classes[0] != GOOD:
            raise ValueError(
                "its outputs look like torchvision's or TensorFlow's, whose labels usually begin at 1; set "
                f"output.first_label in the manifest to the label of {manifest.classes[0]!r}, which is 0 or 1"
            )
        output = output.model_copy(update={"first_label": 0})
    if manifest.task == "instances" and not output.masks:
        _require_box_masks(named(raw, "masks", manifest), image)
    return output


def _require_same_classes(metadata: Mapping[str, str], manifest: Manifest) -> None:
    """Classes may be renamed, but a list in another order would put one class under another's rules."""
    own = [name.casefold() for _, name in re.findall(r"""\d+: (['"])(.*?)\1""", metadata.get("names", ""))]
    given = [name.casefold() for name in manifest.classes]
    if len(own) == 1 and manifest.task == "segmentation":
        own, given = ["", *own], ["", *given][-2:] if len(given) <= 2 else given
    if not own or (len(own) != len(given) and manifest.output.layout != "yolo"):
        return
    if len(own) != len(given) or any(a != b and a in own for a, b in zip(given, own, strict=True)):
        raise ValueError(f"its classes are {metadata['names']}; list them in that order in the manifest")
    if GOOD in given and own[given.index(GOOD)] not in _GOOD_NAMES and (sound := _GOOD_NAMES.intersection(own)):
        raise ValueError(f"its classes are {metadata['names']}; put {GOOD!r} in the place of {min(sound)!r}")


def _require_results_read(raw: Mapping[str, Array], manifest: Manifest) -> None:
    """A single value or a short list may be the model's own verdict, so only the manifest can leave it out."""
    names = file_names(raw, manifest)
    others = {name: output.squeeze() for name, output in raw.items() if name not in (*names.values(), *_BOX_COUNTS)}
    maps = [name for name, output in others.items() if output.ndim > 1 and output.dtype.kind == "f"]
    if maps and manifest.task == "anomaly" and "defect" not in names:
        raise ValueError(
            f"Station would not use its output {maps[0]!r}. If that is the anomaly map, name it as defect under "
            f"output.names in the manifest. Otherwise list it under output.ignore"
        )
    if unread := [name for name, output in others.items() if output.ndim < 2 and output.size < _FEWEST_FEATURES]:
        use = (
            "Under output.names, name a score for the whole image as score, and a verdict (1 for bad) as label. "
            if manifest.task in MAP_TASKS
            else ""
        )
        raise ValueError(
            f"Station would not use its output {unread[0]!r}, which may hold a verdict. {use}"
            f"If it does not matter, set output.ignore: [{', '.join(map(repr, unread))}] in the manifest"
        )


def _require_corners(outputs: Mapping[str, Array], manifest: Manifest) -> None:
    """A few weak boxes may end before they start. If many do, the last two values are a size."""
    boxes = outputs["boxes"][outputs["scores"] > 0]
    if not manifest.output.boxes and 4 * (boxes[:, 2:] < boxes[:, :2]).any(1).sum() > len(boxes):
        raise ValueError(f"its boxes are not x0, y0, x1, y1; set output.boxes in the manifest to {FORMATS}")


def _require_box_masks(masks: Array, image: Array) -> None:
    """A mask of the whole image, squeezed into its box, would make the defect far too small."""
    rows, columns = masks.shape[-2:] if masks.ndim > 1 else (0, 0)
    if rows != columns or (rows not in _MASK_RCNN_SIDES and rows * _COARSEST_IMAGE_MASK >= min(image.shape)):
        raise ValueError(
            f"its masks have {columns}x{rows} values; set output.masks in the manifest to image if each covers the "
            "whole input, as torchvision's do, or to box if each covers only its box"
        )


def _require_logits(network: OnnxRunner, manifest: Manifest, image: Array) -> None:
    """A second softmax or sigmoid squeezes the scores together, so that a sure defect can stay under a threshold."""
    answers = [network.run(each) for each in (image, np.zeros_like(image), np.full_like(image, 255))]
    if not (name := file_names(answers[0], manifest).get(OUTPUTS[manifest.task][0])):
        return
    values = [class_values(raw, manifest) for raw in answers]
    separate = manifest.output.multilabel or len(manifest.classes) == 1
    in_range = all(each.min() >= 0 and each.max() <= 1 and (separate or adds_up(each)) for each in values)
    # Logits may lie between 0 and 1 by chance.
    if in_range and not network.ends_in_linear_layer(name):
        layout = manifest.output.layout.replace("logits", "probabilities")
        raise ValueError(f"it gives probabilities from 0 to 1, and not logits; set output.layout: {layout}")
