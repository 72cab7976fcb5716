"""Walks a unit's steps with what is known of their values, and builds the SSA graph.

Whatever the log hasn't seen is left out, behind a guard. Errors and throws always go back to the
interpreter, so compiled code has no exception edges.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from interp.bytecode import ops
from interp.bytecode.liveness import slots_in
from interp.bytecode.steps import StepSpec
from interp.lowering import address
from interp.lowering.types import offset_of, size_of
from interp.machine.subs import LoadedSub
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL
from interp.native.registry import OP_FUNCTIONS, Writes
from interp.native.state.code import StepHooks
from interp.native.state.thread import NO_LIMIT, Thread
from interp.native.state.units import REGISTER_PARAMETERS, Deferred
from interp.native.types import Type
from jit.ir import graph as ir
from jit.ir.graph import (
    ALLOCATION,
    BOOL,
    BOXED,
    CALL_NAMES,
    EVERYTHING,
    VOID,
    WORD,
    Activation,
    Node,
)
from jit.plan.planner import raw_form
from jit.records import KNOWN_PATH, Inlining, Place
from jit.specialise.builder import Builder, Context
from jit.specialise.conversions import convert, literal
from jit.specialise.flow import ControlFlow
from jit.specialise.inlining import why_not_inline
from jit.specialise.merging import close_loop, join, open_loop, seal_loop
from jit.specialise.ops import arithmetic, calls
from jit.specialise.ops.table import slow_path, specialise
from jit.specialise.runtime_calls import thread_field
from jit.specialise.state import Loop, State

MAX_STEPS = 3000


class TooBig(Exception):
    """The unit is past the size budget. Its loops can still be compiled one by one."""


class Walk:
    """The progress through one logical frame's steps."""

    def __init__(self, frame: Activation, flow: ControlFlow, caller: "Walk | None") -> None:
        self.frame, self.flow, self.caller = frame, flow, caller
        self.arrived: dict[int, list[State]] = defaultdict(list)
        self.loops: dict[int, Loop] = {}


