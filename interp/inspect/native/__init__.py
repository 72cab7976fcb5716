"""The parts of heap snapshots that touch every object. They are built only when one is taken."""
