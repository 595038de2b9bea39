"""The image steps that turn a frame into a region image. Each kind of step is one file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
