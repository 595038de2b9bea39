"""Simulates light controllers on a serial port, below the real drivers."""
