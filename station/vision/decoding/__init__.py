"""The steps that the tasks share, from resizing and tiling an image to reading a model's outputs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
