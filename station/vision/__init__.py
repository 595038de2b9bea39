"""The image processing: locators, steps, image checks, tools and models. It knows nothing of recipe files."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
