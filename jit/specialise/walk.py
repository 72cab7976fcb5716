"""Walks a unit's steps with what is known of their values, and builds the SSA graph.

Whatever the log hasn't seen is left out, behind a guard. That goes for the handler of a `try` too.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

from interp.bytecode import ops
from interp.bytecode.liveness import slots_in
from interp.lowering import address, size_of
from interp.machine.subs import LoadedSub
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL
from interp.native.ops.indexing import table_index
from interp.native.registry import OP_FUNCTIONS, Writes
from interp.native.state.code import StepHooks
from interp.native.state.units import REGISTER_PARAMETERS, Deferred
from interp.native.types import Type
from jit.feedback.facts import has_no_op_limit
from jit.ir import ops as ir
from jit.ir.graph import BOOL, INT, WORD, Block, Node
from jit.ir.memory import ALLOCATION, EVERYTHING, PENDING_TAG, PENDING_VALUE
from jit.ir.refs import Ref, RefKind
from jit.plan.planner import raw_form
from jit.records import KNOWN_PATH, NO_THROW, Bet, Inlining, Place
from jit.specialise.building.builder import Builder, Context
from jit.specialise.building.conversions import boxed, convert, expect, integral, literal
from jit.specialise.building.counts import defer, flush
from jit.specialise.building.guards import (
    USUAL_TARGETS,
    checkpoint,
    deoptimise,
    guard,
    live_slots,
    record_bet,
)
from jit.specialise.building.merging import close_loop, join, open_loop, seal_loop
from jit.specialise.building.objects import find_removable, read
from jit.specialise.building.runtime_calls import may_take_long, slow_path, thread_word, wait
from jit.specialise.building.state import Activation, Cursor, Loop, State
from jit.specialise.flow import ControlFlow
from jit.specialise.inlining import FREE, FRUGAL, is_costly, why_not_inline, will_call
from jit.specialise.ops import arithmetic, calls, coroutines, indexing, pending, types, variables  # noqa: F401  (fast forms)
from jit.specialise.ops.comparison import learn_from_branch
from jit.specialise.ops.table import outcomes

MAX_STEPS = 12_000  # in a unit. The interpreter runs the rest, whose loops can have their own.
SLIGHT_GAIN = 32  # times as long to wait, if a thorough compile would only add LLVM's slow passes
# An instance needn't be shown to these, to find that it falls back.
REFUSE_INSTANCES = {
    op for title, _, these in ops.SECTIONS if title in ("Arithmetic", "Bits") for op in these
}
REFUSE_INSTANCES |= {ops.LT, ops.LE, ops.GT, ops.GE, ops.GET_INDEX, ops.SET_INDEX, ops.LENGTH}
THREADED = (*FREE, ops.BRANCH, ops.IS_TYPE)
STEP_HOOKS = {StepHooks.BLOCK: "block", StepHooks.LINE: "line", StepHooks.OP: "op"}


class Walk:
    """The progress through one logical frame's steps."""

    def __init__(
        self, frame: Activation, flow: ControlFlow, caller: "tuple[Walk, Cursor] | None"
    ) -> None:
        self.frame, self.flow, self.caller = frame, flow, caller
        # The nearest caller that is inside a `try`
        self.outer_try: tuple[Walk, Cursor] | None = caller and (
            caller if caller[1].step.catch >= 0 else caller[0].outer_try
        )
        self.arrived: dict[int, list[State]] = defaultdict(list)
        self.loops: dict[int, Loop] = {}


