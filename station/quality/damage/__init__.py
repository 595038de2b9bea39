"""The damage test: painting damage on good images, and counting how much of it a recipe stops."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
