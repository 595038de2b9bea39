"""Cameras, lights and the PLC link."""
