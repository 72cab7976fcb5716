"""Values between Python and the guest: data is copied, and anything else goes by handle.

Native code does the copying (`interp/native/cpython/`). Allocating never collects, so raw values
stay good here for as long as no guest code runs, and none of the host's.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from interp.embedding.customs import IMMEDIATES, OUT_OF_MEMORY, Customs
from interp.embedding.handles import Cell, Handle
from interp.errors import LimitError, UsageError
from interp.lowering import Value, address
from interp.machine.natives import natives, with_gil
from interp.machine.words import boxed_integer, decode_immediate, is_pointer, kind_and_extent
from interp.native.heap import objects, values
from interp.native.heap.objects import Kind
from interp.native.heap.state import Heap
from interp.native.heap.values import FAIL, Tag
from interp.native.state.crossing import TEXT_STEP, PyObject, Trouble
from interp.native.state.thread import Halt

if TYPE_CHECKING:
    from interp.embedding.bridge import Bridge

__all__ = ["OUT_OF_MEMORY", "Cell", "Converter", "Handle", "decode", "encode"]

_TO_BYTES = partial(int.to_bytes, byteorder="little", signed=True)
_KNOWN_OBJECTS = {  # the fields of a Crossing that are the same for all
    **{"none": None, "true": True, "false": False, "handle_type": Handle},
    **{f"{kind.__name__}_type": kind for kind in (float, int, str, bytes, list, tuple, dict)},
    **{"bit_length": int.bit_length, "to_bytes": _TO_BYTES},
    **{
        "converter_name": "_converter",
        "cell_name": "_cell",
        "value_name": "value",
        "row_name": "row",
    },
}


class Converter:
    """One thread's. Its `put`, `to_host` and `take_row` are native, and so is what they do."""

    def __init__(self, bridge: "Bridge", owner: Callable[[], Any], customs: Customs) -> None:
        self.bridge, self.customs = bridge, customs
        self.machine, self.tc = machine, tc = bridge.machine, bridge.machine.thread
        self.owner = owner  # weak, so that an unused VM can be freed
        self.released: list[Cell] = []
        self._spare: list[Cell] = []
        self._own = {  # the other fields of the Crossing
            **{"converter": self, "read_object": self._read_object, "released": self.released},
            **{"bridge": bridge, "serve": bridge.serve, "finish": bridge.finish},
            **{"machine": machine, "cells": bridge.cells, "check_text": self._check_text},
        }
        if address(PyObject(id(_TO_BYTES)).type) != id(partial):
            raise UsageError(
                "this build of Python lacks the stable ABI, as a free-threaded one does"
            )
        crossing = tc.crossing
        for field, thing in (_KNOWN_OBJECTS | self._own).items():
            setattr(crossing, field, id(thing))
        crossing.doubles = customs.doubles
        self.put: Callable[..., int] = with_gil(natives.put, tc)
        self.to_host: Callable[..., Any] = with_gil(natives.take, tc)
        self.take_row: Callable[[int, int, bool], Sequence[Any]] = with_gil(natives.take_row, tc)
        self._watch(bridge.runcore.around_host)

    def _watch(self, watch: Callable[[str, Any, bool], Any]) -> None:
        """A profiler shows what conversion costs, unless that is only numbers' or a leaf's."""
        put, take, words = self.put, self.to_host, self.bridge.words
        timed_put = watch("(conversion to the guest)", put, True)
        timed_take = watch("(conversion to the host)", take, True)

        def put_any(things: Sequence[Any], *rest: Any) -> int:
            chosen = put if IMMEDIATES.issuperset(map(type, things)) else timed_put
            return chosen(things, *rest)

        def take_any(value: Value, copy: bool = True) -> Any:
            is_container = is_pointer(value) and kind_and_extent(value)[0] in (Kind.LIST, Kind.MAP)
            return (timed_take if copy and is_container else take)(value, copy)

        if timed_put is not put:
            self.put, self.to_host = put_any, take_any
            self.take_row = lambda first, end, copy: [take_any(it, copy) for it in words[first:end]]

    def root(self, value: Value) -> Cell:
        self.clear_released()
        if not self._spare:
            self._spare.append(Cell.from_address(address(self.machine.new_root())))
        self._spare[-1].value = value
        return self._spare.pop()

    def clear_released(self) -> None:
        while self.released:
            self._spare.append(self.released.pop())
            self._spare[-1].value = values.NIL

    def identity(self, value: Value) -> int:
        """The hash that the guest's maps use for an object."""
        if not is_pointer(value) or values.has_tag(value, Tag.STRING):
            return 0
        known = objects.object_at(value).bits >> objects.HASH_SHIFT
        return known or natives.give_identity(self.tc, value)

    def collect(self, major: bool) -> None:
        self.clear_released()
        natives.collect_for_host(self.tc, major)
        if not self.bridge.row and (error := self.machine.escaped):  # there is no call to raise it
            self.machine.escaped = None
            raise error

    def make_room_for_code(self) -> None:
        """A guest that allocates nothing never collects, so whoever adds code must."""
        heap = self.tc.heap
        if heap.wants_reclaim or _is_full(heap):
            self.collect(True)
            if _is_full(heap):
                raise LimitError(OUT_OF_MEMORY, "max_heap")

    def text(self, value: Value) -> bytes:
        """For a message: what `print` shows, or else `[...]` for a list that it can't."""
        out = self.tc.text
        out.used = 0
        if natives.put_value(self.tc, out, value) == FAIL:
            natives.put_simple(self.tc, out, value)
        return ctypes.string_at(out.data, max(out.used, 0))

    def whole_text(self, value: Value) -> bytes:
        tc, out = self.tc, self.tc.text
        if not self.bridge.row:  # an interrupt that is waiting is the next call's
            tc.interrupt = Halt.NONE
        out.used = 0
        if natives.put_value(tc, out, value) == FAIL:
            raise self.bridge.halt_error(tc.interrupt or Halt.OUT_OF_MEMORY)
        return ctypes.string_at(out.data, out.used)

    def to_guest(self, things: Sequence[Any], name: str = "value") -> list[Value]:
        """This may collect first, so it must be given all that is needed at once."""
        things, row = tuple(things), self.bridge.row
        if trouble := self.put(things, row):
            self.put_again(trouble, things, row, name)
        return self.bridge.words[row : row + len(things)].tolist()  # type: ignore[no-any-return]

    def put_again(self, trouble: int, things: tuple[Any, ...], at: int, name: str) -> None:
        """Deal with what stopped `put`. In an error, `name` starts the path; `{}` is a number."""
        survey, standins, has_collected = None, {}, False
        while trouble:
            if trouble == Trouble.FULL and has_collected:
                raise LimitError(OUT_OF_MEMORY, "max_heap")
            if trouble in (Trouble.COLLECT, Trouble.FULL):
                has_collected = trouble == Trouble.FULL
                self.collect(has_collected)
            elif survey:
                raise survey.explain(Trouble(trouble), self.tc.crossing.culprit)
            else:
                from interp.embedding.standins import Survey

                survey = Survey(self, things, name)
                standins = self.bridge.aside(survey.find_standins)
            trouble = self.put(things, at, standins)

    def apply(self, native: Callable[..., Value], *things: Any) -> Value:
        """Call a native function that can fail only for want of memory."""
        for last_try in (False, True):
            if (result := native(self.tc, *self.to_guest(things))) != FAIL:
                return result
            if not last_try:
                self.collect(True)
        raise LimitError(OUT_OF_MEMORY, "max_heap")

    def _check_text(self, size: int) -> None:
        """Guest strings can share their bytes, so their copies may be far larger than the heap."""
        if self.bridge.row:
            self.bridge.check()
        if size > self.tc.heap.limit + TEXT_STEP:
            raise LimitError(OUT_OF_MEMORY, "max_heap")

    def _read_object(self, value: Value) -> Any:
        if not is_pointer(value):
            return decode_immediate(value)
        if kind_and_extent(value)[0] == Kind.BIG_INT:
            return boxed_integer(value)
        if self.customs.objects and (entry := self.customs.objects.behind(value)):
            return entry.given
        return Handle(self, value)


def _is_full(heap: Heap) -> bool:
    objects = heap.old_top - heap.old + heap.large_bytes + heap.immortal_bytes
    return heap.code_bytes > 0 and objects + heap.code_bytes > heap.limit


def encode(thing: str | bytes | bytearray) -> bytes:
    return thing.encode(errors="surrogateescape") if isinstance(thing, str) else bytes(thing)


def decode(data: bytes) -> str:
    """Guest strings are bytes. Those that aren't UTF-8 survive the round trip as surrogates."""
    return data.decode(errors="surrogateescape")
