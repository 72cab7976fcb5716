"""The collector. `collector` runs the phases, and `heap` states the invariants."""
