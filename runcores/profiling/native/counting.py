"""The hooks that count calls, inclusive ops and allocated bytes.

A frame runs in a *context*, which stands for its stack with recursion folded: each sub's outermost
frame, that frame's caller, and the top. A *link* leads from one context to another. A call
subtracts the running total of ops from its link, and the return adds the total back. That gives
the ops of each context exactly, however many times a link is open at once.

A context says which subs are running, so most links are known to have no recursion at either end.
They are *quick*, and a call through one does nothing more. Any other call also needs its levels,
for which `Code.scratch` counts a sub's activations. Quick frames are left out of those counts until
a slow call above them catches up.
"""

from interp.lowering import Struct, address, inline, likely, native
from interp.native.heap.state import Frame
from interp.native.state.code import Code, Step, StepKind
from interp.native.state.thread import Thread
from interp.native.state.units import Deferred, DeferredWork
from profiler.terms import CUT
from runcores.profiling.native.calls import Cost, Site, edge_row, levels
from runcores.profiling.native.table import Table, TableRow, find, first_guess, row

CONTEXTS = 40_000  # before new stacks are cut short; at twice that, shorter still
DEEPEST = 400  # subs in a context, before it is cut


class Context(TableRow):
    """The Code `b`, or CUT, above the context `a`. If `c`, it is not its sub's outermost frame.

    Nor is any frame above a cut known to be.
    """

    base: "Context"  # the nearest without `c`, above which such frames go
    depth: int
    link: "Link"  # that it came by, while it is open and quick


class Edge(TableRow):
    open: int


class Link(Cost):
    """From the context `a`: the step `b` calls the Code `c`, or with no `c`, `b` is a `group`."""

    quick: bool
    target: Context
    edge: Edge
    is_fresh: bool  # of a group: none of its callees is running already


class Visit(Struct):
    """An open frame that is not quick."""

    link: Link
    cost: Cost
    below: Context


class Tally(Site):
    """The costs of one step."""

    allocated: int
    # Exact ticks, in the order of profiler.model.Tier
    interpreted: int
    compiled: int
    collector: int
    builtin: int
    may_run_builtin: int


class Counters(Struct):
    """What `tc.runcore` points to."""

    context: Context
    links: Table
    contexts: Table
    edges: Table
    calls: Table  # the costs of those whose links are not quick
    visit: Visit  # the latest, in a row
    first_visit: Visit
    root: Context
    unread: Cost


@inline
def count_call(tc: Thread, frame: Frame, code: Code) -> None:
    counters = Counters(tc.runcore)
    context, site = address(counters.context), address(tc.site)
    link = Link(address(first_guess(counters.links, context, site, address(code))))
    frame.scratch = context
    if likely(is_quick(link, context, site, address(code))):
        link.calls += 1
        link.ops -= tc.ops
        link.target.link, counters.context = link, link.target
    else:
        call_slowly(tc, code, 1)


@inline
def count_return(tc: Thread, frame: Frame, code: Code) -> None:
    counters = Counters(tc.runcore)
    link = counters.context.link
    if likely(address(link) != 0):
        link.ops += tc.ops
        counters.context = Context(frame.scratch)
    else:
        return_slowly(tc)


@inline
def count_resume(tc: Thread, frame: Frame, code: Code) -> None:
    call_slowly(tc, code, 0)


@inline
def count_inlined_calls(tc: Thread, group: DeferredWork) -> None:
    """Their ops are known, so they are only counted, and all together."""
    counters = Counters(tc.runcore)
    context = address(counters.context)
    link = Link(address(first_guess(counters.links, context, address(group), 0)))
    if likely(is_quick(link, context, address(group), 0)):
        link.calls += 1
    else:
        count_group(counters, group)


@inline
def count_allocation(tc: Thread, step: Step, size: int) -> None:
    Tally(step.info.scratch).allocated += size


@inline
def is_quick(link: Link, a: int, b: int, c: int) -> bool:
    return address(link) != 0 and link.quick and link.a == a and link.b == b and link.c == c


@native
def call_slowly(tc: Thread, code: Code, calls: int) -> None:
    open_call(Counters(tc.runcore), tc.site, code, calls, tc.ops)


@native
def return_slowly(tc: Thread) -> None:
    close_call(Counters(tc.runcore), tc.ops)


