"""The fast forms of ops and built-ins. One that has none calls its native function."""
