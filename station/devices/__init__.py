"""Drives the cameras, the light controllers and the link to the PLC."""
