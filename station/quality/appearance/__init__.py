"""Fitting an appearance check on good images. It needs no PyTorch, so a line's PC can do it at a release."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
