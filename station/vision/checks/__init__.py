"""The image checks, which decide whether a picture is fit to be inspected."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
