"""Python objects that pass through the guest, which sees only the members that the host lists.

The guest gets an instance whose one field is a *token*: a random string, which its methods show
to the host. Threads copy instances and share strings, so an object is needed while its token lives.
"""

import os
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from interp.bytecode.builder import Builder
from interp.embedding.handles import Cell, Handle
from interp.lowering import Value, address
from interp.machine.words import kind_and_extent, string_bytes
from interp.native.heap.objects import MAX_CAPACITY, Instance
from interp.native.heap.state import Root
from interp.native.heap.values import NIL, PAYLOAD, Tag, has_tag
from interp.native.ops.fields import TOKEN_FIELD

if TYPE_CHECKING:
    from interp.embedding.conversion import Converter

TOKEN_LENGTH = 32
FIRST_SWEEP = 1024  # objects


class HostObject:
    """Wraps `thing`, to cross without being copied."""

    __slots__ = ("members", "thing")

    def __init__(self, thing: Any, members: Iterable[str] = ()) -> None:
        self.thing, self.members = thing, tuple(members)
        if isinstance(members, str) or not all(type(name) is str for name in self.members):
            raise TypeError(f"members must be a list of names, not {members!r}")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, HostObject):
            return NotImplemented
        return other.thing is self.thing and other.members == self.members

    def __hash__(self) -> int:
        return id(self.thing)

    def __repr__(self) -> str:
        """It may reach the guest in an exception's message, so it shows nothing of the thing."""
        return f"HostObject(<{type(self.thing).__name__}>, {list(self.members)})"


class Entry(NamedTuple):
    exposed: HostObject
    is_hooked: bool  # the host gave the bare thing, which a hook wrapped, and would again
    token: Cell  # each of these is a weak root
    instance: Cell

    @property
    def given(self) -> Any:
        """What comes back. A host function may pass that on, and it must stay closed."""
        return self.exposed.thing if self.is_hooked else self.exposed


class HostObjects:
    """Only the main thread changes this."""

    def __init__(self, converter: "Converter") -> None:
        self._converter = converter
        self._by_token: dict[bytes, Entry] = {}
        self._by_thing: dict[tuple[HostObject, bool], Entry] = {}
        self._makers: dict[tuple[str, tuple[str, ...]], Cell] = {}
        self._spare: list[Cell] = []
        self._swept_at, self._sweep_above = 0, FIRST_SWEEP

    def instance_for(self, exposed: HostObject, is_hooked: bool) -> Handle:
        """The same one as before, if the guest still has that."""
        converter, key = self._converter, (exposed, is_hooked)
        if len(self._by_token) >= self._sweep_above:  # the heap can't tell how large they are
            converter.collect(True)
        self.sweep()
        if (known := self._by_thing.get(key)) and known.instance.value != NIL:
            return Handle(converter, Value(known.instance.value))
        maker = self._maker(type(exposed.thing).__name__, exposed.members)
        text = os.urandom(TOKEN_LENGTH // 2).hex().encode()
        token = Handle(converter, converter.to_guest([text])[0])
        instance: Handle = converter.bridge.call(maker, (token,))
        entry = Entry(exposed, is_hooked, self._weak_root(token), self._weak_root(instance))
        self._by_token[text] = self._by_thing[key] = entry
        return instance

    def behind(self, value: Value) -> Entry | None:
        if not has_tag(value, Tag.INSTANCE) or not kind_and_extent(value)[1] & MAX_CAPACITY:
            return None
        first = Instance(value & PAYLOAD).fields[0]
        if not has_tag(first, Tag.STRING) or kind_and_extent(first)[1] != TOKEN_LENGTH:
            return None
        return self._by_token.get(string_bytes(first))

    def sweep(self) -> None:
        """Drop the objects that the latest major collection found the guest to have dropped."""
        majors = self._converter.tc.heap.major_collections
        if majors == self._swept_at:
            return
        dead = [token for token, entry in self._by_token.items() if entry.token.value == NIL]
        dropped = [self._by_token.pop(token) for token in dead]
        for entry in dropped:
            if self._by_thing.get(entry[:2]) is entry:
                del self._by_thing[entry[:2]]
            self._spare += entry.token, entry.instance
        self._swept_at, self._sweep_above = majors, max(FIRST_SWEEP, 2 * len(self._by_token))
        entry = None  # type: ignore[assignment]
        self._converter.bridge.aside(dropped.clear)  # which runs their finalizers

    def close(self) -> None:
        self._by_token.clear()
        self._by_thing.clear()

    def _weak_root(self, handle: Handle) -> Cell:
        if not self._spare:
            root, heap = self._converter.machine.new(Root), self._converter.tc.heap
            root.next, heap.weak_roots = heap.weak_roots, root
            self._spare.append(Cell.from_address(address(root)))
        self._spare[-1].value = handle._cell.value
        return self._spare.pop()

    def _maker(self, name: str, members: tuple[str, ...]) -> Cell:
        """A guest function from a token to an instance. A handle on it would keep the VM open."""
        if (name, members) not in self._makers:
            vm, users = self._converter.owner(), [partial(self._use, each) for each in members]
            for member, use in zip(members, users, strict=True):
                use.__name__ = f"{name}.{member}"  # type: ignore[attr-defined]
            maker = vm.load(_class_program(name, members))()(users)
            self._makers[name, members] = self._converter.root(maker._value())
        return self._makers[name, members]

    def _use(self, member: str, token: str, arguments: list[Any]) -> Any:
        entry = self._by_token.get(token.encode())
        if not entry or member not in entry.exposed.members:
            raise TypeError(f"the receiver has no member {member!r}")
        found = getattr(entry.exposed.thing, member)
        if callable(found):
            found = self._converter.bridge.adapt(found)(*arguments)
        elif arguments:
            raise TypeError(f"{member} is no method, so it takes no arguments")
        return entry.given if found is entry.exposed.thing else found


def _class_program(name: str, members: tuple[str, ...]) -> Builder:
    """It gives a function, from a list of a host function for each member, to the maker."""
    builder = Builder("<host>")
    define, make = builder.sub(f"define {name}", ["users"]), builder.sub(name, ["token"], ["class"])
    define.emit("class", name)
    define.emit("dup")
    define.emit("push", None)
    define.emit("field", TOKEN_FIELD)
    for number, member in enumerate(members):
        method = builder.sub(
            member, ["this", "arguments"], ["use"], rest=True, qualified_name=f"{name}.{member}"
        )
        _emit(method, ("load_capture", "use"), ("load", "this"), ("get_field", TOKEN_FIELD))
        _emit(method, ("load", "arguments"), ("call", 2), ("ret",))
        _emit(define, ("dup",), ("load", "users"), ("push", number), ("get_index",))
        _emit(define, ("closure", method), ("method", member))
    _emit(make, ("load_capture", "class"), ("new",), ("dup",), ("load", "token"))
    _emit(make, ("set_field", TOKEN_FIELD), ("ret",))
    _emit(define, ("closure", make), ("ret",))
    _emit(builder.main, ("closure", define), ("ret",))
    return builder


def _emit(sub: Any, *instructions: tuple[Any, ...]) -> None:
    for each in instructions:
        sub.emit(*each)
