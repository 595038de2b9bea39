"""The kinds of model. Each task is one file, and `table.py` lists them."""
