"""Finds a folder's images and label files, pairs them, and labels each image. Start at `labelled_folder.py`."""
