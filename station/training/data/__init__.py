"""The labelled images that a network trains on."""
