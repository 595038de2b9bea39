"""The recipe that is proposed together with a new model, and where both are written."""
