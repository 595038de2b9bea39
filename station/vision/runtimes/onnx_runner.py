"""Running an ONNX file on ONNX Runtime, and on a faster engine for the sizes that are known beforehand."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from station.config import InferenceConfig
from station.domain import Array, Fault, InputError, Reason
from station.system import move_to_core
from station.vision.model_spec import ModelInput
from station.vision.runtimes.input_encoder import InputEncoder
from station.vision.runtimes.onnx_graph import operations_before
from station.vision.runtimes.openvino_engine import OpenVinoEngine, load_openvino

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
# TF32 keeps 10 bits of each factor, which moves scores. A search for the best kernels would stall each new size.
_OPTIONS = {_CUDA: {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}}
_TYPES = {"tensor(uint8)": "uint8", "tensor(float)": "float32", "tensor(float16)": "float16"}
_LINEAR = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
_REARRANGING = {"Add", "Cast", "Flatten", "Identity", "Reshape", "Resize", "Squeeze", "Transpose", "Unsqueeze"}
_DEFAULT_INPUT = ModelInput()
_FATAL_ONLY = 4
_BATCH_PIXELS = 2**23
_BATCH_IMAGES = 16

Engine = Callable[[Array], Sequence[Array]]


def open_session(
    onnx: bytes, inference: InferenceConfig, tensorrt: dict[str, str] | None = None, *, fused: bool = True
) -> Any:
    """Open a session of ONNX Runtime. It takes any size of input, unless it is given TensorRT's options."""
    import onnxruntime  # Imported late, because loading a recipe or serving the page must not need it.

    if inference.device == "openvino":
        load_openvino()
    providers = [_TENSORRT] * (tensorrt is not None) + [_CUDA] * inference.on_gpu + [_CPU]
    # Failures come back as exceptions, which would otherwise be printed a second time.
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    if not fused:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = inference.threads
    # On a CPU, a planned block for each size is no faster, and takes half as much memory again.
    options.enable_mem_pattern = inference.on_gpu
    # Left spinning after a run, the pool would take the cores from the next stage and from other models.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    cause = "ONNX Runtime could only use " + ("the CPU" if tensorrt is None else "CUDA")
    if providers[0] in onnxruntime.get_available_providers():
        try:
            settings = [(_OPTIONS | {_TENSORRT: tensorrt or {}}).get(provider, {}) for provider in providers]
            session = onnxruntime.InferenceSession(onnx, options, providers, settings, enable_fallback=0)
        except RuntimeError as error:
            if not inference.on_gpu:
                raise
            cause += f" ({str(error).strip()})"
        else:
            # With a CUDA library missing, the runtime carries on with the CPU and says nothing.
            if session.get_providers()[0] == providers[0]:
                return session
    raise InputError(
        f"the inference device is {inference.device}, but {cause}. "
        "Install the NVIDIA driver, CUDA 13 and cuDNN 9 (and TensorRT, for tensorrt), or set the device to cpu"
    )


class ModelRunner(Protocol):
    """Whatever can compute a model's outputs: an ONNX file, a PyTorch network or a cache."""

    def run(self, image: Array) -> dict[str, Array]:
        """The outputs for one image by name, without their batch axis."""


