"""The threads of the running line. Each does one kind of slow work, and reports back with events."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
