"""Simulates Basler cameras below the driver. Each family has its own nodes, clock and counters."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
