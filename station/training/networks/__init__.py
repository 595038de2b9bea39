"""The networks that can be trained, and the layers that they share. `table.py` lists them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
