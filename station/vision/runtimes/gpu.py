"""Faster ways to run one size of input on a GPU: buffers that stay on it, and a cached TensorRT engine."""

import hashlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from station.domain import Array


class BoundSession:
    """Runs a session on buffers that are made once. Its outputs must keep the shapes that they have for `example`."""

    def __init__(self, session: Any, example: Array) -> None:
        place = "cpu" if session.get_providers()[0] == "CPUExecutionProvider" else "cuda"
        name = session.get_inputs()[0].name
        self._session, self._binding = session, session.io_binding()
        self._input, *self._outputs = (
            onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(each.shape), each.dtype.type, place, 0)
            for each in (example, *session.run(None, {name: example}))
        )
        self._binding.bind_ortvalue_input(name, self._input)
        for output, value in zip(session.get_outputs(), self._outputs, strict=True):
            self._binding.bind_ortvalue_output(output.name, value)
        self._lock = threading.Lock()

    def __call__(self, batch: Array) -> Sequence[Array]:
        with self._lock:
            self._input.update_inplace(batch)
            self._binding.synchronize_inputs()
            self._session.run_with_iobinding(self._binding)
            self._binding.synchronize_outputs()
            # Findings keep views into an output, which the next run must not overwrite.
            return [np.array(value.numpy()) for value in self._outputs]


def tensorrt_options(onnx: bytes, shape: Sequence[int]) -> dict[str, str]:
    """TensorRT's options for a session with one shape. Its first run sets the profile, and builds or loads the engine.

    A profile given as an option is refused where TensorRT takes only some of the graph.
    """
    # TensorRT's provider has no option for TF32, which moves scores.
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    # The provider names an engine after the graph's names and not its weights, so each file needs its own folder.
    folder = _cache_folder("-".join([hashlib.sha256(onnx).hexdigest(), *map(str, shape), onnxruntime.__version__]))
    return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)} if folder else {}


def _cache_folder(name: str) -> Path | None:
    """Where nothing can be written, the engine is built at each start."""
    try:
        root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
        folder = Path(root, "station", "tensorrt", name)
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None
