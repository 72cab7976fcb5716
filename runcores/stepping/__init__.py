"""Hooks in ordinary Python: `stepper` calls them, with a `frames` view that holds `values`."""
