"""Measuring how well a recipe inspects labelled images."""
