"""What each task trains on: examples cut and varied so that a few defects teach many."""