class Specialiser(Builder):
    def __init__(self, context: Context, flows: dict[Any, ControlFlow]) -> None:
        super().__init__(context)
        self.flows = flows
        self.call_guards: list[Node] = []  # of the depth, and of the native stack

    def build(self) -> None:
        entry = self.plan.entry
        start = entry.sub.steps[entry.step].target if entry.step else 0
        for position in range(REGISTER_PARAMETERS):  # the runtime checks these
            reps = self.plan.signature.parameters
            self.speculation(
                f"parameter {position}", reps[position] if position < len(reps) else ""
            )
        self.places = (Place(entry.sub, start),)
        self.load_frame(start)
        deepest = None if entry.step else self.prologue()
        self.walk = Walk(self.frame, self.flow_of(entry.sub, start, True), None)
        self.run(start)
        if deepest:
            deepest.data = self.depth * size_of(Frame)
        for guard, needed in zip(self.call_guards, (self.makes_calls, self.waits), strict=False):
            if not needed:
                self.blocks[0].nodes.remove(guard)

    def load_frame(self, start: int) -> None:
        entry, reps = self.plan.entry, self.plan.signature.parameters
        variables = self.state.variables
        for slot in slots_in(entry.sub.steps[start].live):
            in_register = slot < len(reps)
            op, rep = ("parameter", reps[slot]) if in_register else ("slot", BOXED)
            variables[0, slot] = self.emit(op, rep, data=slot)
        seen = self.planner.statistics.at(entry).types
        for (_, slot), node in list(variables.items()) if entry.step else ():
            if raw_form(seen[slot]) != BOXED and self.trusts(f"slot {slot}"):
                variables[0, slot] = convert(self, node, raw_form(seen[slot]), f"slot {slot}")

    def prologue(self) -> Node:
        """One poll covers every call that the unit makes or inlines."""
        deepest = self.emit("frame", WORD, data=0)
        for test in (
            self.compare("ult", deepest, thread_field(self, "frame_limit")),
            self.compare("ugt", self.emit("stack", WORD), thread_field(self, "native.limit")),
        ):
            self.guard(test, "planned", "")
            self.call_guards.append(self.state.block.nodes[-1])
        self.state.checkpoint = None  # going back to `enter` would enter this code again
        return deepest

    def flow_of(self, sub: LoadedSub, start: int, outermost: bool) -> ControlFlow:
        if (sub, outermost) not in self.flows:
            seen, everything = self.planner.statistics.of(sub), not self.plan.speculates
            first, last = (start, self.plan.last_step) if outermost else (0, len(seen))
            itself = [(Type.CLOSURE, address(sub.code))]
            restarts = {
                number
                for number, step in enumerate(sub.steps if outermost and not start else ())
                if step.op is ops.TAIL_CALL and seen[number].callees == itself
            }

            def wanted(number: int) -> bool:
                if self.options.eager and self.unwarmed:  # leave loops to be watched, and then OSR
                    return sub.steps[number].op is not ops.LOOP
                ran = everything or seen[number].reached or number == start
                return first <= number <= last and ran

            self.flows[sub, outermost] = ControlFlow(sub, start, wanted, restarts)
        return self.flows[sub, outermost]

    @property
    def unwarmed(self) -> bool:
        return not self.plan.entry.step and not self.planner.statistics.at(self.plan.entry).reached

    def run(self, start: int) -> None:
        walk = self.walk
        walk.arrived[start].append(self.state)
        frame, flow = walk.frame, walk.flow
        for number in flow.order:
            if not (states := walk.arrived.pop(number, None)):
                continue
            step = frame.sub.steps[number]
            self.walk, self.frame = walk, frame
            self.places, self.hooks_ran = (*frame.callers, Place(frame.sub, number)), ()
            for state in states if flow.bodies else ():
                state.loops = tuple(
                    loop for loop in state.loops if loop.depth < frame.depth or number in loop.body
                )
            self.state = states[0]
            if len(states) > 1:
                join(self, states, step.live)
            if number in flow.bodies:
                walk.loops[number] = open_loop(self, flow.bodies[number])
            self.size += step.op.name not in ("move", "nop", "jump")
            if self.size > MAX_STEPS:
                raise TooBig(f"it has more than the {MAX_STEPS:,} steps that one unit may have")
            self.planner.check_wanted()
            self.build_step(step)
        for loop in walk.loops.values():
            seal_loop(self, loop)

    def build_step(self, step: StepSpec) -> None:
        depth, name, number = self.frame.depth, step.op.name, self.place.step
        self.before_step(step)
        variables = self.state.variables
        inputs = self.inputs[self.places] = [
            literal(self, source[0])
            if type(source) is tuple
            else variables.get((depth, source), self.nil)
            for source in step.inputs
        ]
        if name in ("enter", "nop"):
            self.go(number + 1, transfers=name == "enter")
        elif name in ("jump", "loop"):
            if name == "loop":
                self.poll()
            self.go(step.target)
        elif name == "ret":
            self.ret(inputs[0])
        elif name == "throw":
            self.leave()
        else:
            walk, places = self.walk, self.places
            for outcome in specialise(self, step, inputs):
                if name in CALL_NAMES:
                    self.make_call(step, inputs, outcome)
                elif step.target >= 0:
                    self.branch(step, outcome)
                else:
                    self.assign(step, outcome or slow_path(self, step, inputs))
                self.walk, self.frame, self.places = walk, walk.frame, places

    # Hooks and polls

    def owe_hook(self, kind: int) -> None:
        if self.hooks.call if kind == Deferred.CALL else self.hooks.ret:
            self.owe(kind)

    def before_step(self, step: StepSpec) -> None:
        hooks, calling = self.hooks, step.op.is_call
        self.makes_calls |= calling
        if self.options.stress_deopt and step.op.name not in ("enter", "move") and self.size > 1:
            self.guard(self.emit("stress", BOOL), "planned", "")
        if (calling or step.op is ops.LOOP) and self.machine.thread.max_ops != NO_LIMIT:
            self.pay()
            self.checkpoint(here=True)
            spent, allowed = thread_field(self, "ops"), thread_field(self, "max_ops")
            self.guard(self.compare("slt", spent, allowed), "planned", "")
        if step.op is ops.ENTER:
            self.owe_hook(Deferred.CALL)
            if not self.frame.depth:  # or else every path would have a copy
                self.pay()
        elif hooks.watches_steps:
            flags = self.place.sub.step(self.place.step).info.hooks
            if flags & StepHooks.CHECK and self.has_allocated:
                self.has_allocated = False
                join(self, self.safepoint(), -1)
            for name, flag in (("block", StepHooks.BLOCK), ("line", StepHooks.LINE)):
                if flags & flag:
                    self.pay()
                    self.effect("hook", VOID, self.native_step(), data=(name, self.frame.depth))
                    self.hooks_ran = self.places

    def safepoint(self) -> list[State]:
        """Collect if that has been asked for. Gives the states that go on, with and without."""
        self.pay()
        tripped = self.compare("eq", thread_field(self, "frame_limit"), 0)
        collecting, carrying_on = self.finish("branch", tripped, data=False, ways=2)
        self.state = collecting
        self.effect("poll", VOID).exit = self.frame_state()
        self.kill("young")
        for loop in collecting.loops:
            loop.has_safepoint = True
        return [carrying_on, collecting]

    def poll(self) -> None:
        """A loop that doesn't allocate is polled only to be stopped, so it needs no safepoint."""
        kills = self.state.loops[-1].kills if self.state.loops else {ALLOCATION}
        if ALLOCATION in kills or EVERYTHING in kills:
            join(self, self.safepoint(), -1)
        else:
            self.guard(self.compare("ne", thread_field(self, "frame_limit"), 0), "planned", "")

    # Control

    def go(self, number: int, transfers: bool = True) -> None:
        """Go on at another step of the current frame."""
        walk, sub, edge = self.walk, self.frame.sub, (self.place.step, number)
        if transfers and self.hooks.counts and sub.steps[number].first >= 0:
            with self.at(number):
                self.owe(Deferred.ARRIVAL)
        if edge in walk.flow.back_edges:
            close_loop(self, walk.loops[number])
        elif number in walk.flow.successors and edge not in walk.flow.tangled:
            walk.arrived[number].append(self.state)
        else:
            with self.at(number):
                self.leave("path" if self.unseen(number) else "planned", KNOWN_PATH)

    def unseen(self, number: int) -> bool:
        """Whether a step is left out of the unit only because it hasn't run yet."""
        if number in self.walk.flow.successors or self.unwarmed:
            return False
        start = self.walk.flow.order[0]
        return bool(self.frame.depth) or start <= number <= self.plan.last_step

    def branch(self, step: StepSpec, test: Node) -> None:
        following = self.place.step + 1
        ways = (
            {True: step.target, False: following}
            if step.when
            else {True: following, False: step.target}
        )
        if test.op == "constant":
            return self.go(ways[test.data])
        for outcome in ways:
            if self.unseen(ways[not outcome]) and not self.unseen(ways[outcome]):
                self.guard(test if outcome else self.negated(test), "path", KNOWN_PATH)
                arithmetic.learn_from_branch(self, test, outcome)
                return self.go(ways[outcome])
        body = self.state.loops[-1].body if self.state.loops else ()
        staying = [outcome for outcome, number in ways.items() if number in body]
        likely = (
            staying[0]
            if len(staying) == 1 and self.state.loops[-1].depth == self.frame.depth
            else None
        )
        states = self.finish("branch", test, data=likely, ways=2)
        for state, outcome in zip(states, ways, strict=True):
            self.state = state
            arithmetic.learn_from_branch(self, test, outcome)
            self.go(ways[outcome])
        return None

    def assign(self, step: StepSpec, result: Node) -> None:
        if step.dst >= 0:
            self.state.variables[self.frame.depth, step.dst] = result
        following = self.place.step + 1
        if (
            result.op == "call_runtime"
            and step.op in OP_FUNCTIONS
            and Writes.ANYTHING in OP_FUNCTIONS[step.op].effects.writes
        ):
            broken = self.emit("thread_flag", BOOL, data=offset_of(Thread, "broken"))
            with self.at(following):
                self.guard(self.negated(broken), "planned", "")
        self.go(following, transfers=step.op.is_call)

    @contextmanager
    def at(self, number: int) -> Iterator[None]:
        """Build as if at another step of this frame."""
        places, self.places = self.places, (*self.frame.callers, Place(self.frame.sub, number))
        yield
        self.places = places

    def ret(self, result: Node) -> None:
        frame, walk = self.frame, self.walk
        if walk.caller is None:
            result = convert(self, result, self.plan.signature.result, "result")
            if result.rep == ir.INT:
                self.guard(self.compare("ne", result, FAIL), "result", "another integer")
        self.owe_hook(Deferred.RETURN)
        if walk.caller is None:
            self.pay()
            self.finish("return", result)
            return
        state = self.state
        state.variables = {k: v for k, v in state.variables.items() if k[0] != frame.depth}
        state.loops = tuple(loop for loop in state.loops if loop.depth < frame.depth)
        self.walk, self.frame, self.places = walk.caller, frame.parent, frame.callers
        self.assign(self.place.sub.steps[self.place.step], result)

    # Calls

    def make_call(self, step: StepSpec, row: list[Node], outcome: calls.Outcome) -> None:
        if isinstance(outcome, Node):
            self.assign(step, outcome)
        elif step.op is ops.TAIL_CALL:
            restarts = self.place.step in self.walk.flow.restarts
            if outcome and restarts and outcome.sub is self.frame.sub and outcome.skipped:
                self.restart(outcome)
            else:
                self.leave()  # the interpreter is the trampoline
        elif outcome and not (refusal := why_not_inline(self, outcome, self.flow_of)):
            self.inlinings.append(Inlining(self.place, outcome.sub.sub.name, outcome.sub, ""))
            self.inline(step, outcome)
        else:
            if outcome:
                self.inlinings.append(
                    Inlining(self.place, outcome.sub.sub.name, outcome.sub, refusal)
                )
            result = outcome and calls.call_directly(self, outcome)
            self.assign(step, result or calls.call_slowly(self, row))

    def bind(self, callee: calls.Callee) -> None:
        slots = [*callee.arguments, *filter(None, [callee.closure])]
        self.state.variables.update({(self.frame.depth, at): node for at, node in enumerate(slots)})

    def inline(self, step: StepSpec, callee: calls.Callee) -> None:
        self.checkpoint()  # the callee's guards need no frame of their own, until an effect
        self.note_call_site()
        offset = self.frame.offset + step.inputs[0] + callee.skipped  # type: ignore[operator]
        self.frame = Activation(callee.sub, self.places, offset, self.frame)
        self.depth = max(self.depth, self.frame.depth)
        self.bind(callee)
        self.walk = Walk(self.frame, self.flow_of(callee.sub, 0, False), self.walk)
        self.run(0)

    def restart(self, callee: calls.Callee) -> None:
        """A sub's tail call to itself is a loop."""
        self.poll()
        self.note_call_site()
        self.owe_hook(Deferred.RETURN)
        self.owe_hook(Deferred.CALL)
        self.bind(callee)
        self.go(1)
