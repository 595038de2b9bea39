"""A training run from start to finish. Begin reading at `training_run.py`."""
