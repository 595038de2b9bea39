"""Choosing the records that a retention limit deletes, and forecasting when the disk is full."""
