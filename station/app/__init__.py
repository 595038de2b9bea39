"""A whole station, built from its folder."""
