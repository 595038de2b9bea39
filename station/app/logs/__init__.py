"""The log: readable text on standard error, and JSON lines in the data folder. Only the supervisor writes either."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
