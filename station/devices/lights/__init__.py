"""Drives light controllers on a serial port. `controller.py` has the interface, and `drivers.py` the table."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
