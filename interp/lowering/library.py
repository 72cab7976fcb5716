"""A set of native functions, compiled once, cached on disk and callable from the host."""

import ctypes
import marshal
import os
import sys
from collections.abc import Callable, Iterable
from functools import cache as once
from importlib.util import find_spec
from itertools import islice
from typing import Any

from interp import cache
from interp.lowering import perf_map
from interp.lowering.engine import Engine, process
from interp.lowering.forks import no_fork
from interp.lowering.functions import F, signature_of, symbol_of
from interp.lowering.linker import Image, link

# The lines of /proc/cpuinfo that give a CPU's model and features, on x86-64 and on AArch64
CPU_FACTS = (b"vendor_id", b"cpu family", b"model", b"stepping", b"flags", b"Features", b"CPU ")
AT_HWCAP, AT_HWCAP2 = 16, 26


def contents(path: str, most: int = 0) -> bytes:
    """Every run reads a hundred sources, and `open` would make twice the system calls."""
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, most or os.fstat(file).st_size)
    finally:
        os.close(file)


@once
def identity() -> bytes:
    """What object code depends on, besides its source. Asking LLVM would mean importing it."""
    llvmlite: Any = find_spec("llvmlite")
    folder = os.path.dirname(llvmlite.origin)
    release = contents(f"{folder}/_version.py"), os.path.getsize(f"{folder}/binding/libllvmlite.so")
    first_cpu = contents("/proc/cpuinfo", 8192).partition(b"\n\n")[0]
    cpu = [line for line in first_cpu.splitlines() if line.startswith(CPU_FACTS)]
    # An emulator, such as Valgrind, offers this process fewer features than the file lists.
    ask = process.getauxval
    ask.restype = ctypes.c_uint64
    return repr((release, cpu, ask(AT_HWCAP), ask(AT_HWCAP2))).encode()


def fingerprint(files: Iterable[str], *facts: object) -> str:
    """Names a build by everything that it depends on."""
    return cache.digest(*map(contents, sorted(files)), identity(), repr(facts).encode())


def cached(name: str, build: Callable[[], Any]) -> Any:
    """What `build` gives, kept in the user's cache."""
    if stored := cache.read(name):
        return marshal.loads(stored)
    if is_watched := sys.stderr and sys.stderr.isatty():
        print("interp: building", name.partition("-")[0], "(once only)...", file=sys.stderr)
    result = build()
    cache.write(name, marshal.dumps(result))
    if is_watched and not cache.read(name):
        print(f"interp: can't keep it in {cache.folder()}, so each run builds it", file=sys.stderr)
    return result


def prototype_of(function: Any) -> Any:
    parameters, result = signature_of(function)
    return ctypes.CFUNCTYPE(result.ctype, *(kind.ctype for kind in parameters.values()))


def _ctypes_of(function: Any) -> str:
    """The names in ctypes of the result's type and the parameters'."""
    parameters, result = signature_of(function)
    kinds = result, *parameters.values()
    return " ".join(kind.ctype.__name__ if kind.ctype else "None" for kind in kinds)


class Library:
    """`roots` lists the functions to compile. It is called only if the cache lacks `name`."""

    def __init__(
        self,
        name: str,
        roots: Callable[[], Iterable[Any]],
        base: "Library | None" = None,
        **arguments: Any,
    ) -> None:
        self.name, inherited = name, base.addresses if base else {}

        def build() -> tuple[tuple[Any, ...], dict[str, str]]:
            from interp.lowering.llvm import compile_ir
            from interp.lowering.module import Module

            module = Module(inherited, **arguments)
            image = link(compile_ir(module.lower(roots())))
            return tuple(image), {it: _ctypes_of(module.functions[it]) for it in module.defined}

        with no_fork:
            image, defined = cached(name, build)
        self._engine: Engine = base._engine if base else Engine()
        image = Image(*image)
        own = self._engine.load(image, defined, inherited)
        for symbol, at in islice(own.items(), 1):
            perf_map.note_library(at - image.symbols[symbol], image)
        self.addresses: dict[str, int] = inherited | own
        self._ctypes: dict[str, str] = base._ctypes | defined if base else defined
        self._callables: dict[Any, Any] = {}

    def address(self, function: Any) -> int:
        return self.addresses[symbol_of(function)]

    def named(self, symbol: str) -> Any:
        """A function for the host to call, without importing it. Pointers come back as numbers."""
        kinds: Any = [getattr(ctypes, name, None) for name in self._ctypes[symbol].split()]
        function: Any = ctypes.CFUNCTYPE(*kinds)(self.addresses[symbol])
        function.engine = self._engine  # the code must last as long as anything can call it
        return function

    def __getitem__(self, function: F) -> F:
        """The function, for the host to call. It runs without the GIL."""
        if function not in self._callables:
            raw, result = self.named(symbol_of(function)), signature_of(function)[1]
            if result.wrapper:
                self._callables[function] = lambda *arguments: result.python(raw(*arguments))
            else:
                self._callables[function] = raw
        return self._callables[function]  # type: ignore[no-any-return]
