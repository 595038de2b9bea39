"""Drawing training batches: the examples are cropped and varied, so that a few defects stand for many."""
