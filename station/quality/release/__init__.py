"""The release of a recipe: a replay on this station's own parts, and the drift limits that follow from it.

Start with `reviewing.py`, which has the steps in order, and `findings.py`, which has the rules.
"""
