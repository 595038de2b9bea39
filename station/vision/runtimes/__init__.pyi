from .cuda_libraries import LIBRARY_PATH_VARIABLE as LIBRARY_PATH_VARIABLE, missing_libraries as missing_libraries
from .onnx_runner import ModelRunner as ModelRunner, OnnxRunner as OnnxRunner, open_session as open_session
