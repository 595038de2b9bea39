"""Making faster copies of a model: with fewer channels, or in a lower precision."""
