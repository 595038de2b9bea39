"""Frames in, judgement out."""
