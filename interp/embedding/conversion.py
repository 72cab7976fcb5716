"""Values between Python and the guest: data is copied, and anything else goes by handle.

Allocating never collects, so raw values stay good here for as long as no guest code runs.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from interp.errors import LimitError, UsageError
from interp.lowering import Ptr, Value, address
from interp.machine.machine import Machine
from interp.machine.words import encode_immediate
from interp.native.calls import host
from interp.native.heap import objects, values
from interp.native.heap.objects import Kind
from interp.native.heap.values import FAIL, PAYLOAD, Tag
from interp.native.ops import lists, maps, numbers, strings, text

SPECIALS = {values.NIL: None, values.TRUE: True, values.FALSE: False}
OUT_OF_MEMORY = "Out of memory."
Cell = ctypes.c_int64  # a root's value, which the collector keeps up to date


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
        self, machine: Machine, owner: Callable[[], Any], wrap: Callable[[Any], Value]
    ) -> None:
        self.machine, self.tc, self.library = machine, machine.thread, machine.library
        self.owner: Callable[[], Owner] = owner  # weak, so that an unused VM can be freed
        self.wrap = wrap  # makes a guest function of a Python one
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
        if not _is_object(value):
            return 0
        known = _header(value)[0] >> objects.HASH_SHIFT
        return known or self.library[maps.give_identity](self.tc, value)

    def collect(self, major: bool) -> None:
        self.clear_released()
        self.library[host.collect_for_host](self.tc, major)

    def text(self, value: Value) -> bytes:
        """What `print` shows."""
        out = self.tc.text
        out.used = 0
        if self.library[text.put_value](self.tc, out, value) == FAIL:
            self.library[text.put_simple](self.tc, out, value)
        return ctypes.string_at(out.data, max(out.used, 0))

    def to_guest(self, things: Sequence[Any]) -> list[Value]:
        """This may collect first, so it must be given all that is needed at once."""
        if self.tc.heap.wants_collection:
            self.collect(False)
        for last_try in (False, True):
            try:
                return self._build(things)
            except _Full:
                if not last_try:
                    self.collect(True)
        raise LimitError(OUT_OF_MEMORY, "max_heap")

    def _build(self, things: Sequence[Any]) -> list[Value]:
        """Containers are made empty and filled later, so that cycles and depth cost nothing."""
        tc, library = self.tc, self.library
        made: dict[int, Value] = {}
        unfilled: list[tuple[Any, Value]] = []

        def convert(thing: Any) -> Value:
            if not isinstance(thing, list | tuple | dict):
                return _checked(self._build_leaf(thing))
            if id(thing) not in made:
                made[id(thing)] = _checked(
                    library[maps.new_map](tc)
                    if isinstance(thing, dict)
                    else library[lists.new_list](tc, len(thing), Ptr[Value](0), 0)
                )
                unfilled.append((thing, made[id(thing)]))
            return made[id(thing)]

        results = [convert(thing) for thing in things]
        for thing, container in unfilled:  # which grows meanwhile
            if isinstance(thing, dict):
                for key, item in thing.items():
                    if key != key:
                        raise ValueError(maps.NAN_KEY)
                    _checked(library[maps.map_set](tc, container, convert(key), convert(item)))
            elif thing:
                items = (Cell * _header(container)[1])(*map(convert, thing))
                self.library[host.fill_list](tc, container, ctypes.addressof(items))
        return results

    def _build_leaf(self, thing: Any) -> Value:
        if thing is None or isinstance(thing, bool):
            return self.machine.constant(thing)
        if isinstance(thing, float):
            return encode_immediate(thing)
        if isinstance(thing, int):
            if not -(2**63) <= thing < 2**63:
                raise OverflowError("a guest integer has 64 bits")
            small = -(2**47) <= thing < 2**47
            return values.from_small(thing) if small else self._box(thing)
        if isinstance(thing, str | bytes | bytearray):
            data = encode(thing)
            start = ctypes.cast(data, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
            return self.library[strings.new_string](self.tc, start, len(data))
        if isinstance(thing, Handle):
            if thing._converter is not self:
                raise UsageError("the handle belongs to another VM")
            return Value(thing._cell.value)
        if callable(thing):
            return self.wrap(thing)
        raise TypeError(f"the guest has no value for a Python {type(thing).__name__}")

    def _box(self, integer: int) -> Value:
        return self.library[numbers.box_int](self.tc, integer)

    def to_host(self, value: Value, copy: bool = True) -> Any:
        """Without `copy`, a list or a map comes as a handle."""
        if not (copy and _is_container(value)):
            return self._read_leaf(value)
        made: dict[Value, Any] = {}
        unfilled: list[Value] = []

        def convert(value: Value) -> Any:
            if value in made:
                return made[value]
            if _is_container(value):
                made[value] = [] if values.has_tag(value, Tag.LIST) else {}
                unfilled.append(value)
            elif values.has_tag(value, Tag.STRING):  # one long string may be in many slots
                made[value] = self._read_leaf(value)
            else:
                return self._read_leaf(value)
            return made[value]

        result = convert(value)
        for container in unfilled:  # which grows meanwhile
            if values.has_tag(container, Tag.LIST):
                array = objects.List(container & PAYLOAD).array
                made[container] += map(convert, _items(array, _header(container)[1]))
                continue
            table = objects.Map(container & PAYLOAD)
            entries = _items(table.entries, 2 * table.used)
            for key, item in zip(entries[::2], entries[1::2], strict=True):
                if key != values.UNDEFINED:
                    made[container][self._read_leaf(key)] = convert(item)
        return result

    def _read_leaf(self, value: Value) -> Any:
        tag = value >> values.PAYLOAD_BITS
        if not Tag.OBJECT <= tag < 0:
            return struct.unpack("d", struct.pack("q", value))[0]
        if tag == Tag.INT:
            return (value + 2**47 & PAYLOAD) - 2**47
        if tag == Tag.SPECIAL:
            return SPECIALS.get(value)
        bits, extent = _header(value)
        if tag == Tag.STRING:
            if bits & objects.KIND_BITS == Kind.VIEW:
                start = address(objects.Bytes(objects.View(value & PAYLOAD).buffer & PAYLOAD).data)
            else:
                start = (value & PAYLOAD) + 8
            return decode(ctypes.string_at(start, extent))
        if bits & objects.KIND_BITS == Kind.WIDE_INT:
            return objects.WideInt(value & PAYLOAD).integer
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


_Header = ctypes.c_uint32 * 2


def _header(value: Value) -> Any:
    """An object's bits and extent."""
    return _Header.from_address(value & PAYLOAD)


def _is_object(value: Value) -> bool:
    tag = value >> values.PAYLOAD_BITS
    return Tag.OBJECT <= tag < Tag.INT and tag != Tag.STRING


def _is_container(value: Value) -> bool:
    if values.has_tag(value, Tag.OBJECT):
        return bool(_header(value)[0] & objects.KIND_BITS == Kind.MAP)
    return values.has_tag(value, Tag.LIST)


def _items(array: Value, count: int) -> Sequence[Value]:
    return struct.unpack(f"{count}q", ctypes.string_at((array & PAYLOAD) + 8, 8 * count))
