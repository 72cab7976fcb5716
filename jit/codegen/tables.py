"""A unit's data: stack maps, deopt metadata, guards and counters, with no address filled in."""

from collections.abc import Iterable

from interp.lowering import size_of
from interp.lowering.types import offset_of, packer
from interp.machine.subs import LoadedSub
from interp.machine.words import encode_immediate
from interp.native.state.units import (
    NO_GUARD,
    Deferred,
    DeferredWork,
    DeoptPoint,
    Guard,
    Source,
    Sources,
    Unit,
    Where,
)
from jit.ir import ops as ir
from jit.ir.graph import BOOL, DOUBLE, FORMS, Deferral, FrameState, Node
from jit.ir.refs import Ref, RefKind
from jit.plan.planner import Plan
from jit.records import Place
from jit.specialise.building.state import Decisions

pack_point, pack_source, pack_sources = packer(DeoptPoint), packer(Source), packer(Sources)
WORD_OFFSET, HEADER_OFFSET = offset_of(Source, "word"), offset_of(Sources, "header")


class Tables:
    """A method that adds something gives its offset. The `Unit` itself comes first."""

    def __init__(self) -> None:
        self.data = bytearray(size_of(Unit))
        self.pointers: list[int] = []  # the offsets of words that hold an offset
        self.refs: list[tuple[int, Ref]] = []  # and of those that the linker must look up
        self.turns: dict[LoadedSub, int] = {}  # the offset of each one's counter, for the log
        self.arrivals: dict[int, list[Place]] = {}  # by the offset of their counter

    def add(self, data: bytes) -> int:
        self.data += data
        return len(self.data) - len(data)

    def add_refs(self, refs: Iterable[Ref], stride: int = 8, offset: int = 0) -> int:
        """A row of structs with a ref in each, and then one of zeros."""
        start = len(self.data)
        for ref in refs:
            self.refs.append((self.add(bytes(stride)) + offset, ref))
        self.add(bytes(stride))
        return start

    def add_unit(self, plan: Plan, once: bool, decisions: Decisions) -> None:
        steps = (Ref(RefKind.STEP, guard.place) for guard in decisions.guards)
        parts = {
            "start": self.add_point((plan.entry,)),
            "guards": self.add_refs(steps, size_of(Guard), offset_of(Guard, "step")),
            "assumptions": self.add_refs(
                Ref(RefKind.ASSUMPTION, it) for it in decisions.assumptions
            ),
        }
        self.data[: size_of(Unit)] = packer(Unit)(
            forms=plan.signature.word,
            allowed=plan.deopts_allowed,
            countdown=decisions.countdown,
            depth=decisions.depth,
            once=once,
            **parts,
        )
        self.pointers += (offset_of(Unit, name) for name in parts)
        self.refs.append((offset_of(Unit, "entry"), Ref(RefKind.STEP, plan.entry)))

    def add_point(
        self,
        places: tuple[Place, ...],
        state: FrameState | None = None,
        slots: dict[Node, int] | None = None,
        references: int = 0,
        guard: int = NO_GUARD,
        catch_guard: int = NO_GUARD,
        in_builtin: bool = False,
    ) -> int:
        """`slots` says where the state's values are, and the bits of `references` which to scan."""
        size, parts = references.bit_length(), {"unit": 0}
        parts["live"] = self.add(references.to_bytes(size // 64 * 8 + 8, "little"))
        parts["steps"] = self.add_refs([Ref(RefKind.STEP, place) for place in places])
        if state and slots is not None:
            parts["metadata"] = self._add_metadata(state, slots)
        if state and state.deferred:
            parts["deferred"] = self.add_deferred(state.deferred)
        start = self.add(
            pack_point(
                size=size,
                kept=size,
                inlined=len(places) - 1,
                objects=len(state.objects) if state else 0,
                guard=guard,
                catch_guard=catch_guard,
                hooks_ran=bool(state and state.hooks_ran),
                in_builtin=in_builtin,
                **parts,
            )
        )
        self.pointers += [start + offset_of(DeoptPoint, name) for name in parts]
        return start

    def add_deferred(self, deferred: tuple[Deferral, ...]) -> int:
        start = len(self.data)
        for kind, places in deferred:
            at = self.add(packer(DeferredWork)(kind=kind, level=len(places) - 1))
            self.refs.append((at + offset_of(DeferredWork, "step"), Ref(RefKind.STEP, places[-1])))
        self.add(packer(DeferredWork)(kind=Deferred.END))
        return start

    def _add_metadata(self, state: FrameState, slots: dict[Node, int]) -> int:
        start, numbers = len(self.data), {node: at for at, node in enumerate(state.objects)}

        def add_source(to: int, node: Node) -> None:
            form, op = FORMS.get(node.rep, 0), node.op
            if node in numbers:
                self.data += pack_source(where=Where.OBJECT, to=to, word=numbers[node])
            elif not op.floats:
                self.data += pack_source(where=Where.SLOT, form=form, to=to, word=slots[node])
            else:
                if isinstance(op, ir.Address):
                    self.refs.append((len(self.data) + WORD_OFFSET, op.ref))
                word = (
                    encode_immediate(node.value) if node.rep in (DOUBLE, BOOL) else node.value or 0
                )
                self.data += pack_source(where=Where.CONSTANT, form=form, to=to, word=word)

        for header, *words in state.objects.values():
            if isinstance(header.op, ir.Address):
                self.refs.append((len(self.data) + HEADER_OFFSET, header.op.ref))
            self.data += pack_sources(count=len(words), offset=header.value or 0)
            for to, node in enumerate(words, 1):
                add_source(to, node)
        for offset, live in state.frames:
            self.data += pack_sources(count=len(live), offset=offset)
            for to, node in live.items():
                add_source(to, node)
        return start
