"""Measuring defects, applying a recipe's rules to them, and drawing them."""
