"""The gauge study, after AIAG's Measurement Systems Analysis: cross-tabs for verdicts, Gage R&R for measurements."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
