"""The runtime's functions that the host calls.

They go by symbol, as importing their modules would take a fifth of a short run.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from interp.lowering import Struct, address
from interp.machine import build

METH_FASTCALL = 0x80


class _In:
    """The function in this module of `interp.native` that has the attribute's name."""

    def __init__(self, module: str, keeps_gil: bool = False) -> None:
        self.module, self.keeps_gil = module, keeps_gil

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, natives: object, owner: type) -> Any:
        function = build.runtime().named(f"interp.native.{self.module}.{self.name}")
        if self.keeps_gil:
            function = ctypes.PYFUNCTYPE(function.restype, *function.argtypes)(address_of(function))
        setattr(natives, self.name, function)  # so that this runs only once
        return function


class _Natives:
    reserve = _In("heap.memory")
    fence = _In("heap.locks", keeps_gil=True)
    free_buffer = _In("heap.memory")
    has_headroom = _In("heap.ranges")
    map_stack = _In("heap.ranges")
    allocate_immortal = _In("heap.allocation")
    open_heap = _In("gc.collector")
    close_heap = _In("gc.collector")
    unmap = _In("gc.collector")

    set_global = _In("ops.variables")
    give_identity = _In("ops.maps")
    map_find = _In("ops.maps")
    set_index = _In("ops.indexing")
    set_named = _In("ops.fields")
    put_value = _In("ops.text")
    put_simple = _In("ops.text")

    enter_guest = _In("calls.host")
    leave_guest = _In("calls.host")
    collect_for_host = _In("calls.host")
    member_for_host = _In("calls.host")
    claim = _In("calls.claims")
    unclaim = _In("calls.claims")
    call_quickly = _In("calls.claims")
    put = _In("cpython.to_guest")
    take = _In("cpython.to_host")
    take_row = _In("cpython.to_host")
    getc = _In("calls.input")
    readline = _In("calls.input")
    start_watcher = _In("calls.signals")
    start_ticking = _In("calls.signals")
    forget_hosts_file = _In("calls.signals")
    answer = _In("calls.requests")
    reclaim = _In("calls.requests")
    interpreter_stub = _In("calls.compiled")

    free_word_map = _In("ops.word_maps")
    park = _In("gc.parking")
    unpark = _In("gc.parking")
    await_task = _In("threads.tasks")
    run_task = _In("threads.tasks")
    end_task = _In("threads.tasks")
    settle = _In("threads.tasks")
    stop_tasks = _In("threads.tasks")
    throw_failure = _In("threads.tasks")
    hold_others = _In("threads.forks")
    free_others = _In("threads.forks")
    forget_others = _In("threads.forks")
    take_failure = _In("threads.tasks")


natives = _Natives()


def address_of(function: Any) -> int:
    """Of anything that ctypes can call."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_NAME = ctypes.create_string_buffer(b"native")


@cache
def _method_definition(entry: int) -> Any:
    """A PyMethodDef. It is never freed, as a function may outlast this module."""
    definition = (ctypes.c_size_t * 4)(ctypes.addressof(_NAME), entry, METH_FASTCALL, 0)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((definition, _NAME, build.runtime())))
    return definition


def with_gil(function: Any, thread: Struct) -> Callable[..., Any]:
    """One that takes Python's objects, as a built-in function, which is far quicker to call."""
    definition = _method_definition(address_of(function))
    return _new_function(definition, address(thread), None)  # type: ignore[no-any-return]
