"""Keeps compiled units for other threads and, in the cache folder, for later runs.

Each entry has a file, with its last few units. One is used again if everything that it names exists
in this run, the subs whose code it holds are unchanged, and all that it took as given is so.
"""

import io
import marshal
import pickle
from functools import cache as once

from interp import cache
from interp.bytecode.program import Sub
from interp.lowering.library import fingerprint
from interp.machine import build
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from jit.driver.linker import Artifact
from jit.driver.names import Names
from jit.driver.shelf import Shelf
from jit.feedback.facts import still_hold
from jit.feedback.shapes import KnownShape, KnownTable, Shapes
from jit.options import JitOptions
from jit.records import Place

KEPT = 4  # units for each entry. A run may need several, as globals change or as its input does.
NAMED = (LoadedSub, KnownTable, KnownShape)


@once
def _compiler_version() -> str:
    return fingerprint([*build.python_files("jit"), *build.python_files("interp/machine")])


class Store:
    def __init__(self, machine: Machine, options: JitOptions, shapes: Shapes, shelf: Shelf) -> None:
        self.machine, self.names = machine, Names(machine, shapes)
        self._files, self._uses_cache = shelf.files, options.cache
        # The handlers' name covers the runtime, the hooks, LLVM and the CPU.
        self._setting = repr((_compiler_version(), machine.library.name, options)).encode()
        self.tried: set[bytes] = set()
        self._code_of, self._file = once(self._digest_code), once(self._name_file)

    def find(self, entry: Place) -> Artifact | None:
        """The newest unit that suits, of those that this run hasn't tried."""
        untried = [each for each in self._read(entry) if each not in self.tried]
        for age, data in enumerate(untried):
            if artifact := self._if_it_suits(data):
                # What follows a frugal unit should be better, and so not older.
                self.tried.update(untried[age : None if artifact.record.is_frugal else age + 1])
                return artifact
        return None

    def keep(self, artifact: Artifact) -> None:
        record, file = artifact.record, io.BytesIO()
        pickler = pickle.Pickler(file)
        pickler.persistent_id = lambda it: self.names.of(it) if type(it) in NAMED else None  # type: ignore[method-assign]
        for part in {sub: self._code_of(sub) for sub in record.subs}, artifact.given, artifact:
            pickler.dump(part)
        kept = [file.getvalue(), *self._read(record.entry)[: KEPT - 1]]
        self._files[self._file(record.entry)] = kept
        self.tried.add(kept[0])
        if self._uses_cache:
            cache.write(self._file(record.entry), marshal.dumps(kept))

    def _if_it_suits(self, data: bytes) -> Artifact | None:
        unpickler = pickle.Unpickler(io.BytesIO(data))
        unpickler.persistent_load = self.names.find  # type: ignore[method-assign]
        try:
            same = all(self._code_of(sub) == code for sub, code in unpickler.load().items())
            return unpickler.load() if same and still_hold(unpickler.load(), self.machine) else None
        except LookupError:
            return None

    def _read(self, entry: Place) -> list[bytes]:
        """Newest first."""
        if (name := self._file(entry)) not in self._files:
            stored = self._uses_cache and cache.read(name)
            self._files.setdefault(name, marshal.loads(stored) if stored else [])
        return self._files[name]

    def _name_file(self, entry: Place) -> str:
        where = ascii((self.names.of(entry.sub), entry.step)).encode()
        return f"unit-{cache.digest(self._setting, where)}"

    def _digest_code(self, sub: LoadedSub) -> str:
        """All that a compile reads of a sub. That leaves out its lines, which an edit may move."""
        watched, facts = self.machine.hooks.watches_steps, []
        for number, it in enumerate(sub.steps):
            operand = None if isinstance(it.operand, Sub) else it.operand
            flow = it.target, it.when, it.catch, it.fallback, it.first, it.charge, it.live
            hooks = watched and sub.step(number).info.hooks
            facts.append((it.op.name, it.inputs, operand, it.dst, flow, hooks))
        return cache.digest(ascii((sub.size, facts)).encode())
