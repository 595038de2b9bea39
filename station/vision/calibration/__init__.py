"""The values of a camera's calibration, and how they correct an image."""
