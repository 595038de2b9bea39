"""Commands that set up, run, check and calibrate the line."""
