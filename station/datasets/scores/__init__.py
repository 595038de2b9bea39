"""Computes error rates, confidence bounds, overlaps and thresholds from inspected images."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
