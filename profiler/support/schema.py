"""Turns parsed JSON into annotated classes, coercing nothing, so that reports can trust it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, get_args, get_origin, get_type_hints

Reader = Callable[[Any], Any]


class Mismatch(Exception):
    """A value doesn't fit its type. `path` has the field names, keys and indices that led to it."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[str] = []


def reader(kind: Any, markers: Mapping[str, int], least: int = 0) -> Reader:
    """Numbers can't be negative, except that a field in `markers` may go as low as its marker."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (list, dict):
        return _container(origin, reader(arguments[-1], markers))
    if origin is Literal:
        return _choice(arguments)
    if kind in (bool, int, float, str):
        return _scalar(kind, least)
    fields = get_type_hints(kind).items()
    return _record(kind, {name: reader(of, markers, markers.get(name, 0)) for name, of in fields})


def _record(kind: type, readers: dict[str, Reader]) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not dict:
            raise Mismatch("is not an object")
        if value.keys() != readers.keys():
            name = min(value.keys() ^ readers.keys())
            problem = "lacks the field" if name in readers else "has the unknown field"
            raise Mismatch(f"{problem} {name[:40]!r}")
        return kind(**_parts(value, readers.items(), ".{}"))

    return read


def _container(kind: Any, read_item: Reader) -> Reader:
    def read(value: Any) -> Any:
        if not isinstance(value, kind):
            raise Mismatch(f"is not a {kind.__name__}")
        keys = value if kind is dict else range(len(value))
        items = _parts(value, ((key, read_item) for key in keys), "[{!r:.42}]")
        return items if kind is dict else list(items.values())

    return read


def _parts(value: Any, readers: Iterable[tuple[Any, Reader]], step: str) -> dict[Any, Any]:
    parts = {}
    for key, read in readers:
        try:
            parts[key] = read(value[key])
        except Mismatch as mismatch:
            mismatch.path.insert(0, step.format(key))
            raise
    return parts


def _choice(allowed: tuple[Any, ...]) -> Reader:
    def read(value: Any) -> Any:
        if value not in allowed:
            raise Mismatch(f"is not one of {allowed}")
        return value

    return read


def _scalar(kind: type, least: int) -> Reader:
    types, is_number = (int, float) if kind is float else (kind,), kind in (int, float)

    def read(value: Any) -> Any:
        if type(value) not in types:
            raise Mismatch(f"is not of type {kind.__name__}")
        if is_number and not least <= value < 2**64:  # NaN fails too
            raise Mismatch("is out of range")
        return value

    return read
