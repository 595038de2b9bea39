"""The commands that the running line takes from the PLC, the page, the command line and OPC UA.

`table.py` lists them. Each is a request class, and its `handle` method does the work.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
