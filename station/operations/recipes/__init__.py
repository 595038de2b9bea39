"""Listing, editing, trying, replaying and releasing recipes."""
