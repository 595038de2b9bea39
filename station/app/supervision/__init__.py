"""Running the line and the services in a process each, and restarting a process that dies or hangs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
