"""The model of good parts alone."""
