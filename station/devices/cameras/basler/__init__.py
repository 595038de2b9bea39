"""Drives Basler cameras through pypylon. Start reading at `driver.py`."""
