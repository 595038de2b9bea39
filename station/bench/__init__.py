"""Timings, with peers beside them."""
