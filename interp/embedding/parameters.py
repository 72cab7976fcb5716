"""Gives a host function an `int` wherever its annotations ask for one. Lox makes only doubles."""

import inspect
import sys
from collections import abc
from collections.abc import Callable
from functools import lru_cache, partial
from types import MethodType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

Fix = Callable[[Any], Any]
Fixes = dict[type, Fix]  # by the type that arrives, for each type that a hint has a use for
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_DICTS = (dict, abc.Mapping, abc.MutableMapping)
_AS_TEXT: dict[str, Any] = {"annotation_format": 4}


def with_ints(function: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(function, MethodType):  # each is new, but its function's plan is known
        return partial(_known_with_ints(function.__func__), function.__self__)
    try:
        parameters = inspect.signature(function).parameters.values()
    except NameError:  # from Python 3.14, reading an annotation evaluates it
        parameters = inspect.signature(function, **_AS_TEXT).parameters.values()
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
    aliases: dict[Any, Fixes] = {}

    def fixes_for(hint: Any) -> Fixes:
        origin, parts = get_origin(hint), get_args(hint)
        text = getattr(hint, "__forward_arg__", hint)
        if isinstance(text, str) or hasattr(hint, "__value__"):  # the second is a `type` statement
            if text not in aliases:  # one that mentions itself will find this, filled in by then
                aliases[text] = {object: repr}  # so that meanwhile it seems to need fixing
                aliases[text] |= fixes_for(_meaning(text, scope))
                del aliases[text][object]
            return aliases[text]
        if hint is int:
            return {float: partial(_whole, name)}
        if origin is Annotated or hasattr(hint, "__supertype__"):  # the second is a NewType
            return fixes_for(parts[0] if parts else hint.__supertype__)
        if origin in (Union, UnionType):
            return _merged([*map(fixes_for, parts)])
        inner = [_as_one(fixes_for(each)) for each in parts if origin in _LISTS + _DICTS]
        if any(inner):
            key, item = inner[0] or _same, inner[-1] or _same
            if origin in _LISTS:
                return {list: lambda it: [*map(item, it)]}
            return {dict: lambda it: {key(k): item(v) for k, v in it.items()}}
        takers = {float: (float,), list: _LISTS, dict: _DICTS}
        return {it: _same for it in takers if (origin or hint) in (Any, object, *takers[it])}

    return _as_one(fixes_for(hint))


def _meaning(alias: Any, scope: dict[str, Any]) -> Any:
    """A name that is there for a type checker alone stands for a class that nothing has."""
    unknown: dict[str, type] = {}
    while True:
        try:
            return eval(alias, scope, unknown) if isinstance(alias, str) else alias.__value__
        except NameError as error:
            if not isinstance(alias, str) or not error.name or error.name in unknown:
                return None
            unknown[error.name] = _Unknown
        except (AttributeError, SyntaxError, TypeError):
            return None


class _Unknown:
    def __class_getitem__(cls, parameters: Any) -> type:
        return cls


def _merged(alternatives: list[Fixes]) -> Fixes:
    """A value that one of them takes as it is stays so."""
    pairs = [pair for each in alternatives for pair in each.items() if pair[0] is not object]
    return dict(reversed(pairs)) | {kind: fix for kind, fix in pairs if fix is _same}


def _as_one(fixes: Fixes) -> Fix | None:
    if all(each is _same for each in fixes.values()):
        return None
    return lambda it: fixes.get(type(it), _same)(it)


def _same(thing: Any) -> Any:
    return thing


def _whole(name: str, number: float) -> int:
    if not number.is_integer():
        raise TypeError(f"'{name}' takes whole numbers, not {number}")
    return int(number)
