"""The hooks that count calls, inclusive ops and allocated bytes.

A frame runs in a *context*, which stands for its stack, and a *link* leads from one context to
another. A call subtracts the running total of ops from its link, and the return adds the total
back. That gives the ops of each context exactly, however many times a link is open at once.

The first contexts to be met are *whole*: they fix every sub's level and which edges are open. The
rest are *folded*, and fix only each sub's outermost frame, that frame's caller, and the top.

A link is *quick* if its context fixes its levels, and a call through it does nothing more. Any
other call works them out from `Code.scratch`, which counts a sub's activations. Quick frames are
left out of those counts until a slow call above them catches up.
"""

from interp.lowering import Ptr, Struct, address, inline, likely, native
from interp.native.heap.state import Frame
from interp.native.state.code import Code, Step, StepKind
from interp.native.state.thread import Thread
from interp.native.state.units import Deferred, DeferredWork
from profiler.terms import CUT
from runcores.profiling.native.calls import LAST_LEVEL, Cost, Site, edge_row, levels
from runcores.profiling.native.table import RECORDS_OFFSET, Table, TableRow, find, row

FOLDED = 40_000  # contexts, before new stacks are cut short; at twice that, shorter still
RECENT = 1 << 16  # links
DEEPEST = 400  # frames in a whole context, or subs in a folded one


class Context(TableRow):
    """The Code `b`, or CUT, above the context `a`.

    In a whole one, `c` is the Edge that it came by, unless that was open already. In a folded one,
    `c` says that it is not its sub's outermost frame, nor known to be, as above a cut.
    """

    link: "Link"  # that it came by, while it is open and quick
    folded: "Context"  # itself, unless it is whole
    base: "Context"  # of a folded one: the nearest without `c`, above which such frames go
    depth: int


class Edge(TableRow):
    open: int


class Link(Cost):
    """From the context `a`, the step `b` calls the Code `c`.

    Or `b` is a group of inlined calls, and `c` is their caller's level, if `a` doesn't fix that.
    """

    target: Context  # null for a group
    edge: Edge
    cost: Cost  # where it is filed, if it is quick
    quick: bool
    is_fixed: bool  # a group's calls have the same levels every time
    filed_ops: int
    filed_ticks: int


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
    recent: Ptr[Link]  # quick links, by a hash. It starts full of one that matches nothing.
    links: Table
    whole: Table
    most_whole: int
    folded: Table
    edges: Table
    calls: Table
    visit: Visit  # the latest, in a row
    first_visit: Visit
    root: Context  # folded
    unread: Cost


@inline
def count_call(tc: Thread, frame: Frame, code: Code) -> None:
    counters = Counters(tc.runcore)
    context, site = address(counters.context), address(tc.site)
    link = recent(counters, context, site, address(code))[0]
    frame.scratch = context
    if likely(link.a == context and link.b == site and link.c == address(code)):
        open_quickly(counters, link, tc.ops)
    else:
        call_slowly(tc, code)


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
    resume_slowly(tc, code)


@inline
def count_inlined_calls(tc: Thread, group: DeferredWork) -> None:
    """Their ops are known, so they are only counted, and all together."""
    counters = Counters(tc.runcore)
    context = address(counters.context)
    link = recent(counters, context, address(group), 0)[0]
    if likely(link.a == context and link.b == address(group)):
        link.calls += 1
    else:
        count_group(counters, group)


@inline
def count_allocation(tc: Thread, step: Step, size: int) -> None:
    Tally(step.info.scratch).allocated += size


@inline
def recent(counters: Counters, a: int, b: int, c: int) -> Ptr[Link]:
    return counters.recent + (a * (b + c) >> 24 & RECENT - 1)


@inline
def open_quickly(counters: Counters, link: Link, ops: int) -> None:
    link.calls += 1
    link.ops -= ops
    link.target.link, counters.context = link, link.target


@native
def call_slowly(tc: Thread, code: Code) -> None:
    counters = Counters(tc.runcore)
    link = link_for(counters, tc.site, code)
    if link.quick:
        recent(counters, link.a, link.b, link.c)[0] = link
        open_quickly(counters, link, tc.ops)
    else:
        open_link(counters, link, 1, tc.ops)


@native
def resume_slowly(tc: Thread, code: Code) -> None:
    open_call(Counters(tc.runcore), tc.site, code, 0, tc.ops)


@native
def return_slowly(tc: Thread) -> None:
    close_call(Counters(tc.runcore), tc.ops)


@inline
def link_for(counters: Counters, site: Step, code: Code) -> Link:
    context = address(counters.context)
    link = Link(address(row(counters.links, context, address(site), address(code))))
    if not link.target:
        describe(counters, link, site, code)
    return link


@inline
def open_call(counters: Counters, site: Step, code: Code, calls: int, ops: int) -> Visit:
    return open_link(counters, link_for(counters, site, code), calls, ops)


@inline
def open_link(counters: Counters, link: Link, calls: int, ops: int) -> Visit:
    catch_up(counters)
    cost = counters.unread if link.quick else cost_now(counters, link)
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
def cost_now(counters: Counters, link: Link) -> Cost:
    key = levels(level_of_caller(Step(link.b)), Code(link.c).scratch, link.edge.open != 0)
    return Cost(address(row(counters.calls, link.b, link.c, key)))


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


@inline
def catch_up(counters: Counters) -> None:
    """Make visits of the quick frames on top of the stack."""
    if counters.context.link:
        add_visits(counters, counters.context.link)


