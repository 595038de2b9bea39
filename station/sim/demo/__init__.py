"""Runs `station demo`: an ordinary station with emulated cameras, fed by a simulated PLC."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
