"""Sealing a model: adding its hash and its reference output to a manifest that a person wrote."""

import hashlib
import io
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from station.config import InferenceConfig
from station.domain import Fault, InputError
from station.system import write_atomically
from station.vision.models.loaded_model import open_model
from station.vision.models.manifest import MANIFEST_FILE, ReferenceOutput
from station.vision.models.model_files import ModelFiles, load_model
from station.vision.models.reference import make_reference, measure_rounding
from station.vision.runtimes.onnx_runner import OnnxRunner


def seal_model(folder: Path, usual_size: tuple[int, int] | None = None) -> ModelFiles:
    """Seal the model in this folder, or seal it again. If it does not fit its manifest, the file stays as it was.

    An int8 model's rounding is also measured at the `usual_size` of its input.
    """
    files = load_model(folder / MANIFEST_FILE)
    sha256 = hashlib.sha256(files.read()).hexdigest()
    unsealed = files.manifest.model_copy(update={"sha256": sha256, "reference": None})
    model = open_model(replace(files, manifest=unsealed), InferenceConfig())
    try:
        reference = make_reference(model, model.manifest)
        if (included := model.manifest.output.includes_margin) is not None:
            reference = reference.model_copy(update={"covers": "image and margin" if included else "image"})
        if unsealed.precision == "int8":
            unfused = replace(model, runner=OnnxRunner(files.read(), InferenceConfig(), unsealed.input, fused=False))
            pattern_size = (reference.width, reference.height)
            sizes = {pattern_size, model.input.size or usual_size or pattern_size}
            rounding = measure_rounding(model, unfused, unsealed.task, sizes)
            reference = reference.model_copy(update={"rounding": rounding})
    except Fault as fault:
        raise InputError(f"{files.onnx}: {fault.detail}") from fault
    _write_seal(folder / MANIFEST_FILE, sha256, reference)
    return load_model(folder / MANIFEST_FILE)


def _write_seal(path: Path, sha256: str, reference: ReferenceOutput) -> None:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    data = yaml.load(path.read_bytes())
    data["sha256"] = sha256
    # Changed in place, because a comment belongs to the value before it.
    section = data["reference"] = data.get("reference") or CommentedMap()
    section.update(width=reference.width, height=reference.height)
    outputs = section.setdefault("outputs", CommentedMap())
    for name in set(outputs) - set(reference.outputs):
        del outputs[name]
    for name, values in reference.outputs.items():
        outputs[name] = CommentedSeq(values)
        outputs[name].fa.set_flow_style()
    for key, value in (("rounding", reference.rounding), ("covers", reference.covers)):
        section.pop(key, None)
        if value:
            section[key] = value
    text = io.StringIO()
    yaml.dump(data, text)
    write_atomically(path, text.getvalue().replace("\r\n", "\n").encode())
