"""The networks that teaching can train, and the pieces that they share."""
