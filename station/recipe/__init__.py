"""Recipes: their keys, loading them with their models and calibrations, and their versions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