class OnnxRunner:
    """Runs one ONNX file on images. It raises ValueError for a file whose input is not one image.

    `size` is the input's width and height, if the file fixes them.
    `signature` is the input's name and type, and the outputs' names.
    Unless `fused`, each node runs as it is written, and so an int8 model's layers compute in floats.
    """

    def __init__(
        self, onnx: bytes, inference: InferenceConfig, spec: ModelInput = _DEFAULT_INPUT, *, fused: bool = True
    ) -> None:
        self._onnx, self._inference = onnx, inference
        self._session = open_session(onnx, inference, fused=fused)
        self._engines: dict[tuple[int, ...], Engine] = {}
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._outputs = [output.name for output in self._session.get_outputs()]
        inputs = self._session.get_inputs()
        shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape]
        self.channels_last = len(shape) == 4 and shape[3] in (1, 3) and shape[1] not in (1, 3)
        if self.channels_last:
            shape.insert(1, shape.pop())
        fits = len(shape) == 4 and shape[0] in (1, None) and shape[1] in (1, 3, None)
        if len(inputs) > 1 or not fits or inputs[0].type not in _TYPES:
            found = " and ".join(f"{each.type} {each.shape}" for each in inputs)
            raise ValueError(
                f"the model takes {found}. Export it again with one uint8 or float image as its only input, as "
                "(1, channels, height, width) or (1, height, width, channels), with 1 or 3 channels"
            )
        self.signature = (inputs[0].name, _TYPES[inputs[0].type], *self._outputs)
        self._input, self._takes_batches = inputs[0].name, shape[0] is None
        self.size = (shape[3], shape[2]) if shape[2] and shape[3] else None
        self.channels = shape[1] or (3 if spec.needs_colour else max(len(spec.mean), len(spec.std)))
        self._encoder = InputEncoder(_TYPES[inputs[0].type], self.channels, spec)

    def run(self, image: Array) -> dict[str, Array]:
        named = zip(self._outputs, self._run([image]), strict=True)
        return {name: output[0] if output.shape[:1] == (1,) else output for name, output in named}

    def shapes(self, image: Array) -> dict[str, tuple[int, ...]]:
        """The outputs' shapes as the file gives them, with their batch axis if they have one."""
        return {name: output.shape for name, output in zip(self._outputs, self._run([image]), strict=True)}

    def ends_in_linear_layer(self, output: str) -> bool:
        """Whether no activation follows the last layer with weights."""
        last = next((each for each in operations_before(self._onnx, output) if each not in _REARRANGING), None)
        return last in _LINEAR

    def run_all(self, images: Sequence[Array]) -> Iterator[dict[str, Array]]:
        """Run images of one size, in the largest batches that were prepared."""
        while images:
            fitting = (n for n, *size in self._engines if n <= len(images) and tuple(size) == images[0].shape[:2])
            if (count := max(fitting, default=1)) == 1:
                yield self.run(images[0])
            else:
                outputs = self._run(images[:count])
                yield from (dict(zip(self._outputs, each, strict=True)) for each in zip(*outputs, strict=True))
            images = images[count:]

    def batch_for(self, count: int, height: int, width: int) -> int:
        """How many of `count` images to run at once. Only a GPU gains from more than one."""
        if not (self._takes_batches and self._inference.on_gpu):
            return 1
        return max(1, min(count, _BATCH_IMAGES, _BATCH_PIXELS // (height * width)))

    def prepare(self, count: int, height: int, width: int) -> None:
        """Build a faster engine for one shape. OpenVINO takes 10 ms for each new shape, and TensorRT minutes."""
        from station.vision.runtimes.gpu import BoundSession, tensorrt_options

        example = self.feed([np.zeros((height, width), np.uint8)] * count)
        engine: Engine
        match self._inference.device:
            case "openvino":
                # A session keeps the memory of its largest run, but this size now runs on OpenVINO.
                self._session = open_session(self._onnx, self._inference)
                engine = OpenVinoEngine(self._onnx, example.shape, self._inference.threads)
            case "tensorrt":
                options = tensorrt_options(self._onnx, example.shape)
                engine = BoundSession(open_session(self._onnx, self._inference, options), example)
            case _:
                engine = BoundSession(self._session, example)
        self._engines[count, height, width] = engine

    def discard_engine(self, count: int, height: int, width: int) -> None:
        self._engines.pop((count, height, width), None)

    @property
    def prepared(self) -> list[tuple[int, ...]]:
        """The shapes that have a faster engine, each as count, height and width."""
        return list(self._engines)

    def _run(self, images: Sequence[Array]) -> Sequence[Array]:
        try:
            batch, engine = self.feed(images), self._engines.get((len(images), *images[0].shape[:2]))
            if engine:
                return engine(batch)
            if not self._inference.threads:
                # The runtime ties a thread to each core but the first. Sharing a core with one trebles the time.
                move_to_core(0)
            return list(self._session.run(None, {self._input: batch}))
        except Exception as error:  # the runtimes' exceptions share no base class
            raise Fault(Reason.MODEL_FAILED, str(error)) from error

    def feed(self, images: Sequence[Array]) -> Array:
        """The images as the file takes them."""
        each = [self._encoder.encode(image) for image in images]
        batch = each[0][None] if len(each) == 1 else np.stack(each)
        return np.ascontiguousarray(np.moveaxis(batch, 1, 3) if self.channels_last else batch)
