"""Keeps our Python bytecode in two entries of the cache: what a run starts with, and the rest.

Finding and opening a hundred `.pyc` files would take a tenth of a short run, and as many again
would hold up the JIT's first unit. Where Python may write none, it would compile them on every run.
As with those files, a module's bytecode is used only while its source has the same size and time.
"""

import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType
from typing import Any

from interp import cache

PACKAGES = ("interp.", "jit.", "runcores.", "profiler.")
RARE = "interp.som"  # every run reads all of the first entry, and most have no use for this

# Each one's package's folder, its source's path and stamp, its `.pyc` path, and its code
Modules = dict[str, tuple[Any, ...]]


class _Loader(SourceFileLoader):
    code: CodeType

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class Bundle:
    """A finder for `sys.meta_path`. The JIT's thread may use it while the program's saves it."""

    def __init__(self) -> None:
        own = os.fsencode(__file__), repr(_stamp(__file__)).encode()
        self._name = "modules-" + cache.digest(*own, MAGIC_NUMBER, bytes([sys.flags.optimize]))
        self._parts: dict[str, Modules] = {}
        self.unsaved: Modules = {}  # those in use that the first entry lacks

    def part(self, which: str) -> Modules:
        if which not in self._parts:
            stored = cache.read(f"{self._name}-{which}")
            self._parts[which] = marshal.loads(stored) if stored else {}
        return self._parts[which]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not path or not name.startswith(PACKAGES):
            return None
        if not (found := self._stored("first", name, path)):
            if not (found := self._stored("rest", name, path) or _compile(name, path)):
                return None
            self.unsaved[name] = found
        _, file, _, pyc, code = found
        loader = _Loader(name, file)
        spec = ModuleSpec(name, loader, origin=file)
        loader.code, spec.has_location, spec.cached = code, True, pyc
        if file.endswith("/__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(file)]
        return spec

    def _stored(self, which: str, name: str, path: Sequence[str]) -> tuple[Any, ...] | None:
        found = self.part(which).get(name)
        return found if found and found[0] == path[0] and found[2] == _stamp(found[1]) else None

    def save(self, which: str, modules: Modules) -> None:
        if modules and not modules.items() <= self.part(which).items():
            self._parts[which] |= modules
            cache.write(f"{self._name}-{which}", marshal.dumps(self._parts[which]))


def start() -> None:
    sys.meta_path.insert(0, Bundle())


def save_first() -> None:
    """Call it when all that has been imported is what every run needs."""
    for bundle in _started():
        usual = [name for name in bundle.unsaved if not name.startswith(RARE)]
        bundle.save("first", {name: bundle.unsaved.pop(name) for name in usual})


def save_rest() -> None:
    for bundle in _started():
        bundle.save("rest", bundle.unsaved.copy())


def _started() -> list[Bundle]:
    return [each for each in sys.meta_path if isinstance(each, Bundle)]


def _compile(name: str, path: Sequence[str]) -> tuple[Any, ...] | None:
    """Or take it from its `.pyc` file."""
    spec: Any = PathFinder.find_spec(name, path)
    if not spec or type(spec.loader) is not SourceFileLoader:
        return None
    stamp = _stamp(spec.origin)  # first, so that an edit from here on makes it stale
    return path[0], spec.origin, stamp, spec.cached, spec.loader.get_code(name)


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
