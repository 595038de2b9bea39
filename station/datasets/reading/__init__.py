"""Finds the images and label files in a folder, pairs them, and decides each image's label."""
