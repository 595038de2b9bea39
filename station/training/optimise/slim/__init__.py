"""Making a slim copy of a model: its channels are pruned, and it then learns to give the original's outputs."""
