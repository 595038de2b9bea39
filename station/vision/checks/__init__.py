"""The image checks, which decide whether a picture is fit to be inspected."""
