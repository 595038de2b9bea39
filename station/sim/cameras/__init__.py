"""Basler cameras simulated below the driver: each family with its own nodes, clock and counters."""
