"""The training set of a recipe that is to be improved, and the comparison of its old and new model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
