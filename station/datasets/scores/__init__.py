"""Computes error rates, confidence bounds, overlaps and thresholds from inspected images."""
