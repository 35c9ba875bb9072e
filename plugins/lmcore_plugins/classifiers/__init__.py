"""One classifier a module."""
