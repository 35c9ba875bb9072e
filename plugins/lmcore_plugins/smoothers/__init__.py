"""One smoothing method a module."""
