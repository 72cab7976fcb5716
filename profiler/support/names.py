"""Which subs a name typed by a user stands for, in every tool that takes `--sub`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from profiler.support.command import USAGE, Failure
from profiler.support.wording import place, printable

_SEPARATOR = re.compile(r"\s*(?:>>|::|#|\.)\s*")


class Named(NamedTuple):
    number: int
    name: str
    qualified_name: str
    file: str
    line: int


def is_meant(spelling: str, sub: Named) -> bool:
    """A name is plain or qualified, and is followed by `()`, ` #number` or a position, or not.

    Any of `.`, `>>`, `::` and `#` parts a class from its method. A position alone will do too.
    """
    names = {sub.name, sub.qualified_name, printable(sub.qualified_name).strip() or "(anonymous)"}
    if spelling in names:
        return True
    rest = spelling.removesuffix(f" #{sub.number}").strip()
    for where in f"{sub.file}:{sub.line}", place(sub.file, sub.line):
        if rest == where:
            return True
        rest = rest.removesuffix(f" ({where})").removesuffix(f" {where}").strip()
    return _SEPARATOR.sub(".", rest.removesuffix("()")) in {_SEPARATOR.sub(".", n) for n in names}


def subs_meant(spelling: str, subs: Iterable[Named], path: str) -> set[int]:
    """Their numbers. It is a failure if the file at `path` has none."""
    subs = list(subs)
    if found := {sub.number for sub in subs if is_meant(spelling, sub)}:
        return found
    from difflib import get_close_matches

    known = {name: sub.qualified_name for sub in subs for name in (sub.name, sub.qualified_name)}
    near = " or ".join(dict.fromkeys(known[name] for name in get_close_matches(spelling, known)))
    raise Failure(USAGE, f"{path} has no sub named {spelling}" + f": try {near}" * bool(near))
