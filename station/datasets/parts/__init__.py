"""Finds out which physical part each image shows, and splits the parts into folds."""
