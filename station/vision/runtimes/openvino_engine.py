"""An ONNX file compiled by OpenVINO for one size of input."""

import sys
import threading
from collections.abc import Sequence
from typing import Any

from station.domain import Array, InputError

_SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Left alone, it computes in bfloat16 on a Xeon that has it, and in float16 on ARM. int8 layers stay int8.
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    # A pinned thread cannot move out of the way of the grab or the PLC link.
    "ENABLE_CPU_PINNING": False,
}


def load_openvino() -> Any:
    # Its model converter reports to Intel as it is imported. The package does without it if the import fails.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    try:
        import openvino
    except ImportError as error:
        raise InputError(
            f"the inference device is openvino, but OpenVINO cannot be loaded ({error}). "
            "Install Station with its extra, as station[openvino], or set the device to cpu"
        ) from error
    return openvino


class OpenVinoEngine:
    """Runs an ONNX file on the CPU through OpenVINO, for one shape of input."""

    def __init__(self, onnx: bytes, shape: Sequence[int], threads: int) -> None:
        openvino = load_openvino()
        core = openvino.Core()
        model = core.read_model(onnx)
        model.reshape(list(shape))
        _simplify_lookup(model, openvino.opset13)
        # A number of threads that was asked for is not cut down to the physical cores.
        settings = _SETTINGS | {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": threads > 0}
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, batch: Array) -> Sequence[Array]:
        with self._lock:
            return list(self._request.infer([batch], share_inputs=batch.flags.writeable).to_tuple())


def _simplify_lookup(model: Any, ops: Any) -> None:
    """A taught segmenter looks its pixels up in one row, repeated. That suits ONNX Runtime, but is slow here."""
    for node in model.get_ops():
        if node.get_type_name() != "GatherElements":
            continue
        rows, places = node.input_values()
        if rows.get_node().get_type_name() != "Broadcast" or node.get_attributes()["axis"] != 3:
            continue
        row = rows.get_node().input_value(0)
        if row.get_partial_shape().is_static and list(row.get_shape()) == [1, 1, 1, 256]:
            node.output(0).replace(ops.gather(ops.reshape(row, [256], False), places, 0).output(0))
