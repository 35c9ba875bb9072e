"""Counts, back-off models and their exchange formats."""
