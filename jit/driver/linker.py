"""Makes a unit of an artifact, by filling in the addresses that this VM gives to its refs."""

import ctypes
from array import array
from functools import cache
from typing import NamedTuple

from interp.bytecode.literals import Symbol
from interp.lowering import address, size_of
from interp.lowering.engine import Engine, pages_for
from interp.lowering.linker import Image
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.objects import Kind, header
from interp.native.heap.values import PAYLOAD
from interp.native.state.units import Link, Unit
from jit.codegen.hook_code import hook_code
from jit.feedback.facts import Given
from jit.feedback.shapes import KnownShape, KnownTable
from jit.ir.refs import UNIT_NAME, Ref, RefKind
from jit.plan.planner import Signature
from jit.records import Compilation, Place

RECORD_FACTOR = 3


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


class Linked(NamedTuple):
    """A unit's memory, and what it relies on."""

    entry: Place
    data: tuple[int, int]  # each is a start and a size
    code: tuple[int, int]
    needs: set[int]  # the addresses of Codes and MethodTables
    constants: set[int]
    globals: set[str]

    @property
    def size(self) -> int:
        """An estimate, with what the JIT remembers of it."""
        return RECORD_FACTOR * self.data[1] + self.code[1]


class Linker:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.engine = machine, Engine()
        self.resolve = cache(self._resolve)
        self.units: dict[int, Linked] = {}
        self.links: dict[tuple[LoadedSub, Signature], tuple[int, int]] = {}

    def link(self, artifact: Artifact) -> None:
        """Make the unit, and put its addresses in the artifact's record."""
        record, data, resolve = artifact.record, artifact.data, self.resolve
        loan, words = self.machine.arena.lend(len(data)), array("q", data)
        start = loan[0]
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
        pages = unit.body - image.symbols[UNIT_NAME], pages_for(image)
        self.units[start] = linked = Linked(record.entry, loan, pages, set(), set(), set())
        self._note_needs(linked, artifact)
        self.machine.count_code(linked.size)

    def _note_needs(self, linked: Linked, artifact: Artifact) -> None:
        refs = {*artifact.symbols.values(), *(ref for _, ref in artifact.refs)}
        linked.globals.update(name for _, name in artifact.given if isinstance(name, str))
        for ref in refs:
            match ref.target:
                case Place(sub, _) | (LoadedSub() as sub, _) | (LoadedSub() as sub):
                    linked.needs.add(address(sub.code))
                case KnownShape(table=table) | (KnownTable() as table):
                    linked.needs.add(address(table.native))
                case str(name) if ref.kind in (RefKind.GLOBAL, RefKind.ASSUMPTION):
                    linked.globals.add(name)
                case _ if ref.kind in (RefKind.STRING, RefKind.BIG, RefKind.SYMBOL):
                    linked.constants.add(self.resolve(ref) & PAYLOAD)

    def unlink(self, unit: int) -> None:
        linked = self.units.pop(unit)
        self.machine.count_code(-linked.size)
        self.machine.arena.take_back([linked.data])
        self.engine.unload(*linked.code)

    def _resolve(self, ref: Ref) -> int:
        machine, target = self.machine, ref.target
        match ref.kind:
            case RefKind.STEP | RefKind.TABLE:
                return address(target.native)
            case RefKind.CODE:
                return address(target.code)
            case RefKind.LINK:
                if target not in self.links:
                    self.links[target] = machine.arena.lend(size_of(Link))
                    link, (sub, signature) = Link(self.links[target][0]), target
                    link.entry, link.forms = sub.step(0), signature.word
                    link.body = machine.thread.vm.interpreter_stub
                return self.links[target][0]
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
