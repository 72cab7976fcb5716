"""Keeps the Python bytecode that a run starts with in one entry of the cache.

Finding and opening eighty `.pyc` files would take a tenth of a short run. As with those, a module's
bytecode is used only while its source has the same size and time.
"""

import marshal
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType
from typing import Any

from interp import cache

PACKAGES = ("interp.", "jit.", "runcores.")
RARE = "interp.som"  # every run reads the whole bundle, and most have no use for this


class _Loader(SourceFileLoader):
    code: CodeType

    def get_code(self, fullname: str) -> CodeType:
        return self.code


class Bundle:
    """A finder for `sys.meta_path`. What it lacks is left to Python, and noted for `save`."""

    def __init__(self) -> None:
        self._name = "modules-" + cache.digest(
            os.fsencode(__file__),
            repr(_stamp(__file__)).encode(),
            MAGIC_NUMBER,
            bytes([sys.flags.optimize]),
        )
        stored = cache.read(self._name)
        # Each one's package's folder, its source's path and stamp, its `.pyc` path, and its code
        self._modules: dict[str, tuple[Any, ...]] = marshal.loads(stored) if stored else {}
        self._missed: dict[str, str] = {}  # the folder of each one's package

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not path or not name.startswith(PACKAGES) or name.startswith(RARE):
            return None
        if name in self._modules:
            folder, file, stamp, pyc, code = self._modules[name]
            if folder == path[0] and stamp == _stamp(file):
                loader = _Loader(name, file)
                spec = ModuleSpec(name, loader, origin=file)
                loader.code, spec.has_location, spec.cached = code, True, pyc
                if file.endswith("/__init__.py"):
                    spec.submodule_search_locations = [os.path.dirname(file)]
                return spec
        self._missed[name] = path[0]
        return None

    def save(self) -> None:
        added = {}
        for name, folder in self._missed.items():
            spec: Any = getattr(sys.modules.get(name), "__spec__", None)
            if spec and type(spec.loader) is SourceFileLoader:
                file, loader = spec.origin, spec.loader
                stamp = _stamp(file)  # first, so that an edit from here on makes it stale
                with suppress(OSError, SyntaxError):
                    code = loader.source_to_code(loader.get_data(file), file)
                    added[name] = folder, file, stamp, spec.cached, code
        if added:
            cache.write(self._name, marshal.dumps(self._modules | added))


def start() -> None:
    sys.meta_path.insert(0, Bundle())


def finish(save: bool = True) -> None:
    """Leave later imports to Python. Every run has to read all that any run has saved."""
    for finder in [each for each in sys.meta_path if isinstance(each, Bundle)]:
        sys.meta_path.remove(finder)
        if save:
            finder.save()


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
