"""The damage test: painting damage on good images, and counting how much of it a recipe stops."""
