"""Everything that a station stores in its data folder, and the backup and repair of that data."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
