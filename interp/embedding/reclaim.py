"""Frees the programs, units, shapes, constants and host functions that nothing can reach.

The collector calls this just after a major collection, when they have grown enough, with the other
threads stopped. `interp.native.reclaim` finds what objects and frames keep. A program is kept or
freed whole. Everything is unlisted before anything is freed, so that being interrupted only leaks.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from interp.bytecode.program import BUILTIN
from interp.embedding.bridge import HOST_FUNCTION_BYTES, Bridge
from interp.lowering import Value, address, size_of
from interp.machine import build
from interp.machine.loader import Loader
from interp.machine.machine import CODE_ALLOWANCE, GLOBAL_BYTES, Machine
from interp.machine.natives import natives
from interp.machine.subs import LoadedProgram
from interp.native import reclaim as native
from interp.native.heap.allocation import free_immortal, tenured_bytes
from interp.native.heap.objects import Builtin, object_at, size_in_words
from interp.native.heap.values import PAYLOAD, UNDEFINED
from interp.native.reclaim import Found
from interp.native.state.classes import MethodTable
from interp.native.state.globals import Mutability
from jit.driver.worker import Jit


class Reclaim:
    def __init__(self, bridge: Bridge, loader: Loader, jit: Jit | None) -> None:
        self.bridge, self.loader, self.machine = bridge, loader, bridge.machine
        self.shared, self.tc, self.call = (
            bridge.machine.shared,
            bridge.machine.thread,
            build.runtime(),
        )
        self._jit, self._memory = jit, ctypes.create_string_buffer(size_of(Found))
        self.found, self.kept = Found(ctypes.addressof(self._memory)), set[int]()
        self.pipelines: list[Any] = []
        self.garbage: list[Value] = []  # immortal objects

    def run(self) -> None:
        with self.shared.loading, ExitStack() as pauses:
            pauses.callback(natives.free_word_map, self.found)
            workers = self.bridge.threads.workers if self.bridge.threads else []
            jits = filter(None, (self._jit, *(each.jit for each in workers)))
            self.pipelines = [it for jit in jits if (it := pauses.enter_context(jit.paused()))]
            self.find()
            if not self.found.is_partial:
                self.free()
        # The next must be worth a major collection, and come before the heap is full.
        left, heap = self.shared.code_bytes, self.tc.heap
        growth = max(left, tenured_bytes(heap) // 2, CODE_ALLOWANCE // 2)
        self.shared.reclaim_at = left + min(growth, max(heap.limit // 8, CODE_ALLOWANCE // 4))

    @property
    def keeps_code(self) -> bool:
        """A report may name any sub, unit or class that there has ever been."""
        hooks, jit = self.machine.hooks, self._jit
        is_watched = hooks._replace(check=None).functions or hooks.sampled or self.tc.events
        return bool(is_watched or (jit and jit.options.explains))

    def find(self) -> None:
        call, found = self.call, self.found
        call[native.find_reachable](self.tc, found)
        for machine in self.shared.machines if self.keeps_code else ():
            call[native.keep_every_table](machine.thread, found)
        self.read_found()
        codes = {address(sub.code) for each in self.programs() for sub in each.subs}
        for pipeline in self.pipelines:
            for unit in pipeline.linker.units.keys() & self.kept:
                for need in pipeline.linker.units[unit].needs:
                    if need in codes:
                        call[native.keep](found, need)
                    else:
                        call[native.keep_table](found, MethodTable(need))
        call[native.find_needed_shapes](self.tc, found)
        self.read_found()

    def read_found(self) -> None:
        pairs = (ctypes.c_int64 * (2 * self.found.room)).from_address(address(self.found.pairs))
        self.kept = set(pairs[::2]) - {0}

    def programs(self) -> Iterator[LoadedProgram]:
        return (each for machine in self.shared.machines for each in machine.programs)

    def free(self) -> None:
        kept, machines = self.kept, self.shared.machines
        serials = {each.serial for each in self.programs() if self.is_reached(each)}
        for each in self.programs():
            for sub in each.subs if each.serial in serials else ():
                self.call[native.keep](self.found, address(sub.code))
                kept.add(address(sub.code))
        if not self.keeps_code:
            self.unlist_host_functions()
        for builtin in self.shared.builtins.values():
            self.call[native.keep](self.found, builtin & PAYLOAD)
        if self.found.is_partial:
            return
        going = {
            it: [each for each in it.programs if each.serial not in serials] for it in machines
        }
        units = {each: self.unlist_units(each, going[each.machine]) for each in self.pipelines}
        for machine in machines:
            self.unlist_programs(machine, going[machine])
            self.call[native.clear_caches](machine.thread, self.found)
        if not self.keeps_code:
            self.unlist_constants()
        self.call[native.free_shapes](self.tc)
        for machine in machines:
            self.call[native.free_tables](machine.thread, self.found)
            for each in going[machine]:
                machine.arena.take_back(each.loans)
                machine.count_code(-each.size)
                self.garbage += each.closures
                each.subs.clear()
        for pipeline, dropped in units.items():
            for unit in dropped:
                pipeline.linker.unlink(unit)
        for value in self.garbage:
            size = 8 * size_in_words(object_at(value))
            self.call[free_immortal](self.tc.heap, value & PAYLOAD, size, 0)

    def is_reached(self, program: LoadedProgram) -> bool:
        places = [address(sub.code) for sub in program.subs]
        places += (closure & PAYLOAD for closure in program.closures)
        return self.keeps_code or not self.kept.isdisjoint(places)

    def unlist_units(self, pipeline: Any, going: list[LoadedProgram]) -> set[int]:
        from jit.driver.forgetting import forget, needless_units

        units = set() if self.keeps_code else needless_units(pipeline, self.kept)
        forget(pipeline, {sub for each in going for sub in each.subs}, units)
        row = (ctypes.c_int64 * len(units))(*units)
        self.call[native.drop_units](pipeline.machine.thread, ctypes.addressof(row), len(units))
        return units

    def unlist_programs(self, machine: Machine, going: list[LoadedProgram]) -> None:
        holes: Any = None
        machine.programs[:] = sorted(set(machine.programs) - set(going), key=lambda it: it.serial)
        for each in going:
            for sub in each.subs:
                machine.subs[sub.number], sub.code.name = holes, UNDEFINED
        self.unlist_globals(machine, {name for each in going for name in each.globals})
        if machine.is_first and going:
            self.tc.group.loads += 1
            self.loader.find_gaps()

    def unlist_globals(self, machine: Machine, orphans: set[str]) -> None:
        """Those that are unset, or kept a freed program's constants, unless code names them."""
        named = {name for each in machine.programs for name in each.globals}
        numbered = self.bridge.threads.reach.numbers if self.bridge.threads else {}
        for name in machine.globals.keys() - named:
            variable = machine.globals[name]
            if name in orphans and name.startswith("(constant "):
                machine.unset(variable)
            if variable.state is Mutability.UNSET and name not in numbered and "(rule " not in name:
                machine.spare_roots.append(machine.globals.pop(name))
                machine.count_code(-GLOBAL_BYTES)

    def unlist_host_functions(self) -> None:
        """`builtin::name` keeps the first function that was registered under a name in use."""
        machine, bridges = self.machine, [self.bridge]
        bridges += (
            each.bridge for each in (self.bridge.threads.workers if self.bridge.threads else ())
        )
        passed = {value for each in bridges for value in each.wrapped.values()}
        for name, value in list(machine.originals.items()):
            plain = machine.globals.get(name.removeprefix(f"{BUILTIN}::"))
            if value not in passed and plain and plain.value != UNDEFINED:
                self.kept.add(value & PAYLOAD)
            elif (
                value & PAYLOAD not in self.kept
                and Builtin(value & PAYLOAD).extent in self.bridge.functions
            ):
                del machine.originals[name]
        for each in bridges:
            each.watched.cache_clear()
            each.wrapped = {
                key: it for key, it in each.wrapped.items() if it & PAYLOAD in self.kept
            }
        for number, host in list(self.bridge.functions.items()):
            if host.value & PAYLOAD in self.kept or not host.flushes:
                self.call[native.keep](self.found, host.value & PAYLOAD)
            else:
                del self.bridge.functions[number]
                machine.builtin_names[number] = ""
                self.shared.spare_builtins.append(number)
                machine.count_code(-HOST_FUNCTION_BYTES)
                self.garbage.append(host.value)

    def unlist_constants(self) -> None:
        shared, kept = self.shared, self.kept
        wanted = set[Any](shared.symbols).union(
            shared.own_strings,
            map(str.encode, shared.builtin_names),
            *(each.constants for each in self.machine.programs),
        )
        kept.update(it.name & PAYLOAD for each in shared.machines for it in each.globals.values())
        for pipeline in self.pipelines:
            kept.update(*(linked.constants for linked in pipeline.linker.units.values()))
        with shared.lock:
            for key in shared.constants.keys() - wanted:
                if shared.constants[key] & PAYLOAD not in kept:
                    self.garbage.append(shared.constants.pop(key))
