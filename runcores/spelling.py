"""Finds a plug-in's misspelt hook, which would otherwise just never be called."""

from collections.abc import Iterator
from difflib import get_close_matches
from types import CodeType
from typing import Any

from interp.errors import UsageError
from runcores.interface import Runcore


def check_spelling(runcore: Runcore) -> None:
    """A name that the plug-in's own code uses is a helper, whatever it looks like."""
    classes = type(runcore).__mro__[:-1]
    ours = [each for each in classes if each.__module__.startswith("runcores.")]
    known = {name for each in ours for name in vars(each) if not name.startswith("_")}
    theirs = {name: it for each in classes if each not in ours for name, it in vars(each).items()}
    used = {name for each in classes if each not in ours for name in _used_by(each)}
    alike = {_outline(name): name for name in known}
    stems = ("_", *(it for it in used if it.startswith("on_") and it.endswith("_")))
    for name in sorted(theirs.keys() - known - used):
        if name.startswith(stems):
            continue
        meant = alike.get(_outline(name), "")
        if meant and callable(theirs[name]) == callable(getattr(runcore, meant)):
            advice = f"did you mean {meant}?"
        elif name.startswith("on_") and callable(theirs[name]):
            hooks = sorted(each for each in known if each.startswith("on_"))
            near = get_close_matches(name, hooks, 1, 0.8)
            advice = f"did you mean {near[0]}?" if near else f"the hooks are {', '.join(hooks)}"
            advice = advice if hooks else "hooks in Python need a subclass of runcores.Stepper"
        else:
            continue
        raise UsageError(f"{type(runcore).__name__}.{name} would never be used: {advice}")


def _outline(name: str) -> str:
    """The same for `setUp` and `set_up`, or for `allow_jit` and `allows_jit`."""
    return name.lower().replace("_", "").replace("s", "")


def _used_by(kind: type) -> Iterator[str]:
    """The names in its methods, and their strings, which may be for `getattr`."""
    found: list[Any] = []
    for member in vars(kind).values():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        found.append(getattr(getattr(function, "__wrapped__", function), "__code__", None))
    for each in found:  # which grows
        if isinstance(each, CodeType):
            yield from each.co_names
            found += each.co_consts
        elif isinstance(each, str):
            yield each
