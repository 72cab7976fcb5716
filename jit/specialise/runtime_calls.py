"""Calls from compiled code into the runtime: the slow path of every op and built-in."""

from typing import Any

from interp.lowering.types import offset_of
from interp.native.heap.values import FAIL
from interp.native.registry import Effects
from interp.native.state.thread import Thread
from jit.ir import graph as ir
from jit.ir.graph import ALLOCATION, BOXED, EVERYTHING, VOID, WORD, Node
from jit.specialise.builder import Builder
from jit.specialise.conversions import boxed, typed


def thread_field(b: Builder, name: str) -> Node:
    return b.emit("thread", WORD, data=offset_of(Thread, name))


def _allocated(b: Builder) -> Node:
    unused = b.emit("integer", WORD, thread_field(b, "end"), thread_field(b, "top"), data="sub")
    return b.emit("integer", WORD, thread_field(b, "allocated"), unused, data="sub")


def call_runtime(
    b: Builder,
    function: Any,
    args: list[Node],
    *,
    gives: int = ir.ANY,
    row: list[Node] | None = None,
    allocates: bool = False,
    changes: tuple[Any, ...] | None = None,
    fails: bool = True,
    builtin: bool = False,
) -> Node:
    """Call `function(tc, *args)`, and then with a pointer to `row`, if there is one.

    If it fails it has done nothing, and the interpreter repeats it to raise the error. `changes`
    lists the kinds of memory that it writes, or is None if it may safely be called twice.
    """
    inputs = [node if node.rep == WORD else boxed(b, node) for node in (*args, *(row or ()))]
    if fails:
        b.checkpoint()
    before = _allocated(b) if allocates and b.hooks.allocation else None
    target = (function, len(args), row is not None, builtin)
    result = typed(b.emit("call_runtime", BOXED, *inputs, data=target), gives)
    result.effect = fails or changes is not None
    if fails:
        b.guard(b.compare("ne", result, FAIL), "planned", "")
    if before:
        report_allocation(b, b.emit("integer", WORD, _allocated(b), before, data="sub"))
    if changes is not None:
        b.state.checkpoint = None
    b.kill(*(changes or ()), *[ALLOCATION] * allocates)
    return result


def report_allocation(b: Builder, size: Node) -> None:
    if b.hooks.allocation:
        b.emit("allocation_hook", VOID, b.native_step(), size).effect = True


def changes_of(effects: Effects) -> tuple[Any, ...] | None:
    names = {
        "ITEMS": ["item"],
        "LENGTHS": ["length", "array"],
        "MAPS": ["keys"],
        "CELLS": ["cell"],
        "OUTSIDE": [],
    }
    return tuple(x for it in effects.writes for x in names.get(it.name or "", [EVERYTHING])) or (
        () if effects.writes else None
    )
