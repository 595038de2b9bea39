"""Commands that train, try, release and switch recipes and their models."""
