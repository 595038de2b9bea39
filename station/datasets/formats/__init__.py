"""Reads the label files of each supported tool. `label_files.py` chooses the reader for a file."""
