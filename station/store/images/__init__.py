"""The images of inspected parts with their index, and the images of captures."""
