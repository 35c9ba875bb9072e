"""The four kinds of plugin and their options."""
