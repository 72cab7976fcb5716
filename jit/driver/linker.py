"""Makes a unit of an artifact, by filling in the addresses that this VM gives to its refs."""

import ctypes
from array import array
from functools import cache
from typing import NamedTuple

from interp.lowering import address
from interp.lowering.elf import ObjectFile
from interp.lowering.engine import Engine
from interp.machine.machine import Machine
from interp.native.heap.objects import Kind, header
from interp.native.state.globals import Mutability
from interp.native.state.units import Link, Unit
from jit.codegen.hook_code import hook_code
from jit.codegen.operations import UNIT_NAME
from jit.codegen.tables import Tables
from jit.ir.refs import Ref, RefKind
from jit.plan.planner import Signature
from jit.records import Compilation
from jit.specialise.building.state import GlobalFact


class Artifact(NamedTuple):
    """A compiled unit that holds no address."""

    record: Compilation
    code: bytes
    symbols: dict[Ref, str]
    tables: Tables
    signature: Signature
    constants: dict[str, GlobalFact]
    states: dict[str, Mutability]


class Linker:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.engine = machine, Engine()
        self.resolve = cache(self._resolve)

    def link(self, artifact: Artifact) -> Unit:
        record, tables, resolve = artifact.record, artifact.tables, self.resolve
        start, words = self.machine.allocate(len(tables.data)), array("q", bytes(tables.data))
        for offset in tables.pointers:
            words[offset // 8] += start
        for offset, ref in tables.refs:
            words[offset // 8] = resolve(ref)
        ctypes.memmove(start, words.tobytes(), len(tables.data))
        imports = {
            symbol[1:]: start + ref.target if ref.kind is RefKind.DATA else resolve(ref) % 2**64
            for ref, symbol in artifact.symbols.items()
        }
        imports |= hook_code(self.machine.hooks).imports
        unit = Unit(start)
        unit.body = record.start = self.engine.load(artifact.code, [UNIT_NAME], imports)[UNIT_NAME]
        if not record.is_loop and not unit.once:
            unit.link = Link(resolve(Ref(RefKind.LINK, (record.entry.sub, artifact.signature))))
        record.unit, record.size = start, ObjectFile(artifact.code).code_size
        record.arrivals = {start + offset: steps for offset, steps in tables.arrivals.items()}
        record.inlined_calls = {
            start + offset: call for offset, call in tables.inlined_calls.items()
        }
        record.object_code = artifact.code if self.machine.hooks.sampled else b""
        return unit

    def _resolve(self, ref: Ref) -> int:
        machine, target = self.machine, ref.target
        match ref.kind:
            case RefKind.STEP | RefKind.TABLE:
                return address(target.native)
            case RefKind.CODE:
                return address(target.code)
            case RefKind.LINK:
                link, (sub, signature) = machine.new(Link), target
                link.body, link.entry, link.forms = (
                    machine.thread.vm.interpreter_stub,
                    sub.step(0),
                    signature.word,
                )
                return address(link)
            case RefKind.GLOBAL:
                return address(machine.globals[target])
            case RefKind.ASSUMPTION if isinstance(target, str):
                return address(machine.globals[target].keeps_first_value)
            case RefKind.ASSUMPTION:
                return address(target.native.is_current)
            case RefKind.STRING:
                return machine.constant(target)
            case RefKind.BUILTIN:
                return machine.builtins[target]
            case RefKind.SHAPE:
                return int(target.key)
            case RefKind.HEADER:
                return header(Kind.INSTANCE, target.key)
            case RefKind.THREAD:
                return address(machine.thread)
            case RefKind.FUNCTION:
                return machine.library.addresses[target]
        return address(machine.thread.vm.characters)
