"""Renders images of parts with and without defects. Each kind of part has one file, listed in `rendered_set.py`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
