"""Reads labelled images, splits them into folds by part, and scores a recipe's results on them."""
