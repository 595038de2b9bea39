"""Renders images of parts with and without defects. Each kind of part has one file, listed in `rendered_set.py`."""