@native
def add_visits(counters: Counters, link: Link) -> None:
    below = Context(link.a)
    if below.link:
        add_visits(counters, below.link)
    add_visit(counters, link, counters.unread, below)


@native(cold=True)
def describe(counters: Counters, link: Link, site: Step, code: Code) -> None:
    """Fill in a new link from the top context."""
    catch_up(counters)
    context = counters.context
    folded, edge = fold(counters, context.folded, code), Edge(edge_row(counters.edges, site, code))
    link.edge = edge
    link.cost, whole = cost_now(counters, link), TableRow(0)
    if context.folded != context and context.depth < DEEPEST:
        came_by, has_room = (
            0 if edge.open else address(edge),
            counters.whole.count < counters.most_whole,
        )
        whole = find(counters.whole, address(context), address(code), came_by, has_room)
    if whole:
        link.target, link.quick = Context(address(whole)), True
        link.target.folded, link.target.depth = folded, context.depth + 1
    else:
        # A folded context fixes a level only if the sub is not running, or is outermost and on top.
        caller, top = site.info.code, context.folded
        is_known = not caller.scratch or (address(caller) == top.b and not top.c)
        is_known = context != top or (is_known and not level_of_caller(site))
        link.target, link.quick = folded, is_known and not folded.c


@inline
def fold(counters: Counters, context: Context, code: Code) -> Context:
    table, base = counters.folded, context.base
    is_outermost = not code.scratch and base.b != CUT
    below = context if is_outermost else base
    if not find(table, address(below), address(code), int(not is_outermost), False):
        is_full = table.count >= FOLDED * (1 + int(base.b == CUT))
        if is_full or (is_outermost and base.depth >= DEEPEST):
            below = base if table.count < 2 * FOLDED else counters.root
            below, is_outermost = folded_context(table, below, CUT, True), False
    return folded_context(table, below, address(code), is_outermost)


@native(cold=True)
def folded_context(table: Table, below: Context, code: int, is_outermost: bool) -> Context:
    context = Context(address(row(table, address(below), code, int(not is_outermost))))
    if not context.folded:
        context.folded, context.depth = context, below.base.depth + 1
        context.base = context if is_outermost else below
    return context


@native
def count_group(counters: Counters, group: DeferredWork) -> None:
    context, level = counters.context, 0
    if context.folded == context and context.c:
        level = min(level_of_caller(group.step), LAST_LEVEL)
    link = Link(address(row(counters.links, address(context), address(group), level)))
    if not link.is_fixed:
        link.is_fixed = replay(counters, group)
        return
    link.calls += 1
    if context.folded != context or not context.c:
        recent(counters, link.a, link.b, 0)[0] = link


@inline
def replay(counters: Counters, work: DeferredWork) -> bool:
    """Count a group's calls one by one. Gives whether their levels are fixed."""
    site, ops, is_fixed = Step(0), 0, True
    while work.kind != Deferred.END:
        if work.kind == Deferred.ARRIVAL:
            ops += work.step.info.charge
        elif work.kind == Deferred.SITE:
            site = work.step
        elif work.kind == Deferred.CALL:
            link = open_call(counters, site, work.step.info.code, 1, ops).link
            is_fixed = is_fixed and (link.quick or not link.target.c)
        else:
            close_call(counters, ops)
        work += 1
    return is_fixed


@native
def file_group(counters: Counters, group: Link, work: DeferredWork, below: int) -> DeferredWork:
    """Give a group's count to the calls made from one context in it, and give their end."""
    site, times = Step(0), group.calls
    while work.kind != Deferred.END and work.kind != Deferred.RETURN:
        if work.kind == Deferred.ARRIVAL:
            group.ops += times * work.step.info.charge
        elif work.kind == Deferred.SITE:
            site = work.step
        else:
            code, before = address(work.step.info.code), group.ops
            link = Link(address(row(counters.links, below, address(site), code)))
            work = file_group(counters, group, work + 1, address(link.target))
            cost = counters.unread
            if not link.quick:
                key = levels(group.c if below == group.a else 0, 0, False)
                cost = Cost(address(row(counters.calls, link.b, code, key)))
            link.calls, link.ops = link.calls + times, link.ops + group.ops - before
            cost.calls, cost.ops = cost.calls + times, cost.ops + group.ops - before
        work += 1
    return work


@native
def settle(counters: Counters, ops: int, ticks: int) -> None:
    """Bring the table of calls up to date, as if the open ones ended at these running totals.

    With the totals negated, this opens them again.
    """
    catch_up(counters)
    visit = counters.visit
    while visit > counters.first_visit:
        visit.link.ops, visit.link.ticks = visit.link.ops + ops, visit.link.ticks + ticks
        visit.cost.ops, visit.cost.ticks = visit.cost.ops + ops, visit.cost.ticks + ticks
        visit -= 1
    first = Link(address(counters.links) + RECORDS_OFFSET)
    for index in range(counters.links.count):
        link = first + index
        if link.is_fixed:
            file_group(counters, link, DeferredWork(link.b), link.a)
            link.calls, link.ops = 0, 0
    for index in range(counters.links.count):
        link = first + index
        if link.quick:
            link.cost.calls += link.calls
            link.cost.ops += link.ops - link.filed_ops
            link.cost.ticks += link.ticks - link.filed_ticks
            link.calls, link.filed_ops, link.filed_ticks = 0, link.ops, link.ticks
