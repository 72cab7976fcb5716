"""`python -m interp`."""
