"""Simulates parts, cameras, lights and the PLC. It replaces only what lies below a driver."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
