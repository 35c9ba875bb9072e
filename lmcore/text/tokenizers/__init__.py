"""The ways to cut a sentence into tokens."""
