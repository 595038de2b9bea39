"""Region images, the shapes that are drawn on them, and the matrices that place them in the frame."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
