"""Comparing models: configuration, running, significance and reports."""
