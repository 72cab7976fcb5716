"""Finds plain data, or a handle, to stand in for each object that native code can't copy.

This runs the host's own code, which may block or call the guest. So it is done before the copy,
with no raw value in hand, and the thread parked.
"""

import builtins
import dataclasses
from collections import UserString
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from interp.bytecode.literals import Symbol
from interp.embedding.customs import OUT_OF_MEMORY, PLAIN, PLAIN_LEAVES, Customs, Hooks
from interp.embedding.handles import Handle
from interp.embedding.host_objects import HostObject, HostObjects
from interp.errors import LimitError, UsageError
from interp.native.errors import NAN_KEY
from interp.native.state.crossing import Trouble

if TYPE_CHECKING:
    from interp.embedding.conversion import Converter

Rule = Callable[["Survey", Any], Any]
MOST_RULES = 1024  # that are remembered, each of which keeps its class alive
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


@dataclasses.dataclass(slots=True)
class Place:
    """A plain container, and how it was reached."""

    items: Any
    original: Any  # what it stands in for, or else itself
    parent: "Place | None"
    has_fields: bool = False


class Survey:
    def __init__(self, converter: "Converter", things: tuple[Any, ...], name: str) -> None:
        self.converter, self._name = converter, name
        self._places = [Place(things, things, None)]
        self._standins: dict[int, Any] = {}
        self._seen: dict[int, Any] = {}  # which keeps each alive, and so its id its own
        self._records: set[int] = set()  # the dicts that were made of fields
        self._given: Any = None  # the one that is being converted, before any hook
        self._room = converter.tc.heap.limit

    def find_standins(self) -> dict[int, Any]:
        seen = self._seen
        for place in self._places:  # which grows meanwhile
            items = place.items
            parts = [*items, *items.values()] if type(items) is dict else items
            if PLAIN_LEAVES.issuperset(map(type, parts)):
                continue
            for thing in parts:
                if type(thing) not in PLAIN_LEAVES and id(thing) not in seen:
                    seen[id(thing)] = thing
                    plain = thing if type(thing) in PLAIN else self._stand_in(thing, place)
                    if type(plain) in (list, tuple, dict):
                        self._places.append(Place(plain, thing, place, id(plain) in self._records))
        return self._standins

    def _stand_in(self, thing: Any, place: Place) -> Any:
        plain, customs = thing, self.converter.customs
        if self._can_be_stopped():
            self.converter.bridge.check()
        self._given = thing
        for _ in range(MOST_HOOKS):
            kind = type(plain)
            if kind in PLAIN or isinstance(plain, Handle):
                self._standins[id(thing)] = plain
                return plain
            if not (rule := customs.rules.get(kind) or _learn_rule(kind, customs)):
                reason = f"the guest has no value for a Python {_name_of(kind)}"
                raise TypeError(f"{reason}, at {self._path(thing, place)}")
            try:
                plain = rule(self, plain)
            except Exception as error:
                error.add_note(f"This was in converting {self._path(thing, place)} for the guest.")
                raise
            if type(plain) in (list, tuple, dict):
                self._take_room(len(plain))
        reason = f"the hook for a Python {_name_of(type(thing))} never gives plain data"
        raise TypeError(f"{reason}, at {self._path(thing, place)}")

    def _can_be_stopped(self) -> bool:
        """Between calls, an interrupt is meant for the next one."""
        awaiter = self.converter.customs.awaiter
        call = awaiter and awaiter.running
        return self.converter.bridge.row > 0 or bool(call and call.is_stopped)

    def _take_room(self, count: int) -> None:
        """A lazy sequence may be endless, in length or in depth."""
        self._room -= CONTAINER_BYTES + 8 * count
        if self._room < 0:
            raise LimitError(OUT_OF_MEMORY, "max_heap")

    def checked(self, items: Any) -> Any:
        if 8 * len(items) > self._room:
            raise LimitError(OUT_OF_MEMORY, "max_heap")
        return items

    def record(self, names: list[str], thing: Any) -> dict[str, Any]:
        fields = {name: getattr(thing, name) for name in names}
        self._records.add(id(fields))
        return fields

    def hold(self, make: Callable[[Any], Any], thing: Any) -> Handle:
        with self.converter.bridge:
            self.converter.make_room_for_code()
            return Handle(self.converter, make(thing))

    def expose(self, exposed: HostObject) -> Handle:
        bridge, customs = self.converter.bridge, self.converter.customs
        if bridge is not bridge.first:
            raise UsageError("only the guest's main thread can be given a HostObject")
        with bridge:
            customs.objects = customs.objects or HostObjects(self.converter)
            return customs.objects.instance_for(exposed, self._given is exposed.thing)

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


def _learn_rule(kind: type, customs: Customs) -> Rule | None:
    if len(customs.rules) >= MOST_RULES:
        customs.rules.clear()
    if rule := _rule_for(kind, customs.hooks):
        customs.rules[kind] = rule
    return rule


def _rule_for(kind: Any, hooks: Hooks) -> Rule | None:
    def by(function: Callable[[Any], Any]) -> Rule:
        return lambda survey, thing: function(thing)

    if kind is HostObject:
        return Survey.expose
    if kind is Symbol:
        return lambda survey, it: survey.hold(survey.converter.machine.constant, it)
    for base in (*kind.__mro__, *hooks):
        if base is not object and base in hooks and issubclass(kind, base):
            return by(hooks[base])
    for base, make_plain in PLAIN_FORMS:
        if issubclass(kind, base):
            return by(make_plain)
    if issubclass(kind, Callable):  # type: ignore[arg-type]
        return lambda survey, it: survey.hold(survey.converter.bridge.wrap, it)
    if issubclass(kind, Mapping):
        return lambda survey, table: dict(survey.checked(table).items())
    if issubclass(kind, UserString | memoryview):  # these are Sequences too
        return by(str if issubclass(kind, UserString) else bytes)
    if issubclass(kind, Sequence | Set):
        listed = _sorted if issubclass(kind, Set) else list
        return lambda survey, items: listed(survey.checked(items))
    if (is_dataclass := dataclasses.is_dataclass(kind)) or hasattr(kind, "__attrs_attrs__"):
        fields = dataclasses.fields(kind) if is_dataclass else kind.__attrs_attrs__
        names = [each.name for each in fields]
        return lambda survey, thing: survey.record(names, thing)
    return by(hooks[object]) if object in hooks else None


def _name_of(kind: type) -> str:
    """With its module if it could be taken for a built-in type, as NumPy's `bool` could."""
    is_clear = getattr(builtins, kind.__name__, kind) is kind
    return kind.__name__ if is_clear else f"{kind.__module__}.{kind.__name__}"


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
    with suppress(TypeError, ArithmeticError):  # the second is for a Decimal NaN
        return sorted(items)
    return list(items)
