"""Built-in similarity sources: one format or method a module."""
