"""Simulated parts, devices and PLC."""
