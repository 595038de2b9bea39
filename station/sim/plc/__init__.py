"""Simulates the PLC: its function block, its Modbus connection, and a feeder of parts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
