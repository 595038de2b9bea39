"""Labelled images and the figures scored on them."""
