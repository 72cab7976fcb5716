"""Reads the specialization log, and compiles what is hot."""

from interp.runtime.machine import Machine
from jit.options import JitOptions
from jit.records import Compilation, Deopt, Place


class Jit:
    """Make one before the machine loads anything, and close it before the machine."""

    def __init__(self, machine: Machine, options: JitOptions) -> None:
        self.machine, self.options = machine, options
        self.compilations: list[Compilation] = []

    def deopts(self) -> list[Deopt]:
        """The guards that have failed so far."""
        return []

    def places_at(self, machine_pc: int) -> tuple[Compilation, tuple[Place, ...]] | None:
        """The logical frames, outermost first, of compiled code under hooks that `publish`."""
        return None

    def close(self) -> None:
        """Wait for the compile in progress, if any, and free the code."""
