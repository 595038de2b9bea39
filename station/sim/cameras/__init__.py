"""Simulates Basler cameras below the driver. Each family has its own nodes, clock and counters."""
