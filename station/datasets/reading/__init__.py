"""Finds a folder's images and label files, pairs them, and labels each image. Start at `labelled_folder.py`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
