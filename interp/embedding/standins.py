"""Finds plain data, or a handle, to stand in for each object that native code can't copy.

This runs the host's own code, which may block or call the guest. So it is done before the copy,
with no raw value in hand, and the thread parked.
"""

import dataclasses
from collections import UserString
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from interp.bytecode.literals import Symbol
from interp.embedding.customs import OUT_OF_MEMORY, PLAIN, PLAIN_LEAVES
from interp.embedding.handles import Handle
from interp.embedding.host_objects import HostObject, HostObjects
from interp.errors import LimitError, UsageError
from interp.native.errors import NAN_KEY
from interp.native.state.crossing import Trouble

if TYPE_CHECKING:
    from interp.embedding.conversion import Converter

Rules = dict[type, Callable[[Any], Any]]
MOST_HOOKS = 100  # in a row, for one value
MOST_STEPS = 20  # of a path that are shown
CONTAINER_BYTES = 24  # the least that one takes in the heap, besides 8 for each item
PLAIN_FORMS: list[tuple[Any, Callable[[Any], Any]]] = [
    (float, float.__float__),
    (int, int.__int__),
    (str, str.__str__),
    ((bytes, bytearray), bytes),
    ((list, tuple), list),
    (dict, lambda table: dict(table.items())),
]


class Place(NamedTuple):
    """A plain container, and how it was reached."""

    items: Any
    original: Any  # what it stands in for, or else itself
    parent: "Place | None"
    has_fields: bool = False


