"""The locators, which find the part in a frame. Each kind of locator is one file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
