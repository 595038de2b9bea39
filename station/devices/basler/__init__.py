"""Basler cameras, through pypylon."""
