"""Writing a trained network as a model folder, and checking what was written."""
