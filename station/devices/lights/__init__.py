"""Drives light controllers on a serial port. `controller.py` has the interface, and `drivers.py` the table."""
