"""Guards, and the frame states that they leave by."""

from collections.abc import Iterator
from typing import cast

from interp.bytecode.liveness import slots_in
from interp.native.state.log import RESULT
from interp.native.state.units import NO_GUARD
from interp.native.types import TypeSet
from jit.feedback.shapes import KnownShape
from jit.ir import ops as ir
from jit.ir.graph import BOXED, FrameState, LogicalFrame, Node
from jit.records import Bet, GuardRecord, Place, Reason
from jit.specialise.building.builder import Builder
from jit.specialise.building.state import Loop

USUAL_TARGETS = 8  # shapes or callees at one step


def live_slots(b: Builder, live: int) -> LogicalFrame:
    variables, nil = b.state.variables, b.nil
    return LogicalFrame(
        b.at.frame.offset, {slot: variables.get(slot, nil) for slot in slots_in(live)}
    )


def frame_state(b: Builder, calling: bool = False) -> FrameState:
    """The state before the current step or, if `calling`, during its call."""
    at = b.at
    frames = (*at.frame.waiting, live_slots(b, at.step.kept_by_caller if calling else at.step.live))
    state = FrameState(at.places, frames, b.state.deferred, at.hooks_ran and not calling)
    pending = [node for frame in frames for node in frame.slots.values()]
    for node in pending:  # which grows meanwhile
        if type(node.op) is not ir.Virtual:
            if not node.op.floats:
                state.values[node] = None
        elif node not in state.objects:
            state.objects[node] = contents(b, node)
            pending += state.objects[node]
    return state


def contents(b: Builder, virtual: Node) -> list[Node]:
    assert isinstance(virtual.op, ir.Virtual)
    words = [b.state.variables.get((virtual, at)) for at in range(virtual.op.size)]
    if None in words:  # paths that disagree about it have met, so this pass will be thrown away
        b.escape(virtual)
        return [*virtual.args, *[b.nil] * (virtual.op.size - 1)]
    return cast(list[Node], words)


def checkpoint(b: Builder, here: bool = False) -> FrameState:
    """The state that a guard may go back to: the latest, unless it must be this very step's."""
    if here or b.state.checkpoint is None:
        state = b.state.checkpoint = frame_state(b)
        state.checkpoint = b.emit(ir.Checkpoint(state))
    return b.state.checkpoint


def record_bet(
    b: Builder,
    reason: Reason,
    expected: str,
    subject: Node | None = None,
    blame: Place | None = None,
) -> int:
    """Gives the guard's number."""
    if reason is Bet.NONE:
        return NO_GUARD
    at, position, logged = b.at, 0, -1
    if subject and subject in at.inputs[:RESULT]:
        position = at.inputs.index(subject)
        logged = at.seen.types[position]
    if reason is Bet.RESULT:  # it is the sub's signature that must change
        blame = blame or Place(at.place.sub, 0)
    basis, is_boxed = at.seen.summary(), bool(subject and subject.rep is BOXED)
    b.decisions.guards.append(
        GuardRecord(at.place, expected, reason, blame, basis, position, logged, is_boxed)
    )
    return len(b.decisions.guards) - 1


def note_needless(b: Builder, expected: str) -> None:
    if b.options.explains:
        b.decisions.removed_guards.append(GuardRecord(b.at.place, expected))


def guard(
    b: Builder,
    test: Node,
    reason: Reason = Bet.NONE,
    expected: str = "",
    subject: Node | None = None,
    types: TypeSet = 0,
    shapes: tuple[KnownShape, ...] = (),
    hoists: bool = True,
) -> None:
    """Leave unless `test` holds. If it does, the subject has these types and shapes."""
    loop = next((it for it in b.state.loops if test in it.hoisted.holds), None)
    if loop or test in b.state.facts.holds:
        note_needless(b, expected)
        loop = loop or b.invariant_in((test,))
    elif test.value is not True:
        if b.state.loops and hoists and reason is not Bet.NONE and b.may_bet(Bet.HOIST):
            loop = b.invariant_in((test,))
        number = record_bet(b, Bet.HOIST if loop else reason, expected, subject)
        node = b.make(ir.Guard(number), (test, *_blamed(b, subject, loop)))
        node.exit = loop.entry if loop else checkpoint(b)
        (loop.before if loop else b.state.block).nodes.append(node)
        b.state.facts.holds[test] = True
        if loop:
            loop.hoisted.holds[test] = True
    b.learn(test, loop=loop)
    if subject:
        b.learn(subject, types, shapes, loop)


def checked(
    b: Builder, word: Node, test: Node, reason: Reason, expected: str, subject: Node | None = None
) -> Node:
    """Guard, and give a copy of the word whose uses can't be hoisted above the guard."""
    guard(b, test, reason, expected, subject or word)
    return b.pure(ir.CHECKED, word, test)


def _blamed(b: Builder, subject: Node | None, loop: Loop | None = None) -> tuple[Node, ...]:
    """What a failed guard reports as having come. That slows the code, so someone must ask."""
    if (
        b.options.explains
        and subject
        and subject.rep is BOXED
        and not isinstance(subject.op, ir.Virtual)
    ):
        return (subject,) if not loop or subject.stamp < loop.opened else ()
    return ()


def deoptimise(b: Builder, reason: Reason = Bet.NONE, expected: str = "") -> None:
    """End the block by going back to the interpreter."""
    state = checkpoint(b, here=reason is Bet.NONE)
    b.emit(ir.Exit(record_bet(b, reason, expected))).exit = state


def one_of(b: Builder, key: Node, cases: list[Node]) -> Node:
    test = b.compare(ir.EQ, key, cases[0])
    for case in cases[1:]:
        test = b.pure(ir.EITHER, test, b.compare(ir.EQ, key, case))
    return test


def switch(
    b: Builder, key: Node, cases: list[list[Node]], expected: str, subject: Node
) -> Iterator[int | None]:
    """Yields each case's number, with the builder on that case's path. Other keys leave.

    A step that has seen many will see more, so there they get a path too, for which it yields None.
    """
    at, is_open = b.at, sum(map(len, cases)) > USUAL_TARGETS
    at.ways = len(cases) + is_open
    checkpoint(b)
    if is_open:
        b.note_slow()
    for number, keys in enumerate(cases if is_open else cases[:-1]):
        b.state, otherwise = b.branch(one_of(b, key, keys))
        b.learn(subject)
        yield number
        b.state, b.at = otherwise, at
    if not is_open:
        guard(b, one_of(b, key, cases[-1]), Bet.TARGET, expected, subject, hoists=False)
    yield None if is_open else len(cases) - 1


def bet_on_no_error(b: Builder, test: Node) -> bool:
    """Guard what the step needs if it is not to fail. False if it keeps failing here."""
    if may := b.may_bet(Bet.NO_ERROR):
        guard(b, test, Bet.NO_ERROR, "no error", hoists=False)
    return may
