"""Calls that the interpreter's fast paths don't make: slow ones, and those from native code."""
