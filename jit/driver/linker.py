"""Makes a unit of an artifact, by filling in the addresses that this VM gives to its refs."""

import ctypes
from array import array
from functools import cache
from typing import NamedTuple

from interp.bytecode.literals import Symbol
from interp.lowering import address
from interp.lowering.engine import Engine
from interp.lowering.linker import Image
from interp.machine.machine import Machine
from interp.native.heap.objects import Kind, header
from interp.native.state.units import Link, Unit
from jit.codegen.hook_code import hook_code
from jit.feedback.facts import Given
from jit.ir.refs import UNIT_NAME, Ref, RefKind
from jit.plan.planner import Signature
from jit.records import Compilation, Place


class Artifact(NamedTuple):
    """A compiled unit that holds no address. `Tables` says what its last four fields are."""

    record: Compilation
    given: Given
    signature: Signature
    image: Image
    symbols: dict[str, Ref]
    data: bytes
    pointers: list[int]
    refs: list[tuple[int, Ref]]
    arrivals: dict[int, list[Place]]


class Linker:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.engine = machine, Engine()
        self.resolve = cache(self._resolve)

    def link(self, artifact: Artifact) -> None:
        """Make the unit, and put its addresses in the artifact's record."""
        record, data, resolve = artifact.record, artifact.data, self.resolve
        start, words = self.machine.allocate(len(data)), array("q", data)
        for offset in artifact.pointers:
            words[offset // 8] += start
        for offset, ref in artifact.refs:
            words[offset // 8] = resolve(ref)
        ctypes.memmove(start, words.tobytes(), len(data))
        imports = {
            symbol: start if ref.kind is RefKind.DATA else resolve(ref) % 2**64
            for symbol, ref in artifact.symbols.items()
        }
        imports |= hook_code(self.machine.hooks).imports
        unit, image = Unit(start), artifact.image
        unit.body = record.start = self.engine.load(image, [UNIT_NAME], imports)[UNIT_NAME]
        if not record.is_loop and not unit.once:
            unit.link = Link(resolve(Ref(RefKind.LINK, (record.entry.sub, artifact.signature))))
        record.unit, record.size = start, image.code_size
        record.arrivals = {start + at: steps for at, steps in artifact.arrivals.items()}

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
            case RefKind.STRING | RefKind.BIG:
                return machine.constant(target)
            case RefKind.SYMBOL:
                return machine.constant(Symbol(target))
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
