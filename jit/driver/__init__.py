"""Runs the stages, on a thread of its own."""
