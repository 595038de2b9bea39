"""The anomaly model, which is fitted to good parts alone."""
