"""Making faster copies of a model: with fewer channels, or in a lower precision."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
