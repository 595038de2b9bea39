"""Completing a manifest from its ONNX file, and refusing a model whose outputs could mean something else."""

import re
from collections.abc import Mapping
from dataclasses import replace

from station.vision.decoding import yolo
from station.vision.model_spec import GOOD, ModelInput, ModelOutput, ModelSpec
from station.vision.models.coverage import includes_margin
from station.vision.models.manifest import Manifest
from station.vision.models.reference import reference_pattern
from station.vision.runtimes.onnx_runner import OnnxRunner
from station.vision.tasks.table import TASKS
from station.vision.tasks.task import Task, TrialRun

OWN_AUTHOR = "Station"
"""Stands in the metadata of a taught model that takes floats, as one does that has learned from 12-bit images."""
_TRIAL_SIZE = (256, 192)
_MIN_SIDE = 16
_GOOD_NAMES = {GOOD, "ok", "normal", "pass", "background", "__background__"}


def complete_manifest(runner: OnnxRunner, manifest: Manifest) -> Manifest:
    """The manifest with what the file adds to it. A ValueError or a Fault says what the user must put in it."""
    task, spec = manifest.task, manifest.spec
    if spec.output.layout == "yolo":
        _require_same_task(runner.metadata, task)
    _require_same_classes(runner.metadata, task, spec)
    spec = replace(spec, input=_complete_input(runner, task, spec))
    # Station's own exports are read as they were written, and need no trial runs.
    input_type = "float32" if runner.metadata.get("author") == OWN_AUTHOR else "uint8"
    if spec.output != ModelOutput() or runner.signature != ("image", input_type, *task.outputs):
        spec = replace(spec, output=_complete_output(runner, manifest, spec))
    return manifest.model_copy(update={"input": spec.input, "output": spec.output})


def _complete_input(runner: OnnxRunner, task: Task, spec: ModelSpec) -> ModelInput:
    """The size in the result is that of the image inside the margin, since the runner adds the margin itself."""
    given = spec.input
    if runner.size and given.size not in (None, runner.size):
        raise ValueError("the model takes {}x{} px. Correct input.width and input.height".format(*runner.size))
    size = runner.size or given.size
    if spec.output.layout == "yolo":
        given = yolo.complete_input(runner.metadata, given, size, task.ultralytics_fit)
        size = given.size
    if size:
        width, height = (side - 2 * (given.margin or 0) for side in size)
        if given.margin and min(width, height) < _MIN_SIDE:
            raise ValueError("input.margin leaves too little of the model's input of {}x{} px".format(*size))
        given = given.model_copy(update={"width": width, "height": height})
    elif given.fit or given.margin:
        key = f"input.fit: {given.fit}" if given.fit else "input.margin"
        raise ValueError(f"the model takes any size, so {key} needs input.width and input.height")
    if given.resizes and given.scale != 1:
        raise ValueError("the model's input has a fixed size, so input.scale needs input.fit: tiles")
    return given


def _complete_output(runner: OnnxRunner, manifest: Manifest, spec: ModelSpec) -> ModelOutput:
    task, size = manifest.task, spec.input.size_near(*_TRIAL_SIZE)
    image = reference_pattern(*size)
    raw = {name: output for name, output in runner.run(image).items() if name not in spec.output.ignore}
    if not raw:
        raise ValueError("output.ignore lists all of the model's outputs. Remove the one that holds the result from it")
    trial = TrialRun(runner, image, raw)
    spec = replace(spec, output=task.complete_output(trial, spec))
    task.read(raw, spec, size)
    task.check_file(trial, spec)
    # Ultralytics exports never crop their input.
    if runner.metadata.get("author") == "Ultralytics" and not spec.input.margin:
        return spec.output
    sealed, stated = manifest.reference, spec.output.includes_margin
    if sealed and sealed.covers and spec.input.size in (None, (sealed.width, sealed.height)):
        included = sealed.covers == "image and margin" if stated is None else stated
    else:
        included = includes_margin(runner, task, spec, image.shape)
    return spec.output.model_copy(update={"includes_margin": included})


def _require_same_task(metadata: Mapping[str, str], task: Task) -> None:
    if (exported := metadata.get("task")) and exported != task.ultralytics_task:
        known = {each.ultralytics_task: each.name for each in TASKS if each.ultralytics_task}
        remedy = f"Set task: {known[exported]}" if exported in known else f"Station reads only {', '.join(known)}"
        raise ValueError(f"this is a YOLO export for the task {exported}, but the manifest says {task}. {remedy}")


def _require_same_classes(metadata: Mapping[str, str], task: Task, spec: ModelSpec) -> None:
    """Classes may be renamed, but a list in another order would put one class under the rules of another."""
    in_file = [name.casefold() for _, name in re.findall(r"""\d+: (['"])(.*?)\1""", metadata.get("names", ""))]
    in_file, given = task.comparable_classes(in_file, [name.casefold() for name in spec.classes])
    if not in_file or (len(in_file) != len(given) and spec.output.layout != "yolo"):
        return
    classes = f"the model's classes are {metadata['names']}"
    if len(in_file) != len(given) or any(a != b and a in in_file for a, b in zip(given, in_file, strict=True)):
        raise ValueError(f"{classes}. List them in that order in the manifest")
    if GOOD in given and in_file[given.index(GOOD)] not in _GOOD_NAMES and (good := _GOOD_NAMES.intersection(in_file)):
        raise ValueError(f"{classes}. In the manifest, put {GOOD!r} in the place of {min(good)!r}")
