"""Evidence that a recipe is fit for the line."""
