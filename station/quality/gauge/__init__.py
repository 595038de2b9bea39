"""The attribute gauge study, after the cross-tab method of AIAG's Measurement Systems Analysis."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
