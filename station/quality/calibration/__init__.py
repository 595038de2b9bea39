"""Measuring a camera against targets, and keeping what was measured."""
