"""What the rest of the plant sees of a station: MQTT, OPC UA and metrics."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
