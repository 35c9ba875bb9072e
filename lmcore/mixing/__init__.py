"""Mixtures of distributions, with weights that are a learned function of the history."""
