"""Values between Python and the guest: data is copied, and anything else goes by handle.

Allocating never collects, so raw values stay good here for as long as no guest code runs.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from interp.bytecode.literals import Symbol
from interp.errors import LimitError, UsageError
from interp.lowering import Ptr, Value, address
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.words import (
    boxed_integer,
    decode_immediate,
    encode_immediate,
    is_pointer,
    is_small,
    kind_and_extent,
    list_items,
    map_items,
    string_bytes,
    word_at,
)
from interp.native.errors import NAN_KEY
from interp.native.heap import objects, values
from interp.native.heap.objects import Kind
from interp.native.heap.values import FAIL, Tag

OUT_OF_MEMORY = "Out of memory."
Cell = ctypes.c_int64  # a root's value, which the collector keeps up to date
_CONTAINERS: dict[int, type] = {Kind.LIST: list, Kind.MAP: dict}


if TYPE_CHECKING:

    class Owner(Protocol):
        """What a handle needs of its VM."""

        def call(self, function: Any, /, *arguments: Any) -> Any: ...
        def text(self, value: Any) -> str: ...
        def _same(self, a: "Handle", b: "Handle") -> bool: ...


class Handle:
    """A guest object. It stays alive, wherever the collector moves it, for as long as this does."""

    __slots__ = ("_cell", "_converter", "_hash", "_vm")

    def __init__(self, converter: "Converter", value: Value) -> None:
        self._converter, self._vm, self._cell = converter, converter.owner(), converter.root(value)
        self._hash = converter.identity(value)

    def __call__(self, *arguments: Any) -> Any:
        return self._vm.call(self, *arguments)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Handle) or self._converter is not other._converter:
            return False
        return self is other or self._vm._same(self, other)

    def __hash__(self) -> int:
        return self._hash

    def __str__(self) -> str:
        return self._vm.text(self)

    def __reduce__(self) -> Any:
        raise TypeError("a handle can't be copied or pickled")  # two would release one root

    def __del__(self) -> None:
        # This may be any thread, in the middle of a collection, so the root is cleared later.
        self._converter.released.append(self._cell)


class _Full(Exception):
    """An allocation failed."""


class Converter:
    def __init__(
        self,
        machine: Machine,
        owner: Callable[[], Any],
        wrap: Callable[[Any], Value],
        watch: Callable[[str, Any, bool], Any],
    ) -> None:
        self.machine, self.tc = machine, machine.thread
        self.owner: Callable[[], Owner] = owner  # weak, so that an unused VM can be freed
        self.wrap = wrap  # makes a guest function of a Python one
        self._timed_build = watch("(conversion to the guest)", self._build, True)
        self._timed_copy = watch("(conversion to the host)", self._copy, True)
        self.released: list[Cell] = []
        self._spare: list[Cell] = []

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

    def text(self, value: Value) -> bytes:
        """What `print` shows."""
        out = self.tc.text
        out.used = 0
        if natives.put_value(self.tc, out, value) == FAIL:
            natives.put_simple(self.tc, out, value)
        return ctypes.string_at(out.data, max(out.used, 0))

    def to_guest(self, things: Sequence[Any]) -> list[Value]:
        """This may collect first, so it must be given all that is needed at once."""
        if self.tc.heap.wants_collection:
            self.collect(False)
        for last_try in (False, True):
            try:
                return self._timed_build(things)  # type: ignore[no-any-return]
            except _Full:
                if not last_try:
                    self.collect(True)
        raise LimitError(OUT_OF_MEMORY, "max_heap")

    def _build(self, things: Sequence[Any]) -> list[Value]:
        """Containers are made empty and filled later, so that cycles and depth cost nothing."""
        tc = self.tc
        made: dict[int, Value] = {}
        unfilled: list[tuple[Any, Value]] = []

        def convert(thing: Any) -> Value:
            if not isinstance(thing, (list, tuple, dict)):
                return _checked(self._build_leaf(thing))
            if id(thing) not in made:
                made[id(thing)] = _checked(
                    natives.new_map(tc)
                    if isinstance(thing, dict)
                    else natives.new_list(tc, len(thing), Ptr[Value](0), 0)
                )
                unfilled.append((thing, made[id(thing)]))
            return made[id(thing)]

        results = [convert(thing) for thing in things]
        for thing, container in unfilled:  # which grows meanwhile
            if isinstance(thing, dict):
                for key, item in thing.items():
                    if key != key:
                        raise ValueError(NAN_KEY)
                    _checked(natives.map_set(tc, container, convert(key), convert(item)))
            elif thing:
                items = (Cell * kind_and_extent(container)[1])(*map(convert, thing))
                natives.fill_list(tc, container, ctypes.addressof(items))
        return results

    def _build_leaf(self, thing: Any) -> Value:
        if thing is None or isinstance(thing, float):
            return encode_immediate(thing)
        if isinstance(thing, int):
            if is_small(thing):
                return encode_immediate(thing)
            count = thing.bit_length() // 32 + 2  # 32-bit limbs, with room for the sign
            limbs = ctypes.create_string_buffer(thing.to_bytes(4 * count, "little", signed=True))
            return Value(natives.pack(self.tc, ctypes.addressof(limbs), count))
        if isinstance(thing, str | bytes | bytearray):
            data = encode(thing)
            start = ctypes.cast(data, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
            return Value(natives.new_string(self.tc, start, len(data)))
        if isinstance(thing, Symbol):
            return self.machine.constant(thing)
        if isinstance(thing, Handle):
            if thing._converter is not self:
                raise UsageError("the handle belongs to another VM")
            return Value(thing._cell.value)
        if callable(thing):
            return self.wrap(thing)
        raise TypeError(f"the guest has no value for a Python {type(thing).__name__}")

    def to_host(self, value: Value, copy: bool = True) -> Any:
        """Without `copy`, a list or a map comes as a handle."""
        if not is_pointer(value):
            return decode_immediate(value)
        if not (copy and _container_type(value)):
            return self._read_leaf(value)
        return self._timed_copy(value)

    def _copy(self, value: Value) -> Any:
        made: dict[Value, Any] = {}  # one long string too may be in many slots
        unfilled: list[Value] = []

        def convert(value: Value) -> Any:
            if not is_pointer(value):
                return decode_immediate(value)
            if value not in made:
                if container := _container_type(value):
                    unfilled.append(value)
                made[value] = container() if container else self._read_leaf(value)
            return made[value]

        result = convert(value)
        for container in unfilled:  # which grows meanwhile
            if isinstance(filling := made[container], list):
                filling += map(convert, list_items(container))
            else:
                filling.update((self._read_leaf(k), convert(v)) for k, v in map_items(container))
        return result

    def _read_leaf(self, value: Value) -> Any:
        if not is_pointer(value):
            return decode_immediate(value)
        if values.has_tag(value, Tag.STRING):
            return decode(string_bytes(value))
        if kind_and_extent(value)[0] in (Kind.WIDE_INT, Kind.BIG_INT):
            return boxed_integer(value)
        return Handle(self, value)


def encode(thing: str | bytes | bytearray) -> bytes:
    return thing.encode(errors="surrogateescape") if isinstance(thing, str) else bytes(thing)


def decode(data: bytes) -> str:
    """Guest strings are bytes. Those that aren't UTF-8 survive the round trip as surrogates."""
    return data.decode(errors="surrogateescape")


def _checked(value: Value) -> Value:
    if value == FAIL:
        raise _Full
    return value


def _container_type(value: Value) -> type | None:
    """What a copy of it would be, if it is a list or a map."""
    return _CONTAINERS.get(word_at(value) & objects.KIND_BITS) if is_pointer(value) else None
