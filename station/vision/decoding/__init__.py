"""The steps that the tasks share, from resizing and tiling an image to reading a model's outputs."""
