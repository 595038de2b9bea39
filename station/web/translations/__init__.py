"""The texts of the page and the reports in each language: English in the code, and Chinese in `zh.po`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