class Survey:
    def __init__(self, converter: "Converter", things: tuple[Any, ...], name: str) -> None:
        self._converter, self._name = converter, name
        self._places = [Place(things, things, None)]
        self._standins: dict[int, Any] = {}
        self._seen: dict[int, Any] = {}  # which keeps each alive, and so its id its own
        self._records: set[int] = set()  # the dicts that were made of fields
        self._room = converter.tc.heap.limit

    def find_standins(self) -> dict[int, Any]:
        seen = self._seen
        rules: Rules = {}  # not in `self`, as a cycle would keep the stand-ins too long
        for place in self._places:  # which grows meanwhile
            items = place.items
            parts = [*items, *items.values()] if type(items) is dict else items
            if PLAIN_LEAVES.issuperset(map(type, parts)):
                continue
            for thing in parts:
                if type(thing) not in PLAIN_LEAVES and id(thing) not in seen:
                    seen[id(thing)] = thing
                    plain = thing if type(thing) in PLAIN else self._stand_in(thing, place, rules)
                    if type(plain) in (list, tuple, dict):
                        self._places.append(Place(plain, thing, place, id(plain) in self._records))
        return self._standins

    def _stand_in(self, thing: Any, place: Place, rules: Rules) -> Any:
        plain = thing
        for _ in range(MOST_HOOKS):
            kind = type(plain)
            if kind in PLAIN or issubclass(kind, Handle):
                self._standins[id(thing)] = plain
                return plain
            if not (rule := rules.get(kind) or self._rule_for(kind)):
                reason = f"the guest has no value for a Python {kind.__name__}"
                raise TypeError(f"{reason}, at {self._path(thing, place)}")
            rules[kind] = rule
            try:
                plain = rule(plain)
            except Exception as error:
                error.add_note(f"This was in converting {self._path(thing, place)} for the guest.")
                raise
            if type(plain) in (list, tuple, dict):
                self._take_room(len(plain))
        reason = f"converting a Python {type(thing).__name__} never gives plain data"
        raise TypeError(f"{reason}, at {self._path(thing, place)}")

    def _take_room(self, count: int) -> None:
        """A lazy sequence may be endless, in length or in depth."""
        self._room -= CONTAINER_BYTES + 8 * count
        if self._room < 0:
            raise LimitError(OUT_OF_MEMORY, "max_heap")

    def _rule_for(self, kind: Any) -> Callable[[Any], Any] | None:
        hooks = self._converter.customs.hooks
        if kind is HostObject:
            return self._expose
        if kind is Symbol:
            return partial(self._hold, self._converter.machine.constant)
        for base in (*kind.__mro__, *hooks):
            if base is not object and base in hooks and issubclass(kind, base):
                return hooks[base]
        for base, make_plain in PLAIN_FORMS:
            if issubclass(kind, base):
                return make_plain
        if issubclass(kind, Callable):  # type: ignore[arg-type]
            return partial(self._hold, self._converter.bridge.wrap)
        if issubclass(kind, Mapping):
            return lambda table: dict(self._checked(table).items())
        if issubclass(kind, UserString | memoryview):  # these are Sequences too
            return str if issubclass(kind, UserString) else bytes
        if issubclass(kind, Sequence | Set):
            listed = _sorted if issubclass(kind, Set) else list
            return lambda items: listed(self._checked(items))
        if dataclasses.is_dataclass(kind):
            return partial(self._record, [each.name for each in dataclasses.fields(kind)])
        if hasattr(kind, "__attrs_attrs__"):
            return partial(self._record, [each.name for each in kind.__attrs_attrs__])
        return hooks.get(object)

    def _checked(self, items: Any) -> Any:
        if 8 * len(items) > self._room:
            raise LimitError(OUT_OF_MEMORY, "max_heap")
        return items

    def _record(self, names: list[str], thing: Any) -> dict[str, Any]:
        fields = {name: getattr(thing, name) for name in names}
        self._records.add(id(fields))
        return fields

    def _hold(self, make: Callable[[Any], Any], thing: Any) -> Handle:
        with self._converter.bridge:
            return Handle(self._converter, make(thing))

    def _expose(self, exposed: HostObject) -> Handle:
        bridge, customs = self._converter.bridge, self._converter.customs
        if bridge is not bridge.first:
            raise UsageError("only the guest's main thread can be given a HostObject")
        with bridge:
            customs.objects = customs.objects or HostObjects(self._converter)
            return customs.objects.instance_for(exposed)

    def explain(self, trouble: Trouble, culprit: int) -> Exception:
        """For what native code refused even with the stand-ins."""
        for place in self._places:
            items = place.items
            for thing in [*items, *items.values()] if type(items) is dict else items:
                plain = self._standins.get(id(thing), thing)
                if id(plain) == culprit and trouble != Trouble.FOREIGN:
                    return _refusal(trouble, plain, self._path(thing, place))
        return RuntimeError("a value changed while it was being converted for the guest")

    def _path(self, thing: Any, place: Place) -> str:
        steps = []
        while place.parent:
            steps.append(_step(thing, place))
            thing, place = place.original, place.parent
        steps.reverse()
        if len(steps) > MOST_STEPS:
            hidden = f" (and {len(steps) - MOST_STEPS:,} more steps) "
            steps[MOST_STEPS // 2 : -MOST_STEPS // 2] = [hidden]
        number = next((at for at, each in enumerate(place.items) if each is thing), "?")
        return self._name.replace("{}", str(number)) + "".join(steps)


def _step(thing: Any, place: Place) -> str:
    items = place.items
    for key, item in items.items() if type(items) is dict else enumerate(items):
        if item is thing:
            return f".{key}" if place.has_fields else f"[{key!r:.60}]"
    return ".keys()"


def _refusal(trouble: Trouble, plain: Any, path: str) -> Exception:
    if trouble == Trouble.STRANGER:
        return UsageError(f"the handle belongs to another VM or thread, at {path}")
    if trouble == Trouble.NAN_KEY:
        return ValueError(f"{NAN_KEY} There is one in {path}.")
    if trouble == Trouble.INEXACT:
        shown = plain if plain.bit_length() < 200 else f"an int of {plain.bit_length():,} bits"
        return ValueError(f"no double is exactly {shown}, at {path}")
    try:
        plain.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        error.reason += f", at {path}"
        return error
    return MemoryError()


def _sorted(items: Iterable[Any]) -> list[Any]:
    """A set's own order differs from run to run."""
    with suppress(TypeError):
        return sorted(items)
    return list(items)
