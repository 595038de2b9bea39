"""Runs `station prove`: injects faults into real stations, and checks every part from the PLC's side."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
