"""Fitting an appearance check on good images. It needs no PyTorch, so a line's PC can do it at a release."""
