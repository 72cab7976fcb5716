"""Tells whether a stored program is still what its language would make now.

What is known before a compile goes in the entry's name. The files that a compile read, and the
modules that it ran, are known only afterwards: those are listed in the entry, and checked.
"""

import os
import sys
from collections.abc import Callable
from functools import cache as once
from typing import Any

from interp import cache
from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.bytecode.source_files import read_source
from interp.language import STARTED, Language
from interp.lowering.library import contents
from interp.machine.build import ROOT

# All that turns Lox or assembly into an entry. A test holds that they import nothing else.
SOURCES = ["interp/lox", "interp/bytecode", "interp/bundled.py", "interp/language.py"]
SOURCES += ["interp/errors.py", "interp/embedding/stored_programs.py"]

Modules = dict[str, tuple[str, int, int]]  # each one's file, its size and when it last changed


def describe_maker(language: Language, make: Callable[..., Any]) -> tuple[bytes, bool] | None:
    """The code and the options that make a program, and whether that code is all ours.

    None if they have no description that another process could go by.
    """
    while hasattr(make, "func"):  # a partial
        make = make.func
    kind, code = type(language), getattr(make, "__code__", None)
    if code is None or "<locals>" in kind.__qualname__ or (options := _options(language)) is None:
        return None
    homes = [str(each.__module__).split(".") for each in (kind, make)]
    is_ours = all(home[0] == "interp" for home in homes)
    facts = [homes, kind.__qualname__, code.co_qualname, code.co_firstlineno, options]
    try:
        facts.append(os.getcwd())
    except OSError:
        return None
    if not is_ours:
        files = [getattr(sys.modules.get(it.__module__), "__file__", None) for it in (kind, make)]
        if not all(file and os.path.isfile(file) for file in files):  # typed in, or `exec`ed
            return None
        facts += [files, sys.path]
    elif homes[0][1] != "bundled":
        facts.append(_digest_of(f"interp/{homes[0][1]}"))
    return ascii([*facts, *map(_digest_of, SOURCES)]).encode(), is_ours


def _options(language: Language) -> bytes | None:
    if not (state := language.__getstate__()):
        return b""
    from _pickle import dumps  # `pickle` adds nothing that is needed, slowly

    try:
        return dumps(state)
    except Exception:  # pickling runs the objects' own code
        return None


@once
def _digest_of(path: str) -> str:
    """Of our own file or folder, with any code in a guest's language that it has."""
    return cache.digest(*map(contents, _files(f"{ROOT}/{path}")))


def _files(path: str) -> list[str]:
    if path.endswith(".py") or not os.path.isdir(path):
        return [path]
    names = sorted(name for name in os.listdir(path) if name != "__pycache__" and name[0] != ".")
    return [file for name in names for file in _files(f"{path}/{name}")]


def loaded_modules() -> Modules | None:
    """A plug-in may have run any of these. None if one's file may not be what was imported."""
    found = {}
    for name in list(sys.modules):
        file = _file_of(name)
        if file and name.partition(".")[0] not in sys.stdlib_module_names:
            if not (stamp := _stamp(file)):
                return None
            found[name] = stamp
    return found


def modules_are_same(modules: Modules) -> bool:
    return all(_stamp(_file_of(name) or stamp[0]) == stamp for name, stamp in modules.items())


def _file_of(name: str) -> str | None:
    try:  # `getattr` would wake a module that loads lazily
        file = object.__getattribute__(sys.modules[name], "__dict__")["__file__"]
    except (KeyError, AttributeError):
        return None
    return file if isinstance(file, str) else None


def _stamp(file: str) -> tuple[str, int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return (file, status.st_size, status.st_ctime_ns) if status.st_ctime_ns < STARTED else None


def locate_sources(program: Program, covers: Callable[[Program, str], bool]) -> list[str] | None:
    """Where the files that the compile read really are. None if one doesn't read the same now."""
    sources = {file: text for file, text in program.sources.items() if not covers(program, file)}
    try:
        if not all(os.path.isfile(it) and read_source(it) == sources[it] for it in sources):
            return None
    except CompileError:
        return None
    # Links decide which names are one file, and so what a compile imports only once.
    return [os.path.realpath(file) for file in program.sources] if sources else []
