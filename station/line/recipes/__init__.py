"""Loading a recipe for the line, choosing the recipe at start-up, and switching to another."""
