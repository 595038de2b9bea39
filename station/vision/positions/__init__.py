"""The ways in which a frame can show several parts: in the nests of a tray, or lying loose."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
