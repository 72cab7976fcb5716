"""When to inline. A call costs little and compiling costs much, so inlining must pay its way."""

from collections.abc import Callable

from interp.bytecode import ops
from interp.machine.subs import LoadedSub
from interp.native.state.code import WATCH_FOREVER
from interp.native.types import Type
from jit.ir import ops as ir
from jit.plan.scheduler import TINY
from jit.specialise.building.builder import Builder
from jit.specialise.flow import ControlFlow
from jit.specialise.ops.calls import Callee

SMALL, LARGE = 30, 70  # steps
BUDGET = 200  # steps in a unit, past which only tiny subs are inlined; and past twice this, none
MAX_DEPTH = 6
FREE = (ops.MOVE, ops.NOP, ops.JUMP)  # these steps make no code


def why_not_inline(
    b: Builder, callee: Callee, flow_of: Callable[[LoadedSub, int, bool], ControlFlow]
) -> str:
    sub, site = callee.sub, b.at.place.native.info
    if not b.options.inlining:
        return "inlining is off"
    if not b.planner.statistics.of(sub)[1].reached:
        return "it has hardly run"
    flow = flow_of(sub, 0, False)
    kinds = [sub.steps[number].op for number in flow.order]
    size = sum(op not in FREE for op in kinds) - 1
    if ops.TAIL_CALL in kinds:
        return "it makes a tail call"
    if sum(place.sub is sub for place in b.at.places) > (size <= TINY):
        return "it is recursive"
    if b.at.depth >= MAX_DEPTH:
        return "too many frames are inlined already"
    if size > TINY and 0 < site.observations < WATCH_FOREVER and not b.options.eager:
        return "the call is seldom made"
    polymorphic = len(b.at.seen.shapes) > 2 or len(b.at.seen.callees) > 1
    if polymorphic and b.at.depth and any(op.is_call for op in kinds):
        return "it is one of several callees, and makes calls of its own"
    # An object or a closure that is passed to a real call must be allocated.
    gains = (
        any(isinstance(node.op, ir.Virtual | ir.Allocate) for node in callee.slots)
        and not flow.bodies
    )
    # A sub that is compiled already would be compiled twice. Only a leaf is worth that.
    costs = flow.bodies or polymorphic or (sub.step(0).unit and _calls_subs(b, sub, flow))
    if size > (LARGE if gains and not polymorphic else TINY if costs else SMALL):
        return f"it is too big ({size} steps)"
    if b.decisions.size + size > BUDGET * (2 if size <= TINY else 1):
        return "the unit's size budget is spent"
    return ""


def _calls_subs(b: Builder, sub: LoadedSub, flow: ControlFlow) -> bool:
    seen = b.planner.statistics.of(sub)
    calls = (seen[number] for number in flow.order if sub.steps[number].op.is_call)
    return any(it.shapes or any(kind != Type.BUILTIN for kind, _ in it.callees) for it in calls)
