"""When to inline. A call costs little and compiling costs much, so inlining must pay its way."""

from collections.abc import Callable
from math import inf

from interp.bytecode import ops
from interp.machine.subs import LoadedSub
from interp.native.state.code import WATCH_FOREVER
from interp.native.types import Type
from jit.feedback.facts import sub_at
from jit.ir import ops as ir
from jit.plan.scheduler import TINY
from jit.records import Place
from jit.specialise.building.builder import Builder
from jit.specialise.flow import ControlFlow
from jit.specialise.ops.calls import FRUGAL_CALLEES, Callee

SMALL, MEDIUM, LARGE = 30, 70, 100  # steps
BUDGET = 400  # steps in a unit, past which only tiny subs are inlined; and past twice this, none
# The same, of the steps that seldom fold away. A language with many layers has few among its steps.
COSTLY_BUDGET = 110
MAX_DEPTH = 8
FREE = (ops.MOVE, ops.NOP, ops.JUMP)  # these steps make no code
CHEAP = (*FREE, ops.ENTER, ops.RET, ops.IS_TYPE, ops.BRANCH, ops.LOAD_GLOBAL, ops.LOAD_CAPTURE)
FRUGAL = "this is a frugal compile"


def is_costly(op: ops.Op) -> bool:
    """A call is, only if it turns out not to be inlined."""
    return op not in CHEAP and not op.is_call


def why_not_inline(b: Builder, callee: Callee, flow_of: Callable[[LoadedSub], ControlFlow]) -> str:
    sub, site = callee.sub, b.at.place.native.info
    if not b.options.inlining:
        return "inlining is off"
    if not b.planner.statistics.of(sub)[1].reached:
        return "it has hardly run"
    # An object or a closure that is passed to a real call must be allocated.
    gains = any(isinstance(node.op, ir.Virtual | ir.Allocate) for node in callee.slots)
    # Within a callee that is given a new closure, what that closure calls is known.
    knows_more = any(isinstance(it.op, ir.Virtual | ir.Allocate) and it.sub for it in callee.slots)
    if (
        b.plan.frugal_for
        and not knows_more
        and full_size(b, sub) > (SMALL if gains or b.state.loops else TINY)
    ):
        return FRUGAL
    flow = flow_of(sub)
    kinds = [sub.steps[number].op for number in flow.order]
    size = sum(op not in FREE and op is not ops.IS_TYPE for op in kinds) - 1
    if ops.TAIL_CALL in kinds:
        return "it makes a tail call"
    if sum(place.sub is sub for place in b.at.places) > (2 if knows_more else size <= TINY):
        return "it is recursive"
    if b.at.depth >= MAX_DEPTH * (2 if knows_more or size <= TINY else 1):
        return "too many frames are inlined already"
    if knows_more and size <= LARGE and b.decisions.size + size <= 2 * BUDGET and b.at.ways == 1:
        return ""
    if size > TINY and 0 < site.observations < WATCH_FOREVER and not b.options.eager:
        return "the call is seldom made"
    is_one_of_many = b.at.ways > FRUGAL_CALLEES
    if b.at.ways > 1 and (b.at.depth or is_one_of_many):
        if full_size(b, sub) > (SMALL if is_one_of_many else LARGE):
            return "it is one of several callees, and large with its own"
    # A sub that has had a thorough compile would have two. Only a modest one is worth that.
    has_unit = sub.step(0).unit and Place(sub, 0) in b.planner.thorough
    most = SMALL if flow.bodies else LARGE if gains else MEDIUM
    if size > (TINY if has_unit and full_size(b, sub) > LARGE else most):
        return f"it is too big ({size} steps)"
    costly = b.decisions.costly + sum(map(is_costly, kinds))
    if max((b.decisions.size + size) / BUDGET, costly / COSTLY_BUDGET) > (2 if size <= TINY else 1):
        return "the unit's size budget is spent"
    return ""


def callees(b: Builder, place: Place) -> list[LoadedSub] | None:
    """The subs that a step has called, or None if they are too many to tell apart."""
    step, seen, found = place.sub.steps[place.step], b.planner.statistics.at(place), []
    if not step.op.is_call:
        return []
    name = step.operand[0] if step.op in (ops.INVOKE, ops.INVOKE_SUPER) else "init"
    tables = [b.shapes.shape(each).table for each in seen.shapes]
    for type, target in seen.callees:
        if type == Type.CLASS:
            tables.append(b.shapes.table(target))
        elif type in (Type.CLOSURE, Type.BOUND):
            found.append(sub_at(b.machine, target))
    found += dict.fromkeys(table.methods[name].sub for table in tables if name in table.methods)
    is_dynamic = seen.is_megamorphic or (b.plan.frugal_for and len(found) > FRUGAL_CALLEES)
    return None if is_dynamic else found


def full_size(b: Builder, sub: LoadedSub) -> float:
    """Its steps with all its calls inlined, or infinity if that is far too many."""
    sizes = b.hints.sizes
    if sub not in sizes:
        sizes[sub] = inf  # as it stays, if it calls itself
        seen = b.planner.statistics.of(sub)
        steps = [n for n, it in enumerate(sub.steps) if n and seen[n].reached and it.op not in FREE]
        if len(steps) <= LARGE and len(sizes) < BUDGET:
            sizes[sub] = len(steps) + sum(size_called(b, Place(sub, n)) for n in steps)
    return sizes[sub]


def size_called(b: Builder, place: Place) -> float:
    subs = callees(b, place)
    return inf if subs is None else sum(full_size(b, sub) for sub in subs)


def will_call(b: Builder, body: set[int]) -> bool:
    """Whether a loop is all but sure to make a real call. Knowing that saves a pass."""
    sub, most = b.at.frame.sub, SMALL * FRUGAL_CALLEES if b.plan.frugal_for else 2 * BUDGET
    return any(size_called(b, Place(sub, number)) > most for number in body)
