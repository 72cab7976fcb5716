"""Adds nodes to the graph: numbers values, hoists invariants out of loops, and places guards."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from interp.bytecode.liveness import slots_in
from interp.bytecode.steps import StepSpec
from interp.lowering import address
from interp.machine.machine import Machine
from interp.native.heap import values
from interp.native.state.log import RESULT
from interp.native.state.units import NO_GUARD, Deferred
from interp.native.types import Type
from jit.feedback.statistics import Seen
from jit.ir import graph as ir
from jit.ir.counts import Debt, payment
from jit.ir.graph import (
    ALLOCATION,
    BOOL,
    BOXED,
    EVERYTHING,
    VOID,
    WORD,
    Activation,
    Block,
    FrameState,
    Node,
)
from jit.options import JitOptions
from jit.plan.planner import EXPLAINABLE, Plan, Planner
from jit.records import GuardRecord, Inlining, Place
from jit.specialise.state import Hints, Loop, State


class Speculation(NamedTuple):
    record: GuardRecord
    blame: Place
    kind: str
    basis: tuple[int, ...]


class Context(NamedTuple):
    machine: Machine
    options: JitOptions
    planner: Planner
    plan: Plan
    hints: Hints
    link: Callable[[Any], tuple[int, Any]]  # a sub -> its link's address and signature


class Builder:
    def __init__(self, context: Context) -> None:
        self.machine, self.options, self.planner, self.plan, self.hints, self.link = context
        self.hooks = self.machine.hooks
        self.blocks = [Block()]
        self.state = State(self.blocks[0])
        self.frame = Activation(self.plan.entry.sub, (), 0, None)
        self.places: tuple[Place, ...] = (self.plan.entry,)
        self.inputs: dict[tuple[Place, ...], list[Node]] = {}  # of each step built
        self.clock = 1
        self.constants: dict[tuple[str, Any], Node] = {}
        self.guards: list[Speculation] = []
        self.removed_guards: list[GuardRecord] = []
        self.virtuals: list[Node] = []
        self.inlinings: list[Inlining] = []
        self.assumptions: set[int] = set()
        self.depth = 0  # of the deepest inlined frame
        self.size = 0  # steps built
        self.makes_calls = False  # of any kind, inlined or not
        self.waits = False  # for a real one
        self.has_allocated = False  # since the last safepoint that a `check` hook asked for
        self.hooks_ran: tuple[Place, ...] = ()  # the step whose own hooks must not run again
        self.shapes = self.planner.statistics.shapes
        self.unshared: set[Node] = set()  # new objects that nothing else can refer to yet

    @property
    def place(self) -> Place:
        return self.places[-1]

    @property
    def seen(self) -> Seen:
        return self.planner.statistics.at(self.place) if self.plan.speculates else Seen()

    def trusts(self, kind: str) -> bool:
        return self.plan.speculates and not self.planner.distrusts(self.place, kind)

    def native_step(self) -> Node:
        return self.word(address(self.place.sub.step(self.place.step)))

    def note_call_site(self) -> None:
        if self.hooks.call:
            self.owe(Deferred.SITE)

    # Values

    def constant(self, rep: str, value: Any, kinds: int = 0) -> Node:
        key = (rep, repr(value) if rep == ir.DOUBLE else value)
        if key not in self.constants:
            node = self.constants[key] = Node("constant", rep, (), value)
            node.types = kinds or node.types
            if rep in (ir.WHOLE, ir.INT, WORD):
                node.bounds = (value, value)
        return self.constants[key]

    def word(self, value: int) -> Node:
        return self.constant(WORD, value)

    @property
    def nil(self) -> Node:
        return self.constant(BOXED, values.NIL, ir.mask(Type.NIL))

    def recall(self, key: Any, remembered: dict[Any, Any]) -> Any:
        found = remembered.get(key)
        if found is None:
            for loop in self.state.loops:
                if key in loop.hoisted:
                    return loop.hoisted[key]
        return found

    def types_of(self, node: Node) -> int:
        return int(self.recall(("types", node), self.state.facts) or node.types)

    def bounds_of(self, node: Node) -> tuple[int, int]:
        return self.state.facts.get(("bounds", node)) or node.bounds

    def learn(self, what: str, node: Node, fact: Any, loop: Loop | None = None) -> None:
        """Unless the fact holds before `loop`, nothing that relies on it may be hoisted."""
        remembered = self.state.memory if what == "shape" else self.state.facts
        remembered[what, node] = fact
        if loop:
            loop.hoisted[what, node] = fact
        self.pin(node, loop)

    def pin(self, node: Node, loop: Loop | None = None) -> None:
        if node.op != "constant":
            node.born = max(node.born, loop.opened - 1 if loop else self.clock)

    # Nodes

    def make(self, op: str, rep: str, args: tuple[Node, ...], data: Any = None) -> Node:
        for arg in args:
            if arg.op == "virtual":
                self.escape(arg)
        if self.unshared:
            holds = op in ("store", "set_extent", "load", "extent")
            self.unshared.difference_update(args[holds:])
        node = Node(op, rep, args, data)
        node.born, node.places = self.clock, self.places
        return node

    def emit(self, op: str, rep: str, *args: Node, data: Any = None) -> Node:
        """A node that stays where it is, and is dropped if unused."""
        node = self.make(op, rep, args, data)
        self.state.block.nodes.append(node)
        return node

    def invariant_in(self, args: Iterable[Node], memory: Any = None) -> Loop | None:
        """The outermost loop that something made of these can be taken out of."""
        born = max((arg.born for arg in args), default=0)
        for loop in self.state.loops:
            if born < loop.opened and not (memory and self.changes(loop, memory)):
                return loop
        return None

    def changes(self, loop: Loop, memory: Any) -> bool:
        return self.hints.cautious or memory in loop.kills or EVERYTHING in loop.kills

    def pure(self, op: str, rep: str, *args: Node, data: Any = None, memory: Any = None) -> Node:
        """A node that depends only on its arguments and, if it names one, a kind of memory."""
        key = (memory, op, data, rep, *args)
        remembered = self.state.memory if memory else self.state.facts
        node: Node | None = self.recall(key, remembered)
        if node is None:
            node = remembered[key] = self.make(op, rep, args, data)
            if loop := self.invariant_in(args, memory):
                node.born, loop.hoisted[key] = loop.opened - 1, node
            (loop.before if loop else self.state.block).nodes.append(node)
        elif args:  # what has since been learnt of its arguments may be needed to use it safely
            node.born = max(node.born, *(arg.born for arg in args))
        return node

    def stored(self, value: Node, op: str, *args: Node, data: Any = None, memory: Any) -> None:
        """From now on, the load that `pure` would make with these arguments gives `value`."""
        rep = WORD if op == "extent" else BOXED
        self.state.memory[(memory, op, data, rep, *args)] = value

    def effect(self, op: str, rep: str, *args: Node, data: Any = None) -> Node:
        """A node that can't be repeated."""
        node = self.emit(op, rep, *args, data=data)
        node.effect, self.state.checkpoint = True, None
        return node

    def owe(self, kind: int) -> None:
        self.state.owed += (Debt(kind, self.places),)

    def pay(self) -> None:
        if self.state.owed:
            self.state.block.nodes += payment(self.state.owed, self.hooks)
            self.state.owed, self.state.checkpoint = (), None

    def kill(self, *kinds: Any) -> None:
        state = self.state
        self.has_allocated |= ALLOCATION in kinds
        if EVERYTHING in kinds:
            state.memory = {}
            state.variables = {k: v for k, v in state.variables.items() if k[0] != "global"}
        elif kinds != (ALLOCATION,):
            state.memory = {k: v for k, v in state.memory.items() if k[0] not in kinds}
        for loop in state.loops:
            for kind in kinds if EVERYTHING not in loop.kills else ():
                self.hints.add(loop.kills, kind)

    def escape(self, virtual: Node) -> None:
        pending = [virtual]
        while pending:
            node = pending.pop()
            if node.op == "virtual" and node.places not in self.hints.escapes:
                self.hints.add(self.hints.escapes, node.places)
                words = (
                    self.state.variables.get((node, at)) for at in range(1, node.data.size + 1)
                )
                pending += filter(None, words)

    # Guards

    def frame_state(self, waiting: bool = False) -> FrameState:
        """The state before the current step or, if `waiting`, during its call."""
        state, variables, frame = FrameState(self.places), self.state.variables, self.frame
        state.hooks_ran = self.hooks_ran == self.places and not waiting
        state.owed = self.state.owed
        pending: list[Node] = []
        for place in reversed(self.places):
            step: StepSpec = place.sub.steps[place.step]
            live = step.live & (1 << step.inputs[0]) - 1 if waiting else step.live  # type: ignore[operator]
            slots = {slot: variables.get((frame.depth, slot), self.nil) for slot in slots_in(live)}
            state.frames.insert(0, (frame.offset, slots))
            pending += slots.values()
            frame, waiting = frame.parent, True
        while pending:
            node = pending.pop()
            if node.op != "virtual":
                if node.op != "constant":
                    state.values[node] = None
            elif node not in state.objects:
                extent, words = self.contents(node)
                state.objects[node] = (node.data.tag, node.data.kind | extent << 32, words)
                pending += words
        return state

    def contents(self, virtual: Node) -> tuple[int, list[Node]]:
        parts = [self.state.variables.get((virtual, at)) for at in range(virtual.data.size + 1)]
        if None in parts:  # paths that disagree about it have met
            self.escape(virtual)
            return virtual.data.extent, [self.nil] * virtual.data.size
        return parts[0], parts[1:]  # type: ignore[return-value]

    def checkpoint(self, here: bool = False) -> FrameState:
        if here or self.state.checkpoint is None:
            self.state.checkpoint = self.frame_state()
            self.emit("checkpoint", VOID, data=self.state.checkpoint)
        return self.state.checkpoint

    def speculation(
        self, kind: str, expected: str, blame: Place | None = None, subject: Node | None = None
    ) -> int:
        record, inputs = GuardRecord(self.place, expected), self.inputs.get(self.places, [])
        if subject and subject in inputs[:RESULT]:
            position = inputs.index(subject)
            record = GuardRecord(self.place, expected, position, self.seen.types[position])
        if kind == "result":  # it is the sub's signature that must change
            blame = blame or Place(self.place.sub, 0)
        basis = self.seen.summary() if kind in EXPLAINABLE else ()
        self.guards.append(Speculation(record, blame or self.place, kind, basis))
        return len(self.guards) - 1

    def guard(
        self, test: Node, kind: str, expected: str, subject: Node | None = None
    ) -> Loop | None:
        """Leave unless `test` holds. Gives the loop that the guard was hoisted out of, if any."""
        if test.op == "constant" and test.data:
            return None
        holds = self.recall(("holds", test), self.state.facts)
        if holds:
            self.removed_guards.append(GuardRecord(self.place, expected))
            return holds if isinstance(holds, Loop) and holds in self.state.loops else None
        hoists = kind not in ("planned", "path") and self.trusts("hoist")
        loop = self.invariant_in([test]) if hoists else None
        node = self.make("guard", VOID, (test, *self.shown(subject, loop)))
        node.effect, node.exit = True, loop.exit if loop else self.checkpoint()
        node.data = NO_GUARD
        if kind != "planned":
            node.data = self.speculation("hoist" if loop else kind, expected, subject=subject)
        (loop.before if loop else self.state.block).nodes.append(node)
        self.learn("holds", test, loop or True, loop)
        if subject:
            self.pin(subject, loop)
        return loop

    def shown(self, subject: Node | None, loop: Loop | None = None) -> tuple[Node, ...]:
        """What a failed guard reports as having come. That slows the code, so someone must ask."""
        if self.options.explains and subject and subject.rep == BOXED and subject.op != "virtual":
            return (subject,) if not loop or subject.born < loop.opened else ()
        return ()

    def negated(self, test: Node) -> Node:
        if test.op == "constant":
            return self.constant(BOOL, not test.data)
        return test.args[0] if test.op == "not" else self.pure("not", BOOL, test)

    def compare(self, how: str, left: Node, right: Node | int) -> Node:
        right = self.word(right) if isinstance(right, int) else right
        return self.pure("compare", BOOL, left, right, data=how)

    # Blocks

    def finish(self, op: str, *args: Node, data: Any = None, ways: int = 0) -> list[State]:
        """End the block, and give a state for each way out of it."""
        block = self.state.block
        self.emit(op, VOID, *args, data=data).effect = True
        for _ in range(ways):
            block.successors.append(Block())
            block.successors[-1].predecessors.append(block)
        self.blocks += block.successors
        return [self.state.fork(successor) for successor in block.successors]

    def switch(
        self, key: Node, cases: list[list[int]], expected: str, subject: Node
    ) -> Iterator[int]:
        """Yields each case's number, with the state on that case's path. Other keys leave."""
        self.checkpoint()
        self.state, *ways = self.finish("switch", key, data=cases, ways=len(cases) + 1)
        self.leave("target", expected, subject)
        places, frame = self.places, self.frame
        for number, state in enumerate(ways):
            self.state, self.places, self.frame = state, places, frame
            self.pin(subject)
            yield number

    def leave(self, kind: str = "planned", expected: str = "", subject: Node | None = None) -> None:
        """End the block by going back to the interpreter."""
        state = self.checkpoint(here=kind == "planned")
        guard = NO_GUARD if kind == "planned" else self.speculation(kind, expected, None, subject)
        self.finish("exit", *self.shown(subject), data=guard)
        self.state.block.nodes[-1].exit = state
