"""The image steps that turn a frame into a region image. Each kind of step is one file."""
