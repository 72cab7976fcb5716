"""Views of a machine's memory, which only read it."""
