"""The release, which files and workers are compared with."""

__version__ = "0.3.0"
