"""The built-ins that the host serves: those that read the input or write to stderr, and `args`."""

from collections.abc import Callable
from typing import Any

from interp.embedding.bridge import Bridge, HostFunction
from interp.machine.machine import BOUNDARIES
from interp.machine.natives import natives


def host_builtins(bridge: Bridge, args: list[str]) -> dict[str, tuple[HostFunction, int]]:
    """Each with its arity. Every thread has its own."""
    console, converter, heap = bridge.console, bridge.converter, bridge.machine.thread.heap

    def write_error(value: Any, end: bytes = b"") -> None:
        with bridge:  # from its slot, as a host object mightn't cross back as it was
            text = converter.whole_text(bridge.words[bridge.row - BOUNDARIES])
        console.write_error(text + end)

    def reads(read: Callable[..., Any], *arguments: int) -> Any:
        with console.reading:
            return read(*arguments)

    builtins: dict[str, tuple[Callable[..., Any], int, Any]] = {
        "getc": (lambda: reads(console.getc), 0, natives.getc),
        "readline": (lambda: reads(console.readline, heap.limit), 0, natives.readline),
        "read_all": (lambda: reads(console.read_all, heap.limit), 0, None),
        "print_error": (lambda value: write_error(value, b"\n"), 1, None),
        "write_error": (write_error, 1, None),
        "args": (lambda: args, 0, None),
    }
    return {
        name: (HostFunction(function, copies=False, flushes=False, entry=entry), arity)
        for name, (function, arity, entry) in builtins.items()
    }
