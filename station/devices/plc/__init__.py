"""Connects the station to the PLC. `link.py` has the interface, and `drivers.py` chooses the link."""
