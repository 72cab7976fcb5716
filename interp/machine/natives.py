"""The runtime's functions that the host calls.

They go by symbol, as importing their modules would take a fifth of a short run.
"""

import ctypes
from typing import Any

from interp.machine import build


class _In:
    """The function in this module of `interp.native` that has the attribute's name."""

    def __init__(self, module: str) -> None:
        self.module = module

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, natives: object, owner: type) -> Any:
        function = build.runtime().named(f"interp.native.{self.module}.{self.name}")
        setattr(natives, self.name, function)  # so that this runs only once
        return function


class _Natives:
    reserve = _In("heap.memory")
    free_buffer = _In("heap.memory")
    allocate_immortal = _In("heap.allocation")
    open_heap = _In("gc.collector")
    close_heap = _In("gc.collector")
    unmap = _In("gc.collector")

    set_global = _In("ops.variables")
    pack = _In("ops.big_values")
    new_string = _In("ops.strings")
    new_list = _In("ops.lists")
    new_map = _In("ops.maps")
    map_set = _In("ops.maps")
    give_identity = _In("ops.maps")
    put_value = _In("ops.text")
    put_simple = _In("ops.text")

    enter_guest = _In("calls.host")
    leave_guest = _In("calls.host")
    collect_for_host = _In("calls.host")
    fill_list = _In("calls.host")
    getc = _In("calls.input")
    readline = _In("calls.input")
    interpreter_stub = _In("calls.compiled")

    free_word_map = _In("threads.word_maps")
    park = _In("gc.parking")
    unpark = _In("gc.parking")
    await_task = _In("threads.tasks")
    run_task = _In("threads.tasks")
    end_task = _In("threads.tasks")
    settle = _In("threads.tasks")
    stop_tasks = _In("threads.tasks")
    throw_failure = _In("threads.tasks")
    take_failure = _In("threads.tasks")


natives = _Natives()


def address_of(function: Any) -> int:
    """Of anything that ctypes can call."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0
