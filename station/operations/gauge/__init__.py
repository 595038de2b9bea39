"""The gauge study. Known parts reach the station as masters, in a capture, or as production."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
