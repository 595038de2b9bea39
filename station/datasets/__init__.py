"""Reads labelled images, splits them into folds by part, and scores a recipe's results on them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
