"""Copies of a model in int8 or float16. Nothing here imports torch."""
