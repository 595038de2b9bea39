"""Calibrating, backing up, restoring and repairing a station."""
