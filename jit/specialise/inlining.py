"""When to inline. A call costs little and compiling costs much, so inlining must pay its way."""

from collections.abc import Callable

from interp.machine.subs import LoadedSub
from interp.native.tiering.feedback import WATCH_FOREVER
from interp.native.types import Type
from jit.ir.graph import CALL_NAMES
from jit.plan.scheduler import TINY
from jit.specialise.builder import Builder
from jit.specialise.flow import ControlFlow
from jit.specialise.ops.calls import Callee

SMALL, LARGE = 30, 70  # steps
BUDGET = 200  # steps in a unit, past which only tiny subs are inlined; and past twice this, none
MAX_DEPTH = 6


def why_not_inline(
    b: Builder, callee: Callee, flow_of: Callable[[LoadedSub, int, bool], ControlFlow]
) -> str:
    sub, site = callee.sub, b.place.sub.step(b.place.step).info
    if not b.options.inlining:
        return "inlining is off"
    if not b.plan.speculates or not b.planner.statistics.of(sub)[1].reached:
        return "it has hardly run"
    flow = flow_of(sub, 0, False)
    names = [sub.steps[number].op.name for number in flow.order]
    size = sum(name not in ("enter", "move", "nop", "jump") for name in names)
    if "tail_call" in names:
        return "it makes a tail call"
    if sum(place.sub is sub for place in b.places) > (size <= TINY):
        return "it is recursive"
    if b.frame.depth >= MAX_DEPTH:
        return "too many frames are inlined already"
    if size > TINY and 0 < site.observations < WATCH_FOREVER and not b.options.eager:
        return "the call is seldom made"
    polymorphic = len(b.seen.shapes) > 2 or len(b.seen.callees) > 1
    if polymorphic and b.frame.depth and any(name in CALL_NAMES for name in names):
        return "it is one of several callees, and makes calls of its own"
    # An object or a closure that is passed to a real call must be allocated.
    passed = (node for node in (callee.closure, *callee.arguments) if node)
    gains = any(node.op in ("virtual", "allocate") for node in passed) and not flow.bodies
    # A sub that is compiled already would be compiled twice. Only a leaf is worth that.
    costs = flow.bodies or polymorphic or (sub.step(0).unit and _calls_subs(b, sub, flow))
    if size > (LARGE if gains and not polymorphic else TINY if costs else SMALL):
        return f"it is too big ({size} steps)"
    if b.size + size > BUDGET * (2 if size <= TINY else 1):
        return "the unit's size budget is spent"
    return ""


def _calls_subs(b: Builder, sub: LoadedSub, flow: ControlFlow) -> bool:
    seen = b.planner.statistics.of(sub)
    calls = (seen[number] for number in flow.order if sub.steps[number].op.is_call)
    return any(it.shapes or any(kind != Type.BUILTIN for kind, _ in it.callees) for it in calls)
