"""Guest objects in Python. A list or a map that is reached through a handle is a handle too."""

import ctypes
from collections.abc import Iterator, MutableMapping, Sequence
from functools import partial
from operator import index as as_index
from typing import TYPE_CHECKING, Any

from interp.bytecode.literals import Symbol
from interp.errors import UsageError
from interp.lowering import Value
from interp.machine.natives import natives
from interp.machine.words import is_pointer, kind_and_extent, list_item, map_items, variety_of
from interp.native.errors import NAN_KEY
from interp.native.heap.objects import Coroutine, Kind, Progress, Variety
from interp.native.heap.values import PAYLOAD, UNDEFINED

if TYPE_CHECKING:
    from interp.embedding.conversion import Converter

Cell = ctypes.c_int64  # a root's value, which the collector keeps up to date
_set = object.__setattr__


class Handle:
    """A guest object. It stays alive, wherever the collector moves it, for as long as this does."""

    __slots__ = ("__del__", "_cell", "_converter", "_hash", "_vm")
    _cell: Cell
    _converter: "Converter"
    _hash: int
    _vm: Any  # or a thread's Worker

    def __new__(cls, converter: "Converter", value: Value) -> "Handle":
        kind = kind_and_extent(value)[0] if is_pointer(value) else 0
        is_coroutine = kind == Kind.OPAQUE and variety_of(value) == Variety.COROUTINE
        self = object.__new__(CoroutineHandle if is_coroutine else _CLASSES.get(kind, Handle))
        _set(self, "_converter", converter)
        _set(self, "_cell", converter.root(value))
        # It may be dropped on any thread, even during a collection, so its root is cleared later.
        # A `__del__` in Python would swallow what a signal's handler raised in it.
        _set(self, "__del__", partial(converter.released.append, self._cell))
        _set(self, "_vm", converter.owner())
        _set(self, "_hash", converter.identity(value))
        return self

    def __call__(self, *arguments: Any) -> Any:
        return self._vm.call(self, *arguments)

    def __bool__(self) -> bool:
        return True  # as in the guest, even if it is empty

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Handle) or self._converter is not other._converter:
            return False
        if self is other:
            return True
        with self._converter.bridge:  # a collection on another thread might have moved just one
            return self._cell.value == other._cell.value

    def __hash__(self) -> int:
        return self._hash

    def __str__(self) -> str:
        return self._vm.text(self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        from interp.embedding.summaries import summary

        try:
            with self._converter.bridge:
                return f"<Handle {summary(self._converter, self._value())}>"
        except UsageError as error:
            return f"<Handle: {error}>"

    def __reduce__(self) -> Any:
        raise TypeError("a handle can't be copied or pickled")  # two would release one root

    def _value(self) -> Value:
        return Value(self._cell.value)

    def _call_builtin(self, name: str, *arguments: Any) -> Any:
        bridge = self._converter.bridge
        with bridge:
            return bridge.call(Cell(bridge.machine.builtins[name]), (self, *arguments))


class _Container(Handle):
    __slots__ = ()

    def __len__(self) -> int:
        with self._converter.bridge:
            return kind_and_extent(self._value())[1]

    def copy(self) -> Any:
        with self._converter.bridge:
            return self._converter.to_host(self._value())


class ListHandle(_Container, Sequence[Any]):
    __slots__ = ()

    def _place(self, index: Any) -> int:
        length, at = kind_and_extent(self._value())[1], as_index(index)
        if not -length <= at < length:
            raise IndexError(f"list index {at} is out of range")
        return at % length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        with self._converter.bridge:
            at = self._place(index)
            return self._converter.to_host(list_item(self._value(), at), False)

    def __setitem__(self, index: int, item: Any) -> None:
        converter = self._converter
        with converter.bridge:
            converter.bridge.check_idle()
            held = Handle(converter, converter.to_guest([item])[0])  # a hook may change the list
            converter.apply(natives.set_index, self, self._place(index), held)

    def append(self, item: Any) -> None:
        converter = self._converter
        with converter.bridge:
            converter.bridge.check_idle()
            self._call_builtin("push", Handle(converter, converter.to_guest([item])[0]))


class MapHandle(_Container, MutableMapping[Any, Any]):
    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        converter = self._converter
        with converter.bridge:
            converter.bridge.check_idle()
            table, wanted = converter.to_guest([self, key], "key")
            if not (entry := natives.map_find(converter.tc, table, wanted)):
                raise KeyError(key)
            return converter.to_host(Cell.from_address(entry + 8).value, False)

    def __setitem__(self, key: Any, item: Any) -> None:
        converter = self._converter
        with converter.bridge:
            converter.bridge.check_idle()
            held = Handle(converter, converter.to_guest([key], "key")[0])
            if not is_pointer(held._value()) and (leaf := converter.to_host(held._value())) != leaf:
                raise ValueError(NAN_KEY)
            converter.apply(natives.set_index, self, held, item)

    def __delitem__(self, key: Any) -> None:
        self[key]
        self._call_builtin("remove", key)

    def __iter__(self) -> Iterator[Any]:
        """The keys as they are now, as in a guest's loop."""
        converter = self._converter
        with converter.bridge:
            return iter([converter.to_host(key, False) for key, _ in map_items(self._value())])


class InstanceHandle(Handle):
    """Or a class, which has fields if it has a metaclass."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name in Handle.__slots__ or name[:2] == name[-2:] == "__":  # Python looks for those
            raise AttributeError(name)
        converter = self._converter
        with converter.bridge:
            converter.bridge.check_idle()
            if (found := converter.apply(partial(_member, converter, name), self)) != UNDEFINED:
                return converter.to_host(found, False)
        raise AttributeError(f"{self} has no field or method {name!r}", name=name, obj=self)

    def __setattr__(self, name: str, item: Any) -> None:
        from interp.embedding.summaries import holder_of_fields

        converter = self._converter
        with converter.bridge:
            converter.bridge.check_idle()
            if name in Handle.__slots__ or holder_of_fields(self._value()) is None:
                raise AttributeError(f"{self} can't have a field {name!r}")
            symbol = converter.machine.constant(Symbol(name))
            converter.apply(lambda tc, it, new: natives.set_named(tc, it, symbol, new), self, item)

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a guest's fields can't be deleted")

    def __dir__(self) -> list[str]:
        from interp.embedding.summaries import member_names

        with self._converter.bridge:
            return member_names(self._converter, self._value())


class CoroutineHandle(Handle):
    """Like a generator."""

    __slots__ = ()

    def _is_done(self) -> bool:
        with self._converter.bridge:
            return Coroutine(self._value() & PAYLOAD).progress == Progress.DONE

    def send(self, item: Any) -> Any:
        if self._is_done():
            raise StopIteration
        result = self._call_builtin("resume", item)
        if self._is_done():
            raise StopIteration(result)
        return result

    def __next__(self) -> Any:
        return self.send(None)

    def __iter__(self) -> Iterator[Any]:
        return self


def _member(converter: "Converter", name: str, tc: Any, receiver: Value) -> Value:
    """Asking for a name that no program has mustn't intern it."""
    known = converter.machine.shared.constants.get(name.encode())
    return natives.member_for_host(tc, receiver, known) if known else UNDEFINED


_CLASSES: dict[int, type[Handle]] = {
    Kind.LIST: ListHandle,
    Kind.MAP: MapHandle,
    Kind.INSTANCE: InstanceHandle,
    Kind.CLASS: InstanceHandle,
}
