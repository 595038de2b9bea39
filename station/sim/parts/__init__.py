"""Rendered parts, one renderer to a file."""
