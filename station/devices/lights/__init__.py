"""Light controllers on a serial port."""
