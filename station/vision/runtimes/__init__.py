"""Running an ONNX file on ONNX Runtime, CUDA, TensorRT or OpenVINO."""
