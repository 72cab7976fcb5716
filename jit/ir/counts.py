"""Counts and call hooks, which compiled code puts off for as long as it can.

They are *owed* until paths meet or a real call is made, and are then paid in one batch: one counter
stands for all of its arrivals, and an inlined call that is already over needs only one
hook. If the code is left first, the interpreter pays what was owed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from interp.lowering import address
from interp.lowering.types import offset_of
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Thread
from interp.native.state.units import Deferred
from jit.ir.graph import VOID, WORD, Node
from jit.records import InlinedCall, Place


class Debt(NamedTuple):
    kind: int
    places: tuple[Place, ...]  # the last is the step arrived at or calling, or is in the hook's sub

    @property
    def target(self) -> int:
        sub, step = self.places[-1]
        return address(
            sub.code if self.kind in (Deferred.CALL, Deferred.RETURN) else sub.step(step)
        )

    @property
    def charge(self) -> int:
        sub, step = self.places[-1]
        return sub.steps[step].charge if self.kind == Deferred.ARRIVAL else 0


def as_words(debts: tuple[Debt, ...]) -> list[int]:
    steps = (address(d.places[-1].sub.step(d.places[-1].step)) for d in debts)
    return [
        w for d, s in zip(debts, steps, strict=True) for w in (d.kind, s, len(d.places) - 1)
    ] + [0]


def payment(debts: tuple[Debt, ...], hooks: Hooks) -> Iterator[Node]:
    brief = _inlined_calls(debts) if hooks.inlined_call else {}
    arrivals = [debt for debt in debts if debt.kind == Deferred.ARRIVAL]
    if arrivals:
        yield _node(arrivals[0], "arrived", data=[debt.places[-1] for debt in arrivals])
    ops = 0
    for at, debt in enumerate(debts):
        ops += debt.charge
        if at in brief:
            yield from [_node(debt, "inlined_call_hook", data=brief[at])] if brief[at] else ()
        elif debt.kind == Deferred.SITE:
            yield _node(debt, "set_thread", debt.target, data=offset_of(Thread, "site"))
        elif debt.kind != Deferred.ARRIVAL:
            yield from _charge(debt, ops)  # the hook may read the total
            ops, name = 0, "call" if debt.kind == Deferred.CALL else "ret"
            yield _node(debt, "hook", debt.target, data=(name, len(debt.places) - 1))
    yield from _charge(debts[-1], ops)


def _inlined_calls(debts: tuple[Debt, ...]) -> dict[int, InlinedCall | None]:
    """The site, call and return of each call that has ended, by index. The call stands for all."""
    ends, begun = {}, []
    for at, debt in enumerate(debts):
        if debt.kind == Deferred.CALL and len(debt.places) > 1:
            begun.append(at)
        elif debt.kind == Deferred.RETURN and begun:
            ends[begun.pop()] = at
    found: dict[int, InlinedCall | None] = {}
    for start, end in ends.items():
        *_, site, callee = debts[start].places
        within = [debts[at].places[-1].sub for at in ends if at < start < ends[at]]
        ops = sum(debt.charge for debt in debts[start:end])
        found |= {start - 1: None, start: InlinedCall(site, callee.sub, ops, within), end: None}
    return found


def _charge(debt: Debt, ops: int) -> list[Node]:
    return [_node(debt, "add_to_thread", ops, data=offset_of(Thread, "ops"))] if ops else []


def _node(debt: Debt, op: str, *words: int, data: object) -> Node:
    node = Node(op, VOID, tuple(Node("constant", WORD, (), word) for word in words), data)
    node.effect, node.places = True, debt.places
    return node
