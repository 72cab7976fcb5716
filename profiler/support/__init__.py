"""Words, tables and files, for every tool that reports."""
