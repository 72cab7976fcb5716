"""A stack VM for dynamic languages. docs/embedding.md describes the names exported here."""

from interp.exports import on_demand

TYPE_CHECKING = False  # `typing` can wait until the command has turned Python's collector off
if TYPE_CHECKING:
    from interp.bytecode.builder import Builder, SubBuilder
    from interp.bytecode.errors import CompileError, Diagnostic, Error
    from interp.bytecode.literals import Symbol
    from interp.bytecode.program import Program
    from interp.bytecode.source_files import read_source
    from interp.embedding.compiling import precompile
    from interp.embedding.handles import Handle
    from interp.embedding.host_objects import HostObject
    from interp.embedding.jobs import Job
    from interp.errors import (
        Deadlock,
        GuestError,
        GuestExit,
        Interrupted,
        LimitError,
        RunError,
        TracebackLine,
        UsageError,
    )
    from interp.language import Language
    from interp.machine.machine import HeapOptions
    from interp.vm import VM
    from jit.options import JitOptions

__all__ = [
    "VM",
    "Builder",
    "CompileError",
    "Deadlock",
    "Diagnostic",
    "Error",
    "GuestError",
    "GuestExit",
    "Handle",
    "HeapOptions",
    "HostObject",
    "Interrupted",
    "JitOptions",
    "Job",
    "Language",
    "LimitError",
    "Program",
    "RunError",
    "SubBuilder",
    "Symbol",
    "TracebackLine",
    "UsageError",
    "precompile",
    "read_source",
]

if not TYPE_CHECKING:  # a compiler can be used without importing the VM
    __getattr__ = on_demand(
        globals(),
        "interp.errors",
        "interp.bytecode.builder",
        "interp.language",
        "interp.bytecode.source_files",
        "interp.embedding.compiling",
        "interp.vm",
        "interp.embedding.host_objects",
        "interp.embedding.jobs",
    )
