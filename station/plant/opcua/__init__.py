"""An OPC UA server after OPC 40100-1, Machine Vision."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