@inline
def open_call(counters: Counters, site: Step, code: Code, calls: int, ops: int) -> Visit:
    if counters.context.link:
        catch_up(counters, counters.context)
    link = Link(
        address(row(counters.links, address(counters.context), address(site), address(code)))
    )
    if not link.target:
        describe(counters, link, site, code)
    cost = counters.unread
    if not link.quick:
        key = levels(level_of_caller(site), code.scratch, link.edge.open != 0)
        cost = Cost(address(row(counters.calls, address(site), address(code), key)))
    link.calls += calls
    link.ops -= ops
    cost.calls += calls
    cost.ops -= ops
    visit = add_visit(counters, link, cost, counters.context)
    counters.context = link.target
    return visit


@inline
def close_call(counters: Counters, ops: int) -> Visit:
    visit = counters.visit
    link = visit.link
    link.ops += ops
    visit.cost.ops += ops
    link.edge.open -= 1
    Code(link.c).scratch -= 1
    counters.context, counters.visit = visit.below, visit - 1
    return visit


@inline
def level_of_caller(site: Step) -> int:
    """It is among its sub's activations, unless it has left by a tail call."""
    return max(site.info.code.scratch - int(site.info.kind != StepKind.TAIL_CALL), 0)


@inline
def add_visit(counters: Counters, link: Link, cost: Cost, below: Context) -> Visit:
    visit = counters.visit + 1
    visit.link, visit.cost, visit.below, counters.visit = link, cost, below, visit
    link.target.link = Link(0)
    link.edge.open += 1
    Code(link.c).scratch += 1
    return visit


@native
def catch_up(counters: Counters, context: Context) -> None:
    """Make visits of the quick frames on top of the stack."""
    below = Context(context.link.a)
    if below.link:
        catch_up(counters, below)
    add_visit(counters, context.link, counters.unread, below)


@native(cold=True)
def describe(counters: Counters, link: Link, site: Step, code: Code) -> None:
    """Fill in a new link from the top context, under which no frame is quick."""
    context, contexts = counters.context, counters.contexts
    base, is_outermost = context.base, not code.scratch and context.base.b != CUT
    below = context if is_outermost else base
    room = CONTEXTS * (1 + int(base.b == CUT)) - contexts.count
    if not find(contexts, address(below), address(code), int(not is_outermost), False):
        if room <= 0 or (is_outermost and base.depth >= DEEPEST):
            below = base if contexts.count < 2 * CONTEXTS else counters.root
            below, is_outermost = context_for(contexts, below, CUT, True), False
    link.target = context_for(contexts, below, address(code), is_outermost)
    link.edge = Edge(edge_row(counters.edges, site, code))
    link.quick = is_outermost and not context.c and level_of_caller(site) == 0
    # The context fixes the caller's level only if that is its top frame, or is not running.
    link.quick = link.quick and (address(site.info.code) == context.b or not site.info.code.scratch)


@native(cold=True)
def context_for(contexts: Table, below: Context, code: int, is_outermost: bool) -> Context:
    context = Context(address(row(contexts, address(below), code, int(not is_outermost))))
    if not context.base:
        context.base, context.depth = context if is_outermost else below, below.base.depth + 1
    return context


@native
def count_group(counters: Counters, group: DeferredWork) -> None:
    context = counters.context
    link = Link(address(row(counters.links, address(context), address(group), 0)))
    if not link.is_fresh:
        link.is_fresh = replay(counters, group)
        link.quick = link.is_fresh and not context.c
        return
    link.calls += 1
    if not link.quick:
        key = levels(level_of_caller(group.step), 0, False)
        Cost(address(row(counters.calls, address(group), 0, key))).calls += 1


@inline
def replay(counters: Counters, work: DeferredWork) -> bool:
    """Count a group's calls one by one. Gives whether each was its sub's outermost frame."""
    site, ops, is_fresh = Step(0), 0, True
    while work.kind != Deferred.END:
        if work.kind == Deferred.ARRIVAL:
            ops += work.step.info.charge
        elif work.kind == Deferred.SITE:
            site = work.step
        elif work.kind == Deferred.CALL:
            open_call(counters, site, work.step.info.code, 1, ops)
            is_fresh = is_fresh and not counters.context.c
        else:
            close_call(counters, ops)
        work += 1
    return is_fresh


@native
def shift_open_calls(counters: Counters, ops: int, ticks: int) -> None:
    """Given the running totals, this settles them as if they ended now. Negated, it undoes that."""
    if counters.context.link:
        catch_up(counters, counters.context)
    visit = counters.visit
    while visit > counters.first_visit:
        visit.link.ops += ops
        visit.link.ticks += ticks
        visit.cost.ops += ops
        visit.cost.ticks += ticks
        visit -= 1
