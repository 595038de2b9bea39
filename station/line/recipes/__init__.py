"""Loading a recipe for the line, choosing the recipe at start-up, and switching to another."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
