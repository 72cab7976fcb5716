"""Adds nodes to the graph. It numbers values, and hoists invariants out of loops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar, cast

from interp.machine.machine import Machine
from interp.native.heap.values import NIL
from interp.native.types import Type, TypeSet, mask
from jit.feedback.facts import has_varied
from jit.feedback.shapes import KnownShape
from jit.ir import ops as ir
from jit.ir.graph import (
    BOOL,
    BOXED,
    DOUBLE,
    WORD,
    AnyOp,
    Block,
    Bounds,
    Effect,
    Node,
    Op,
    Operands,
    Rep,
)
from jit.ir.memory import ALLOCATION, GLOBALS, IMMUTABLE, YOUTH, Memory
from jit.ir.refs import Ref, RefKind
from jit.options import JitOptions
from jit.plan.planner import Plan, Planner
from jit.records import Reason
from jit.specialise.building.state import (
    Activation,
    Cursor,
    Decisions,
    Facts,
    Hints,
    Key,
    Loop,
    State,
)

ONCE = Effect.ONCE
Nodes = tuple[Node, ...]
Subject = TypeVar("Subject")
Answer = TypeVar("Answer")


class Context(NamedTuple):
    """What stays the same through all the passes over one unit."""

    machine: Machine
    options: JitOptions
    planner: Planner
    plan: Plan
    hints: Hints


class Builder:
    def __init__(self, context: Context) -> None:
        self.machine, self.options, self.planner, self.plan, self.hints = context
        self.hooks, self.shapes = self.machine.hooks, self.planner.statistics.shapes
        self.blocks = [Block()]
        self.state = State(self.blocks[0], Facts(), {})
        self.at = self.cursor(Activation(self.plan.entry.sub), self.plan.entry.step)
        self.decisions = Decisions()
        self.clock = 1  # for the stamps of nodes. It ticks as each loop opens.
        self.unshared: set[Node] = set()  # new objects that nothing else can refer to yet
        self.has_allocated = False  # since the last safepoint that a `check` hook asked for
        self._constants: dict[tuple[Rep, object], Node] = {}
        self.nil = self.constant(BOXED, NIL, mask(Type.NIL))

    def cursor(self, frame: Activation, number: int) -> Cursor:
        return Cursor(frame, number, self.planner.statistics.of(frame.sub)[number])

    @contextmanager
    def at_step(self, number: int) -> Iterator[None]:
        """Build as if at another step of this frame."""
        before, self.at = self.at, self.cursor(self.at.frame, number)
        yield
        self.at = before

    def may_bet(self, reason: Reason) -> bool:
        return not self.planner.distrusts(self.at.place, reason)

    def given(self, question: Callable[[Machine, Subject], Answer], subject: Subject) -> Answer:
        """Ask the VM, and rely on the answer. With none, the code must be right for any."""
        if answer := question(self.machine, subject):
            self.decisions.given[question, subject] = answer
        return answer

    def note_slow(self) -> None:
        """General code has no guard to fail, so a run that could do better mustn't reuse it."""
        if not self.plan.frugal_for:  # or else it will soon be replaced
            self.given(has_varied, self.at.place)

    # Constants

    def constant(self, rep: Rep, value: float, types: TypeSet = 0) -> Node:
        key = (rep, repr(value) if rep is DOUBLE else value)
        if key not in self._constants:
            node = self._constants[key] = Node(ir.Constant(value), rep)
            node.value, node.types = value, types or node.types
            if rep in ir.INTEGER:
                node.bounds = (node.value, node.value)
        return self._constants[key]

    def word(self, value: int) -> Node:
        return self.constant(WORD, int(value))

    def address(self, kind: RefKind, target: object = None, types: TypeSet = 0) -> Node:
        """With `types` it is a guest's value, and otherwise a word."""
        key = (BOXED if types else WORD, Ref(kind, target))
        if key not in self._constants:
            self._constants[key] = Node(ir.Address(key[1]), key[0])
            self._constants[key].types = types
        return self._constants[key]

    # Facts

    def types_of(self, node: Node) -> TypeSet:
        if types := self.state.facts.types.get(node):
            return types
        for loop in self.state.loops:
            if node in loop.hoisted.types:
                return loop.hoisted.types[node]
        return node.types

    def shapes_of(self, node: Node) -> tuple[KnownShape, ...]:
        for facts in (self.state.facts, *(loop.hoisted for loop in self.state.loops)):
            if node in facts.shapes:
                return facts.shapes[node]
        return ()

    def bounds_of(self, node: Node) -> Bounds:
        return self.state.facts.bounds.get(node) or node.bounds

    def learn(
        self,
        node: Node,
        types: TypeSet = 0,
        shapes: tuple[KnownShape, ...] = (),
        loop: Loop | None = None,
    ) -> None:
        """Something is now known of the node: from before `loop`, or else only from here on.

        What is made of it may rely on that, so a new stamp keeps it from being hoisted further.
        """
        for facts in (self.state.facts, loop.hoisted) if loop else (self.state.facts,):
            if types:
                facts.types[node] = types
            if shapes:
                facts.shapes[node] = shapes
        if not node.op.floats:
            node.stamp = max(node.stamp, loop.opened - 1 if loop else self.clock)

    def _overwrite(self, memory: Memory) -> None:
        """End what is known of this memory, on this path and in the loops around it."""
        state = self.state
        state.facts.forget(memory)
        self.has_allocated |= bool(memory & ALLOCATION)
        if memory & YOUTH:
            state.young = frozenset()
        if memory & GLOBALS:
            state.variables = {
                key: it for key, it in state.variables.items() if type(key) is not str
            }
        for loop in state.loops:
            if memory & ~loop.writes:
                loop.writes = loop.hints.writes = Memory(loop.writes | memory)
                self.hints.changed = True

    def escape(self, virtual: Node) -> None:
        """The object must really be allocated, and so must all that it holds, in another pass."""
        pending = [virtual]
        while pending:
            node = pending.pop()
            if isinstance(node.op, ir.Virtual) and node.places not in self.hints.escapes:
                self.hints.escapes.add(node.places)
                self.hints.changed = True
                pending += filter(
                    None, (self.state.variables.get((node, at)) for at in range(node.op.size))
                )

    # Nodes

    def make(self, op: AnyOp, args: tuple[Node, ...], rep: Rep | None = None) -> Node:
        for arg in args:
            if type(arg.op) is ir.Virtual:
                self.escape(arg)
        if self.unshared:
            only_holds = isinstance(op, ir.Load | ir.Store | ir.Extent | ir.SetExtent)
            self.unshared.difference_update(args[only_holds:])
        return Node(op, rep or op.gives[0], args, self.at.places, self.clock)

    def emit(self, op: Op[*Operands], *args: *Operands, rep: Rep | None = None) -> Node:
        """A node that stays where it is."""
        node = self.make(op, cast(Nodes, args), rep)
        self.state.block.nodes.append(node)
        if op.effect is ONCE:
            self.state.checkpoint = None
        if op.writes:
            self._overwrite(op.writes)
        return node

    def pure(self, op: Op[*Operands], *args: *Operands, rep: Rep | None = None) -> Node:
        """A node that depends only on its operands and what it reads, so is shared and hoisted."""
        nodes, reads, state = cast(Nodes, args), op.reads, self.state
        key: Key = (reads, op.name, rep or op.gives[0], nodes)
        known = state.facts.loads if reads else state.facts.values
        node = known.get(key)
        for outer in state.loops:
            node = node or outer.hoisted.values.get(key)
        if node is None:
            node = known[key] = self.make(op, nodes, rep)
            if state.loops and (loop := self.invariant_in(nodes, reads)):
                node.stamp, loop.hoisted.values[key] = loop.opened - 1, node
                loop.before.nodes.append(node)
            else:
                state.block.nodes.append(node)
        elif (
            not node.op.floats
        ):  # what has since been learnt of its operands may be needed to use it
            for arg in nodes:
                node.stamp = max(node.stamp, arg.stamp)
        return node

    def stored(self, value: Node, op: Op[*Operands], *args: *Operands) -> None:
        """From now on, the load that `pure` would make of these gives `value`."""
        self.state.facts.loads[(op.reads, op.name, op.gives[0], cast(Nodes, args))] = value

    def invariant_in(self, args: Nodes, reads: Memory = IMMUTABLE) -> Loop | None:
        """The outermost loop that something made of these can be taken out of."""
        stamp = max((arg.stamp for arg in args), default=0)
        for loop in self.state.loops:
            if stamp < loop.opened and not loop.writes & reads:
                return loop
        return None

    def negated(self, test: Node) -> Node:
        if test.value is not None:
            return self.constant(BOOL, not test.value)
        return test.args[0] if test.op is ir.NOT else self.pure(ir.NOT, test)

    def compare(self, op: ir.Binary, left: Node, right: Node | int) -> Node:
        right = self.word(right) if isinstance(right, int) else right
        if op is ir.EQ and left.op.floats and right.op.floats:
            return self.constant(
                BOOL, left is right or (left.value is not None and left.value == right.value)
            )
        return self.pure(op, left, right)

    # Blocks

    def branch(self, test: Node, likely: bool | None = None) -> tuple[State, State]:
        """End the block. Gives the states for when the test is true, and for when it is false."""
        state, yes, no = self.state, Block(), Block()
        self.emit(ir.Branch(likely), test)
        state.block.successors += yes, no
        yes.predecessors.append(state.block)
        no.predecessors.append(state.block)
        self.blocks += yes, no
        other, state.block = state.fork(no), yes
        state.facts.outcomes[test], other.facts.outcomes[test] = True, False
        return state, other

    def outcome_of(self, test: Node) -> bool | None:
        """If it is known on this path."""
        if test.op is ir.NOT:
            return None if (opposite := self.outcome_of(test.args[0])) is None else not opposite
        if test.value is not None or test in self.state.facts.holds:
            return test.value is not False
        return self.state.facts.outcomes.get(test)

    def jump(self, target: Block) -> None:
        self.emit(ir.JUMP)
        self.state.block.successors.append(target)
        target.predecessors.append(self.state.block)
