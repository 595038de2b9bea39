"""An ONNX file, opened only once it has proved to be the one that its manifest describes."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime

from station.core.arrays import Array
from station.core.config import Inference
from station.core.errors import Fault, InputError
from station.core.manifest import Reference
from station.core.product import ModelFiles
from station.core.reasons import Reason

_PROVIDERS = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": ["CUDAExecutionProvider", "CPUExecutionProvider"],
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"],
}
_TOLERANCE = 0.02
_FATAL_ONLY = 4


def open_session(onnx: bytes, inference: Inference) -> Any:
    providers = _PROVIDERS[inference.device]
    # Failures come back as exceptions, which would otherwise be printed a second time.
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = inference.threads
    # Left spinning after a run, the pool would take the cores from the next stage and from other models.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    cause = "ONNX Runtime could only use the CPU"
    if providers[0] in onnxruntime.get_available_providers():
        try:
            session = onnxruntime.InferenceSession(onnx, options, providers, enable_fallback=0)
        except RuntimeError as error:
            if inference.device == "cpu":
                raise
            cause += f" ({str(error).strip()})"
        else:
            # With a CUDA library missing, the runtime carries on with the CPU and says nothing.
            if session.get_providers()[0] == providers[0]:
                return session
    raise InputError(
        f"the inference device is {inference.device}, but {cause}; "
        "install the NVIDIA driver, CUDA 13 and cuDNN 9 (and TensorRT, for tensorrt), or set the device to cpu"
    )


class Network:
    """Runs one grey image and returns the outputs by name, without their batch axis."""

    def __init__(self, onnx: bytes, inference: Inference) -> None:
        self._session = open_session(onnx, inference)
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, image: Array) -> dict[str, Array]:
        try:
            outputs = self._session.run(None, {self._input: np.ascontiguousarray(image)[None, None]})
        except Exception as error:  # the runtime's exceptions share no base class
            raise Fault(Reason.MODEL_FAILED, str(error)) from error
        if not all(np.isfinite(output).all() for output in outputs):
            raise Fault(Reason.MODEL_FAILED, "the model's output holds NaN or infinity")
        return {name: output[0] for name, output in zip(self._outputs, outputs, strict=True)}


def open_network(files: ModelFiles, inference: Inference) -> Network:
    try:
        onnx = files.onnx.read_bytes()
    except OSError as error:
        raise InputError(f"{files.onnx}: {error.strerror}") from error
    found, expected = hashlib.sha256(onnx).hexdigest(), files.manifest.sha256.lower()
    if found != expected:
        raise InputError(f"{files.onnx}: its SHA-256 hash is {found}, but the manifest expects {expected}")
    reference = files.manifest.reference
    try:
        network = Network(onnx, inference)
        outputs = network.run(reference_pattern(reference.width, reference.height))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{files.onnx}: ONNX Runtime cannot run it: {error}") from error
    if wrong := _departures(outputs, reference):
        raise InputError(f"{files.onnx}: output {wrong[0]!r} differs from the manifest's reference output")
    return network


def reference_pattern(width: int, height: int) -> Array:
    """Streaks, a ramp and a dark blot, in whole numbers so that every machine draws the same."""
    y, x = np.mgrid[:height, :width]
    pattern = 70 + 80 * x // width + (x * 37 + y * y) % 23
    blot = (x - width // 2) ** 2 + (y - height // 2) ** 2 < (min(width, height) // 8) ** 2
    return np.asarray(np.where(blot, pattern // 4, pattern), np.uint8)


def sample_output(output: Array, count: int) -> Array:
    return np.asarray(output.flat[np.linspace(0, output.size - 1, count).astype(int)])


def _departures(outputs: Mapping[str, Array], reference: Reference) -> list[str]:
    return [
        name
        for name, values in reference.outputs.items()
        if name not in outputs
        or not np.allclose(sample_output(outputs[name], len(values)), values, rtol=_TOLERANCE, atol=_TOLERANCE)
    ]
