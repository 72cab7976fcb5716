"""A stack VM for dynamic languages. docs/embedding.md describes the names exported here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from interp.bytecode.builder import Builder, SubBuilder
    from interp.bytecode.errors import CompileError, Error
    from interp.bytecode.program import Program
    from interp.embedding.conversion import Handle
    from interp.errors import GuestError, GuestExit, Interrupted, LimitError, RunError, UsageError
    from interp.machine.machine import HeapOptions
    from interp.vm import VM
    from jit.options import JitOptions

__all__ = [
    "VM",
    "Builder",
    "CompileError",
    "Error",
    "GuestError",
    "GuestExit",
    "Handle",
    "HeapOptions",
    "Interrupted",
    "JitOptions",
    "LimitError",
    "Program",
    "RunError",
    "SubBuilder",
    "UsageError",
]

# Those that need no LLVM come first, so that a compiler can be used without loading it.
_HOMES = ("errors", "bytecode.builder", "vm")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            if found := getattr(import_module(f"interp.{home}"), name, None):
                return found
        raise AttributeError(f"module 'interp' has no attribute {name!r}")
