"""What a model reports before it is measured, and how such findings are joined and outlined."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
