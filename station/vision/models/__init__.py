"""A model's folder: its manifest and its ONNX file, and how they are opened, checked and sealed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
