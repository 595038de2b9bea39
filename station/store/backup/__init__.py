"""A backup is a folder with the station's files under `station`, its data under `data`, and their checksums."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
