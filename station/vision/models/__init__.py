"""A model's folder: its manifest and its ONNX file, and how they are opened, checked and sealed."""
