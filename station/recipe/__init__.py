"""Recipes: their keys, loading them with their models and calibrations, and their versions."""
