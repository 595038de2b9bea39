"""Choosing the records that a retention limit deletes, and forecasting when the disk is full."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
