"""The one framework for reports: `document.py` holds the content, `formats.py` writes it, `charts.py` draws."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
