"""The command line. What needs numpy or pydantic is imported inside a command, for a quick help."""
