"""The training loop, for one network and for several in parallel."""
