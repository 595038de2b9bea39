"""The feature model: a large pretrained network that is not changed, and what is fitted to its features."""
