"""The release of a recipe: a replay on this station's own parts, and the drift limits that follow from it.

Start with `reviewing.py`, which has the steps in order, and `findings.py`, which has the rules.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
