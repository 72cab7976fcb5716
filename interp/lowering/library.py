"""A set of native functions, compiled once, cached on disk and callable from the host."""

import ctypes
import marshal
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import source_hash
from pathlib import Path
from typing import Any

from interp.lowering import llvm
from interp.lowering.functions import F, signature_of, symbol_of


def fingerprint(files: Iterable[Path], *facts: object) -> str:
    """Names a build by everything that it depends on."""
    parts = [file.read_bytes() for file in sorted(files, key=str)]
    return source_hash(b"\0".join([*parts, repr((llvm.identity(), facts)).encode()])).hex()


def cached(name: str, build: Callable[[], Any]) -> Any:
    """What `build` gives, kept in the user's cache. Any trouble there only costs a rebuild."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "interp")
    try:
        stored = (folder / name).read_bytes()
        if stored[:4] == zlib.crc32(stored[4:], zlib.crc32(name.encode())).to_bytes(4):
            return marshal.loads(stored[4:])
    except OSError:
        pass
    if sys.stderr and sys.stderr.isatty():
        print("interp: building", name.partition("-")[0], "(once only)...", file=sys.stderr)
    result = build()
    data = marshal.dumps(result)
    partial = folder / f"{name}.{os.getpid()}.{threading.get_ident()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(zlib.crc32(data, zlib.crc32(name.encode())).to_bytes(4) + data)
        partial.replace(folder / name)
    except OSError:
        with suppress(OSError):
            partial.unlink()
    return result


def prototype_of(function: Any) -> Any:
    parameters, result = signature_of(function)
    return ctypes.CFUNCTYPE(result.ctype, *(kind.ctype for kind in parameters.values()))


class Library:
    """`roots` lists the functions to compile. It is called only if the cache lacks `name`."""

    def __init__(
        self,
        name: str,
        roots: Callable[[], Iterable[Any]],
        base: "Library | None" = None,
        **arguments: Any,
    ) -> None:
        inherited = base.addresses if base else {}

        def build() -> tuple[bytes, list[str], list[str]]:
            from interp.lowering.module import Module

            module = Module(inherited, **arguments)
            code = llvm.compile_ir(module.lower(roots()))
            return code, module.defined, [name for name in module.functions if name in inherited]

        code, defined, imported = cached(name, build)
        self._engine: llvm.Engine = base._engine if base else llvm.Engine()
        # Looked up now, so that running a program never waits for LLVM's lock.
        own = self._engine.load(code, defined, {symbol: inherited[symbol] for symbol in imported})
        self.addresses: dict[str, int] = inherited | own
        self._callables: dict[Any, Any] = {}

    def address(self, function: Any) -> int:
        return self.addresses[symbol_of(function)]

    def __getitem__(self, function: F) -> F:
        """The function, for the host to call. It runs without the GIL."""
        if function not in self._callables:
            raw, result = prototype_of(function)(self.address(function)), signature_of(function)[1]
            raw.engine = self._engine  # the code must last as long as anything can call it
            if result.wrapper:
                self._callables[function] = lambda *arguments: result.python(raw(*arguments))
            else:
                self._callables[function] = raw
        return self._callables[function]  # type: ignore[no-any-return]
