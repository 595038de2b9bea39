"""Finding out which of NVIDIA's libraries are missing. ONNX Runtime names only the first, and only in its log."""

import ctypes
import sys

# Each package's libraries, on Linux and on Windows, that ONNX Runtime's providers load.
_CUDA = {
    "the NVIDIA driver": [("libcuda.so.1", "nvcuda.dll")],
    "CUDA 13": [
        ("libcudart.so.13", "cudart64_13.dll"),
        ("libcublas.so.13", "cublas64_13.dll"),
        ("libcublasLt.so.13", "cublasLt64_13.dll"),
        ("libcurand.so.10", "curand64_10.dll"),
    ],
    "cuDNN 9": [("libcudnn.so.9", "cudnn64_9.dll")],
}
_TENSORRT = {"TensorRT 10": [("libnvinfer.so.10", "nvinfer_10.dll"), ("libnvonnxparser.so.10", "nvonnxparser_10.dll")]}
_ON_WINDOWS = sys.platform == "win32"
LIBRARY_PATH_VARIABLE = "PATH" if _ON_WINDOWS else "LD_LIBRARY_PATH"


def missing_libraries(device: str) -> dict[str, list[str]]:
    """The missing libraries, grouped by the package that installs them."""
    needed = {"cuda": _CUDA, "tensorrt": _CUDA | _TENSORRT}.get(device, {})
    names = {package: [pair[_ON_WINDOWS] for pair in pairs] for package, pairs in needed.items()}
    return {package: lacking for package, each in names.items() if (lacking := [n for n in each if not _loads(n)])}


def _loads(name: str) -> bool:
    try:
        ctypes.CDLL(name, winmode=0)  # on Windows, 0 searches PATH, as ONNX Runtime does
    except OSError:
        return False
    return True
