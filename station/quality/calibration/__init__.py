"""The calibration steps: dark field, flat field, exposure, and scale. Each measures a camera against a target."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