class Specialiser:
    """One pass over a unit."""

    def __init__(
        self,
        context: Context,
        flows: dict[tuple[LoadedSub, bool], ControlFlow],
        check_wanted: Callable[[], None],
    ) -> None:
        self.b, self.flows, self.check_wanted = Builder(context), flows, check_wanted
        entry = self.b.plan.entry
        self.unwarmed = not entry.step and not self.b.planner.statistics.at(entry).reached
        self.makes_calls = False  # of any kind, inlined or not
        self.waits = False  # for a real one
        self.countdowns: list[
            tuple[Block, Node]
        ] = []  # dropped if no other compile could do better

    def build(self) -> None:
        b, entry = self.b, self.b.plan.entry
        start, reps = entry.start, b.plan.signature.parameters
        for position in range(REGISTER_PARAMETERS):  # the runtime checks these
            record_bet(
                b, (Bet.PARAMETER, position), str(reps[position]) if position < len(reps) else ""
            )
        b.at = b.cursor(b.at.frame, start)
        self.count_for_log(is_turn=False)
        self.load_frame()
        deepest = ir.DeepestFrame()
        guards = [] if entry.step else self.prologue(deepest)
        self.run(Walk(b.at.frame, self.flow_of(entry.sub, start, True), None), start)
        deepest.offset = b.decisions.depth * size_of(Frame)
        for node, needed in zip(guards, (self.makes_calls, self.waits), strict=False):
            if not needed:
                b.blocks[0].nodes.remove(node)
        if b.decisions.could_be_better:
            b.decisions.countdown = b.plan.frugal_for
        elif any(block.loop and block.loop.writes != EVERYTHING for block in b.blocks):
            b.decisions.countdown = b.plan.frugal_for * SLIGHT_GAIN
        for block, node in () if b.decisions.countdown else self.countdowns:
            block.nodes.remove(node)
        if b.options.escape_analysis:
            find_removable(b)

    def load_frame(self) -> None:
        b, entry, reps = self.b, self.b.plan.entry, self.b.plan.signature.parameters
        slots, live = b.state.variables, slots_in(b.at.step.live)
        is_thawed = entry.step and not entry.is_loop
        if is_thawed:
            defer(b, Deferred.ARRIVAL)
        for slot in live:
            slots[slot] = (
                b.emit(ir.Parameter(slot), rep=reps[slot])
                if slot < len(reps)
                else b.emit(ir.LoadSlot(slot))
            )
        seen = b.planner.statistics.variables[entry]
        for slot in live if entry.step else ():
            if b.may_bet(reason := (Bet.UNBOXED_VARIABLE, slot)):
                slots[slot] = convert(b, slots[slot], raw_form(seen[slot]), reason)
        if is_thawed:
            self.count_down()

    def prologue(self, deepest: ir.DeepestFrame) -> list[Node]:
        """One poll covers every call that the unit makes or inlines. Gives the two guards."""
        b, guards = self.b, []
        for test in (
            b.compare(ir.ULT, b.emit(deepest), thread_word(b, "frame_limit")),
            b.compare(ir.UGT, b.emit(ir.STACK_POINTER), thread_word(b, "native.limit")),
        ):
            guard(b, test)
            guards.append(b.state.block.nodes[-1])
        self.count_down()
        b.state.checkpoint = None  # going back to `enter` would enter this code again
        return guards

    def flow_of(self, sub: LoadedSub, start: int = 0, outermost: bool = False) -> ControlFlow:
        if (sub, outermost) not in self.flows:
            seen = self.b.planner.statistics.of(sub)
            itself = [(Type.CLOSURE, address(sub.code))]
            restarts = {
                number
                for number, step in enumerate(sub.steps if outermost and not start else ())
                if step.op is ops.TAIL_CALL and seen[number].callees == itself
            }

            def wanted(number: int) -> bool:
                if (
                    self.b.options.eager and self.unwarmed
                ):  # leave loops to be watched, and then OSR
                    return sub.steps[number].op is not ops.LOOP
                return self.spans(sub, number, outermost) and (
                    seen[number].reached or number == start
                )

            self.flows[sub, outermost] = ControlFlow(
                sub,
                start,
                wanted,
                restarts,
                lambda number: coroutines.yields(self.b, Place(sub, number)),
            )
        return self.flows[sub, outermost]

    def spans(self, sub: LoadedSub, number: int, outermost: bool) -> bool:
        """A loop's unit has only the loop. A catch counts as being where its handler is."""
        step, entry = sub.steps[number], self.b.plan.entry
        if not outermost or not entry.is_loop:
            return True
        if step.catches:
            number = sub.steps[number + (step.op is ops.CATCH)].target
        return sub.steps[entry.step].target <= number <= self.b.plan.last_step

    def run(self, walk: Walk, start: int) -> None:
        b, flow = self.b, walk.flow
        walk.arrived[start].append(b.state)
        for number in flow.order:
            if not (states := walk.arrived.pop(number, None)):
                continue
            at = b.at = b.cursor(walk.frame, number)
            for state in states if flow.bodies else ():
                state.loops = tuple(
                    it for it in state.loops if it.depth < at.depth or number in it.body
                )
            if len(states) > 1 and number not in flow.bodies:
                states = self.thread_jumps(walk, states)
                if not states:
                    continue
            b.state, b.at = states[0], at
            if len(states) > 1:
                join(b, states, at.step.live)
            if b.decisions.size >= MAX_STEPS:
                deoptimise(b)
                continue
            if body := flow.bodies.get(number):
                walk.loops[number] = open_loop(b, body, will_call(b, body))
            b.decisions.size += at.step.op not in FREE
            b.decisions.costly += is_costly(at.step.op)
            self.check_wanted()
            self.build_step(walk, at)
        for loop in walk.loops.values():
            seal_loop(loop)

    def thread_jumps(self, walk: Walk, states: list[State]) -> list[State]:
        """Take on alone each path for which the step makes no code. Gives those that must meet.

        So a callee that returns true or false goes straight to where its caller branches to.
        """
        b, at, others = self.b, self.b.at, []
        op, source = at.step.op, at.step.inputs[0] if at.step.inputs else None
        if b.hooks.watches_steps or (op not in THREADED and not (op is ops.RET and walk.caller)):
            return states
        for state in states:
            node = state.variables.get(source) if type(source) is int else None
            if node is None or (node.rep is BOOL and (node.op.floats or op is not ops.BRANCH)):
                b.state, b.at = state, b.cursor(at.frame, at.number)
                self.build_step(walk, b.at)
            else:
                others.append(state)
        return others

    def build_step(self, walk: Walk, at: Cursor) -> None:
        b, step, op = self.b, at.step, at.step.op
        self.before_step(at)
        if step.fallback in walk.flow.successors:
            at.fall_back = partial(self.go, walk, step.fallback)
        elif step.fallback >= 0:
            at.has_unseen_catch = self.unseen(walk, step.fallback)
        elif step.catch >= 0 or walk.outer_try:
            self.find_handler(walk, at)
        known = b.state.variables
        inputs = at.inputs = [
            literal(b, source[0]) if isinstance(source, tuple) else known.get(source, b.nil)
            for source in step.inputs
        ]
        if op is ops.ENTER or op is ops.NOP:
            self.go(walk, at.number + 1, transfers=op is ops.ENTER)
        elif op is ops.JUMP or op is ops.LOOP:
            if op is ops.LOOP:
                self.count_down()
                self.poll()
                self.count_for_log(is_turn=True)
            self.go(walk, step.target)
        elif op is ops.RET:
            self.ret(walk, inputs[0])
        elif op is ops.THROW:
            self.throw(walk, inputs[0])
        elif op is ops.CATCH:
            self.begin_catch(walk, inputs[0])
        elif op is ops.JUMP_TABLE:
            self.jump_table(walk, inputs[0])
        elif op.is_call and coroutines.yields(b, at.place):
            coroutines.suspend(b, inputs)
        elif at.fall_back and op in REFUSE_INSTANCES and expect(b, inputs[0], 0, Type.INSTANCE):
            at.fall_back()
        else:
            for outcome in outcomes(b, op, inputs):
                if op.is_call:
                    self.make_call(walk, outcome)
                elif step.target >= 0:
                    self.branch(walk, outcome)
                elif outcome:
                    self.assign(walk, outcome)
                else:
                    self.call_function(walk)
                b.at = at

    def call_function(self, walk: Walk) -> None:
        """The op has no fast form here. If it breaks an assumption, this code must not go on."""
        b, at = self.b, self.b.at
        result = slow_path(b, at.inputs)
        if at.step.dst >= 0:
            b.state.variables[at.step.dst] = result
        if Writes.ANYTHING in OP_FUNCTIONS[at.step.op].effects.writes:
            with b.at_step(at.number + 1):
                guard(b, b.negated(b.emit(ir.BROKEN)))
        self.go(walk, at.number + 1, transfers=False)

    # Hooks and polls

    def before_step(self, at: Cursor) -> None:
        b, op = self.b, at.step.op
        self.makes_calls |= op.is_call
        if b.options.stress_deopt and op not in (ops.ENTER, ops.MOVE) and b.decisions.size > 1:
            guard(b, b.emit(ir.STRESS))
        if (op.is_call or op is ops.LOOP) and b.hooks.counts and not b.given(has_no_op_limit, None):
            flush(b)
            checkpoint(b, here=True)
            guard(b, b.compare(ir.SLT, thread_word(b, "ops"), thread_word(b, "max_ops")))
        if op is ops.ENTER:
            defer(b, Deferred.CALL)
            if not at.depth:  # or else every path would have a copy
                flush(b)
        elif b.hooks.watches_steps:
            wanted = at.place.native.info.hooks
            if StepHooks.CHECK in wanted and b.has_allocated:
                b.has_allocated = False
                self.safepoint()
            for flag in wanted & ~StepHooks.CHECK:
                flush(b)
                if flag is StepHooks.BRANCH:
                    branch = Place(at.place.sub, at.number - 1 - at.step.way)
                    b.emit(ir.Hook("branch", Ref(RefKind.STEP, branch), at.step.way))
                else:
                    b.emit(ir.Hook(STEP_HOOKS[flag], Ref(RefKind.STEP, at.place)))
                at.hooks_ran = True

    def count_for_log(self, is_turn: bool) -> None:
        if self.b.options.explains:
            self.b.emit(ir.CountForLog(is_turn))

    def count_down(self) -> None:
        """A frugal unit that stays hot asks for a better one. A loop's then leaves for it."""
        b = self.b
        if b.plan.frugal_for:
            nodes = [b.emit(ir.OUTGROWN)]
            if b.plan.entry.step and b.at.places == (b.plan.entry,):
                checkpoint(b, here=True)
                guard(b, b.emit(ir.NOT, nodes[0]))
                nodes.append(b.state.block.nodes[-1])
            self.countdowns += ((b.state.block, node) for node in nodes)

    def safepoint(self) -> None:
        """Collect if that has been asked for."""
        b = self.b
        flush(b)
        collecting, carrying_on = b.branch(
            b.compare(ir.EQ, thread_word(b, "frame_limit"), 0), likely=False
        )
        b.state = collecting
        wait(b, ir.POLL, [])
        join(b, [carrying_on, collecting])

    def poll(self) -> None:
        """A loop that doesn't allocate is polled only to be stopped, so it needs no safepoint."""
        b = self.b
        if not b.state.loops or b.state.loops[-1].writes & ALLOCATION:
            self.safepoint()
        else:
            guard(b, b.compare(ir.NE, thread_word(b, "frame_limit"), 0))

    # Control

    def go(self, walk: Walk, number: int, transfers: bool = True) -> None:
        """Go on at another step of the current frame."""
        b, flow, edge = self.b, walk.flow, (self.b.at.number, number)
        if transfers and b.hooks.counts and walk.frame.sub.steps[number].first >= 0:
            with b.at_step(number):
                defer(b, Deferred.ARRIVAL)
        if edge in flow.back_edges:
            close_loop(b, walk.loops[number])
        elif number in flow.successors and edge not in flow.tangled:
            walk.arrived[number].append(b.state)
        else:
            with b.at_step(number):
                deoptimise(b, Bet.PATH if self.unseen(walk, number) else Bet.NONE, KNOWN_PATH)

    def unseen(self, walk: Walk, number: int) -> bool:
        """Whether a step is left out of the unit only because it hasn't run yet."""
        if number in walk.flow.successors or self.unwarmed:
            return False
        return self.spans(walk.frame.sub, number, not walk.caller)

    def branch(self, walk: Walk, test: Node) -> None:
        b, at = self.b, self.b.at
        ways = {at.step.when: at.step.target, not at.step.when: at.number + 1}
        if (known := b.outcome_of(test)) is not None:
            return self.go(walk, ways[known])
        for outcome in True, False:
            if self.unseen(walk, ways[not outcome]) and not self.unseen(walk, ways[outcome]):
                guard(b, test if outcome else b.negated(test), Bet.PATH, KNOWN_PATH, hoists=False)
                learn_from_branch(b, test, outcome)
                return self.go(walk, ways[outcome])
        loop = b.state.loops[-1] if b.state.loops else None
        staying = [it for it in ways if loop and loop.depth == at.depth and ways[it] in loop.body]
        for outcome, state in zip(
            (True, False), b.branch(test, staying[0] if len(staying) == 1 else None), strict=True
        ):
            b.state = state
            learn_from_branch(b, test, outcome)
            self.go(walk, ways[outcome])
        return None

    def jump_table(self, walk: Walk, key: Node) -> None:
        b, at, count = self.b, self.b.at, self.b.at.step.operand
        index = integral(b, key, 0) or b.emit(
            ir.CallRuntime(table_index, None), boxed(b, key), rep=WORD
        )
        checkpoint(b)

        def search(ways: list[int]) -> None:
            """A processor predicts comparisons far better than one jump with many targets."""
            if len(ways) > USUAL_TARGETS:
                half = len(ways) // 2
                states = b.branch(b.compare(ir.SLT, index, ways[half]))
                for state, part in zip(states, (ways[:half], ways[half:]), strict=True):
                    b.state, b.at = state, at
                    search(part)
                return
            for way in ways:
                b.state, otherwise = b.branch(b.compare(ir.EQ, index, way))
                self.go(walk, at.number + 1 + way)
                b.state, b.at = otherwise, at
            if len(ways_seen) < count:
                test = b.negated(b.compare(ir.ULT, index, count))
                guard(b, test, Bet.PATH, KNOWN_PATH, hoists=False)
            self.go(walk, at.number + 1 + count)

        search(
            ways_seen := [way for way in range(count) if not self.unseen(walk, at.number + 1 + way)]
        )

    def assign(self, walk: Walk, result: Node) -> None:
        at = self.b.at
        if at.step.dst >= 0:
            self.b.state.variables[at.step.dst] = result
        self.go(walk, at.number + 1, transfers=at.step.op.is_call)

    def ret(self, walk: Walk, result: Node) -> None:
        b = self.b
        if walk.caller:
            return self.assign(self.leave_frame(walk), result)
        result = convert(b, result, b.plan.signature.result, Bet.RESULT)
        if result.rep is INT:
            guard(b, b.compare(ir.NE, result, FAIL), Bet.RESULT, "another integer")
        if self.waits and may_take_long(b.blocks):  # a deep stack of these may return in a row
            stops = b.emit(ir.OR, thread_word(b, "interrupt"), thread_word(b, "signals"))
            guard(b, b.compare(ir.EQ, stops, 0))
        defer(b, Deferred.RETURN)
        flush(b)
        b.emit(ir.RETURN, result)
        return None

    def leave_frame(self, walk: Walk) -> Walk:
        """Go back from an inlined frame to its call."""
        b = self.b
        assert walk.caller
        defer(b, Deferred.RETURN)
        self.use_slots(walk.frame.waiting[-1].slots.items())
        b.state.loops = tuple(loop for loop in b.state.loops if loop.depth < b.at.depth)
        caller, b.at = walk.caller
        return caller

    def use_slots(self, slots: Iterable[tuple[int, Node]]) -> None:
        state = self.b.state
        state.variables = {key: it for key, it in state.variables.items() if type(key) is not int}
        state.variables.update(slots)

    # Exceptions

    def find_handler(self, walk: Walk, at: Cursor) -> None:
        catcher, inside = (
            (walk, at) if at.step.catch >= 0 else cast(tuple[Walk, Cursor], walk.outer_try)
        )
        if inside.step.catch in catcher.flow.successors:
            at.catch = partial(self.catch, walk, catcher)
        else:
            at.has_unseen_catch = self.unseen(catcher, inside.step.catch)

    def catch(self, walk: Walk, catcher: Walk, value: Node, is_new: bool) -> None:
        b, places = self.b, self.b.at.places
        while walk is not catcher:
            walk = self.leave_frame(walk)
        number = b.at.step.catch
        landing = walk.frame.sub.steps[number]
        if landing.op is not ops.CATCH:
            value = pending.hold(b, value, is_new, places[b.at.depth :])
        b.state.variables[landing.operand] = value
        self.go(walk, number, transfers=False)

    def begin_catch(self, walk: Walk, value: Node) -> None:
        """Pass an escape on, and take a throw that was held up out of its pending value."""
        b, at = self.b, self.b.at
        if pending.is_escape(b, value):
            return self.throw(walk, value)
        for answer in types.test_type(b, value, pending.PENDINGS):
            if answer:
                b.state, escaping = b.branch(b.compare(ir.EQ, read(b, value, PENDING_TAG), b.nil))
                self.assign(walk, read(b, value, PENDING_VALUE))
                b.state, b.at = escaping, at
                self.throw(walk, value)
            else:
                self.assign(walk, value)
        return None

    def throw(self, walk: Walk, value: Node) -> None:
        b, at = self.b, self.b.at
        if at.catch:
            at.catch(value, True)
        elif at.step.catch >= 0 or walk.outer_try:
            deoptimise(b, Bet.PATH if at.has_unseen_catch else Bet.NONE, NO_THROW)
        else:
            value = boxed(b, value)
            while walk.caller:
                walk = self.leave_frame(walk)
            defer(b, Deferred.RETURN)
            flush(b)
            b.emit(ir.THROW, value).places = at.places

    # Calls

    def make_call(self, walk: Walk, outcome: calls.Outcome) -> None:
        b, at = self.b, self.b.at
        if isinstance(outcome, Node):
            self.assign(walk, outcome)
        elif at.step.op is ops.TAIL_CALL:
            if (
                outcome
                and at.number in walk.flow.restarts
                and outcome.sub is at.frame.sub
                and outcome.skipped
            ):
                self.restart(walk, outcome)
            else:
                calls.tail_call(b, outcome)
        elif outcome and self.is_cold(outcome):
            deoptimise(b, Bet.PATH, KNOWN_PATH)
        elif outcome and self.decide_to_inline(outcome):
            self.inline(walk, outcome)
        else:
            self.waits = True
            b.decisions.size += 1  # a step may make many
            b.decisions.costly += 2
            self.assign(
                walk,
                (outcome and calls.call_directly(b, outcome)) or calls.call_slowly(b, at.inputs),
            )

    def is_cold(self, callee: calls.Callee) -> bool:
        """A call to what has hardly run is left out, since it would end all that is known."""
        b = self.b
        has_run = b.planner.statistics.of(callee.sub)[1].reached
        return not has_run and not b.options.eager and b.may_bet(Bet.PATH)

    def decide_to_inline(self, callee: calls.Callee) -> bool:
        refusal = why_not_inline(self.b, callee, self.flow_of)
        self.b.decisions.could_be_better |= refusal == FRUGAL
        self.b.decisions.inlinings.append(
            Inlining(self.b.at.place, str(callee.sub), callee.sub, refusal)
        )
        return not refusal

    def inline(self, walk: Walk, callee: calls.Callee) -> None:
        b, at = self.b, self.b.at
        checkpoint(b)  # the callee's guards need no frame of their own, until an effect
        defer(b, Deferred.SITE)
        waiting = (*at.frame.waiting, live_slots(b, at.step.kept_by_caller))
        frame = Activation(
            callee.sub, at.frame.offset + at.step.row + callee.skipped, at.places, waiting
        )
        b.decisions.depth = max(b.decisions.depth, len(waiting))
        self.use_slots(enumerate(callee.slots))
        self.run(Walk(frame, self.flow_of(callee.sub), (walk, at)), 0)

    def restart(self, walk: Walk, callee: calls.Callee) -> None:
        """A sub's tail call to itself is a loop."""
        self.poll()
        self.count_for_log(is_turn=True)
        for kind in Deferred.SITE, Deferred.RETURN, Deferred.CALL:
            defer(self.b, kind)
        self.use_slots(enumerate(callee.slots))
        self.go(walk, 1)
