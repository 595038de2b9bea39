"""Finding damaged databases, and rebuilding them from the data that can still be read."""
