"""Stage 2: choose what to compile, and for which types."""
