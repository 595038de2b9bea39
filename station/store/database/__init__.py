"""Opening, migrating, checking and replacing SQLite files. The three databases of a station share this code."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
