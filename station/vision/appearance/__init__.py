"""The appearance check, which accepts a region only if it looks like the good parts."""
