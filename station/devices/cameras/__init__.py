"""Drives the cameras. `camera.py` has the interface, and `drivers.py` chooses the driver."""
