"""Gives a host function an `int` wherever its annotations ask for one. Lox makes only doubles."""

import inspect
import sys
from collections import abc
from collections.abc import Callable
from functools import lru_cache, partial
from types import MethodType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

Fix = Callable[[Any], Any]
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)


def with_ints(function: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(function, MethodType):  # each is new, but its function's plan is known
        return partial(_known_with_ints(function.__func__), function.__self__)
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # as for some that are written in C
        return function
    inner = inspect.unwrap(function.func if isinstance(function, partial) else function)
    module = sys.modules.get(getattr(inner, "__module__", ""))
    scope = getattr(inner, "__globals__", None) or getattr(module, "__dict__", {})
    fixes = [
        (slice(at, None if each.kind == each.VAR_POSITIONAL else at + 1), fix)
        for at, each in enumerate(parameters)
        if each.kind <= each.VAR_POSITIONAL and (fix := _fix_for(each.annotation, each.name, scope))
    ]

    def call(*given: Any) -> Any:
        arguments = list(given)
        for where, fix in fixes:
            arguments[where] = map(fix, arguments[where])
        return function(*arguments)

    return call if fixes else function


_known_with_ints = lru_cache(maxsize=1024)(with_ints)


def _fix_for(hint: Any, name: str, scope: dict[str, Any]) -> Fix | None:
    """Or None, if no `int` is wanted."""
    if isinstance(text := getattr(hint, "__forward_arg__", hint), str):
        try:
            hint = eval(text, scope)
        except (NameError, AttributeError, SyntaxError):  # it is there for a type checker alone
            return None
    origin, parts = get_origin(hint), get_args(hint)
    if hint is int:
        return partial(_whole, name)
    if origin is Annotated or hasattr(hint, "__supertype__"):  # the second is a NewType
        return _fix_for(parts[0] if parts else hint.__supertype__, name, scope)
    if origin not in (Union, UnionType, *_LISTS, *_DICTS):
        return None
    fixes = [_fix_for(each, name, scope) or _same for each in parts if each is not hint]
    if all(each is _same for each in fixes):
        return None
    if origin in _LISTS:
        return lambda it: [*map(fixes[0], it)] if type(it) is list else it
    if origin in _DICTS:
        key, item = fixes
        return lambda it: {key(k): item(v) for k, v in it.items()} if type(it) is dict else it

    def fix_any(thing: Any) -> Any:
        for fix in () if type(thing) is float and float in parts else fixes:
            thing = fix(thing)
        return thing

    return fix_any


def _same(thing: Any) -> Any:
    return thing


def _whole(name: str, number: Any) -> Any:
    if type(number) is not float:
        return number
    if not number.is_integer():
        raise TypeError(f"'{name}' takes whole numbers, not {number}")
    return int(number)
