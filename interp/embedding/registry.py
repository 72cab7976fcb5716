"""Finds languages by name or by a file's suffix, importing only those that it must."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from interp import plugins
from interp.bytecode.errors import Error
from interp.errors import UsageError
from interp.language import Language
from interp.machine.signals import is_from_signal

ENTRY_POINTS = "interp.languages"  # the group in which a package announces its languages
BUNDLED = {"asm": "interp.bundled:Assembly", "lox": "interp.bundled:Lox", "som": "interp.som:Som"}
RESERVED = {"": "asm", ".txt": "asm", ".lox": "lox", ".som": "som"}  # no plug-in is asked for these


class NoSuchLanguage(UsageError, ValueError):
    """It isn't installed, or it can't be loaded."""


def places() -> dict[str, str]:
    """Each language's name, and its `module:Class`."""
    return BUNDLED | plugins.installed(ENTRY_POINTS) | BUNDLED


def find(name: str) -> type[Language]:
    """The language with a bundled name, at `module:Class`, or that an installed package names."""
    if ":" in name:
        return load(name)
    known = BUNDLED if name in BUNDLED else places()
    if name not in known:
        names = ", ".join(known)
        raise NoSuchLanguage(f"unknown language {name!r}: choose from {names}, or module:Class")
    return load(known[name], name)


def load(place: str, name: str = "") -> type[Language]:
    try:
        kind: type[Language] = plugins.load(place, Language, "interp", name)
    except LookupError as error:
        if error.__cause__ and is_from_signal(error.__cause__):
            raise error.__cause__ from None
        raise NoSuchLanguage(*error.args) from error.__cause__
    suffixes: Any = kind.suffixes
    if not isinstance(suffixes, list | tuple) or any(str(it)[:1] != "." for it in suffixes):
        raise NoSuchLanguage(f"the suffixes of {place!r} must be a list, such as ['.lox']")
    return kind


def is_reserved(path: str) -> bool:
    return _suffix(path) in RESERVED


def claims(language: Language | type[Language], path: str) -> bool:
    return path.lower().endswith(tuple(str(each).lower() for each in language.suffixes))


def find_for(path: str, warn: Callable[[str], object]) -> type[Language]:
    """A broken plug-in can't say what it claims, so it is taken to claim its name."""
    if is_reserved(path):
        return find(RESERVED[_suffix(path)])
    claimants, faults = {}, []
    for name, place in places().items():
        try:
            if name not in BUNDLED and claims(kind := load(place, name), path):
                claimants[kind] = name
        except NoSuchLanguage as error:
            if _suffix(path) == f".{name.lower()}":
                raise
            faults.append(error)
    if len(claimants) > 1:
        names = " and ".join(claimants.values())
        raise NoSuchLanguage(f"the languages {names} each claim {path}: name the one to use")
    for fault in () if claimants else faults:
        warn(f"taking {path} as assembly, but {fault}")
    return next(iter(claimants), None) or find("asm")


def _suffix(path: str) -> str:
    _, dot, ending = os.path.basename(path).rpartition(".")
    return dot and dot + ending.lower()


def make(kind: type[Language], **options: Any) -> Language:
    with blaming(kind, "its constructor"):
        return kind(**options)


def name_of(language: Language | type[Language]) -> str:
    return language.name or (language if isinstance(language, type) else type(language)).__name__


@contextmanager
def blaming(language: Language | type[Language], member: str) -> Iterator[None]:
    """Turn a fault in a language's own code into an error that names it."""
    try:
        yield
    except (Error, MemoryError, BrokenPipeError):
        raise
    except Exception as error:
        from traceback import extract_tb

        if is_from_signal(error):
            raise
        last = extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__}: {error}"
        where = f" ({last.filename}:{last.lineno})" * ("/interp/embedding/" not in last.filename)
        what = f"the language {name_of(language)!r} failed in {member}"
        raise UsageError(f"{what}: {fault}{where}") from error
