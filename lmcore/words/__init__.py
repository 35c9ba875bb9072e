"""Word-frequency laws and burstiness."""
