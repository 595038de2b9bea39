"""Collecting images on the running line, for teaching a new recipe."""
