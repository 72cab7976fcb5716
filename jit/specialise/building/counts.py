"""Counts and call hooks, which compiled code defers for as long as it can.

They wait until paths meet or a real call is made, and are then done in one batch: one counter
stands for all of its arrivals, and inlined calls that are already over need only one hook. If
the code is left first, the interpreter does them.
"""

from interp.native.state.units import Deferred
from jit.ir import ops as ir
from jit.ir.graph import Deferral
from jit.ir.refs import Ref, RefKind
from jit.specialise.building.builder import Builder


def defer(b: Builder, kind: Deferred) -> None:
    hooks = b.hooks
    if (
        hooks.counts
        if kind is Deferred.ARRIVAL
        else hooks.ret
        if kind is Deferred.RETURN
        else hooks.call
    ):
        b.state.deferred += (Deferral(kind, b.at.places),)


def flush(b: Builder) -> None:
    deferred, b.state.deferred = b.state.deferred, ()
    if not deferred:
        return
    finished = _finished_calls(deferred) if b.hooks.inlined_calls else {}
    if arrivals := [each for each in deferred if each.kind is Deferred.ARRIVAL]:
        b.emit(ir.CountArrivals([each.places[-1] for each in arrivals])).places = arrivals[0].places
    ops = 0
    for at, work in enumerate(deferred):
        ops += _charge(work)
        if group := finished.get(at):
            b.emit(ir.InlinedCallsHook(tuple(group))).places = work.places
        elif at in finished or work.kind is Deferred.ARRIVAL:
            pass
        elif work.kind is Deferred.SITE:
            b.emit(ir.SET_SITE, b.address(RefKind.STEP, work.places[-1])).places = work.places
        else:
            if ops:  # the hook may read the total
                b.emit(ir.CHARGE_OPS, b.word(ops)).places, ops = work.places, 0
            hook = "call" if work.kind is Deferred.CALL else "ret"
            b.emit(ir.Hook(hook, Ref(RefKind.CODE, work.places[-1].sub))).places = work.places
    if ops:
        b.emit(ir.CHARGE_OPS, b.word(ops)).places = deferred[-1].places


def _charge(work: Deferral) -> int:
    sub, step = work.places[-1]
    return sub.steps[step].charge if work.kind is Deferred.ARRIVAL else 0


def _finished_calls(deferred: tuple[Deferral, ...]) -> dict[int, list[Deferral]]:
    """The work of the calls that have ended, by index. A group's first index has all of it."""
    ended, begun = set[int](), []
    for at, work in enumerate(deferred):
        if work.kind is Deferred.CALL and len(work.places) > 1:
            begun.append(at)
        elif work.kind is Deferred.RETURN and begun:
            ended.update(range(begun.pop() - 1, at + 1))  # from its site
    found: dict[int, list[Deferral]] = {}
    first = None
    for at, work in enumerate(deferred):
        if at in ended:
            first, found[at] = at if first is None else first, []
            found[first].append(work)
        elif work.kind is not Deferred.ARRIVAL:
            first = None
    return found
