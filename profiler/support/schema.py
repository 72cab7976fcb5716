"""Turns parsed JSON into annotated classes, coercing nothing, so that reports can trust it."""

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

Reader = Callable[[Any, str], Any]  # of a value, and of where it is: "profile.subs[0].name"


class Mismatch(Exception):
    def __init__(self, where: str, problem: str) -> None:
        super().__init__(f"{where} {problem}")
        self.where = where


def reader(
    kind: Any,
    markers: Mapping[str, int],
    least: int = 0,
    absent: Collection[str] = (),
    optional: Collection[str] = (),
) -> Reader:
    """Numbers can't be negative, except that a field in `markers` may go as low as its marker.

    Fields named in `absent` must not be there, and those in `optional` need not. They get their
    defaults. A name may be that of one class's field, as `Class.field`.
    """
    origin, arguments = get_origin(kind), get_args(kind)

    def is_among(name: str, names: Collection[str]) -> bool:
        return name in names or f"{kind.__name__}.{name}" in names

    @cache  # and not made before it is needed, as a class may hold itself
    def fields() -> dict[str, Reader]:
        return {
            name: reader(of, markers, markers.get(name, 0), absent, optional)
            for name, of in hints.items()
            if not is_among(name, absent)
        }

    def record(value: Any, where: str) -> Any:
        if type(value) is not dict:
            raise Mismatch(where, "is not an object")
        known = fields()
        wrong = value.keys() ^ known.keys()
        if wrong := wrong and {key for key in wrong if key in value or not is_among(key, optional)}:
            name = min(wrong)
            problem = "lacks the field" if name in known else "has the unknown field"
            raise Mismatch(where, f"{problem} {name[:40]!r}")
        return kind(**{key: known[key](each, f"{where}.{key}") for key, each in value.items()})

    def items(value: Any, where: str) -> Any:
        if not isinstance(value, origin):
            raise Mismatch(where, f"is not a {origin.__name__}")
        if origin is dict:
            return {key: item(each, f"{where}[{key[:40]!r}]") for key, each in value.items()}
        return [item(each, f"{where}[{index}]") for index, each in enumerate(value)]

    def scalar(value: Any, where: str) -> Any:
        if origin is Literal:
            if value not in arguments:
                raise Mismatch(where, f"is not one of {arguments}")
        elif type(value) is not kind and (kind, type(value)) != (float, int):
            raise Mismatch(where, f"is not of type {kind.__name__}")
        elif kind in (int, float) and not least <= value < 2**64:  # NaN fails too
            raise Mismatch(where, "is out of range")
        return value

    if origin in (list, dict):
        item = reader(arguments[-1], markers, 0, absent, optional)
        return items
    hints = {} if origin else get_type_hints(kind)
    return record if hints else scalar
