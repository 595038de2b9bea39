"""Connects the station to the PLC. `link.py` has the interface, and `drivers.py` chooses the link."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
