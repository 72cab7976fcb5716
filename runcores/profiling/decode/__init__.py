"""Turns what the instruments have recorded into a summary, or a whole profile."""
