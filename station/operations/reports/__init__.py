"""Reports about production."""
