"""The networks that can be trained, and the layers that they share. `table.py` lists them."""
