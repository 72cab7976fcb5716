"""Stage 1: read what the interpreter has logged."""
