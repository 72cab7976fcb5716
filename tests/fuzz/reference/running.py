"""Frames, calls and control."""

import gc
import io
import math
from collections import defaultdict
from copy import copy
from typing import NamedTuple

from interp.bytecode.ops import NONE
from tests.fuzz.reference.classes import NOT_A_SUPERCLASS, new
from tests.fuzz.reference.library import builtins
from tests.fuzz.reference.operations import SIMPLE
from tests.fuzz.reference.rules import Rules
from tests.fuzz.reference.threads import Group
from tests.fuzz.reference.values import (
    Bound,
    Builtin,
    Class,
    Closure,
    Error,
    List,
    Pending,
    Stop,
    Throw,
    TooBig,
    a_list,
    bounded,
    fail,
    full_name,
    need,
    pending_for,
    show,
    truthy,
    whole,
)

MAX_ARGUMENTS = 255
MAX_DEPTH = 200_000
MAX_NESTING = 200
OP_LIMIT = "(op limit)"
CALLS = ("call", "tail_call", "call_list", "invoke", "invoke_super", "resume", "yield")


class Lines(bytes):
    """The output of threads that ran at once, which may come in any order."""

    def __eq__(self, other):
        return sorted(self.split(b"\n")) == sorted(other.split(b"\n"))

    __ne__, __hash__ = object.__ne__, None


class Outcome(NamedTuple):
    output: bytes
    error: bytes | str | None  # what was thrown and not caught, OP_LIMIT, or `(exit N)`
    trace: list[tuple[str, int]]  # subs and lines, innermost first
    ops: int | None
    stderr: bytes = b""


def check_count(fewest, most, given):
    if not fewest <= given <= most:
        fail("Expected %1 arguments but got %2.", fewest if given < fewest else most, given)


def fit(sub, arguments, receivers):
    """The values of a sub's parameters."""
    named = sub.arity - sub.has_rest
    fewest, most = named - len(sub.defaults), math.inf if sub.has_rest else named
    check_count(fewest - receivers, most - receivers, len(arguments) - receivers)
    given = arguments[:named]
    return given + sub.defaults[len(given) - fewest :] + [List(arguments[named:])] * sub.has_rest


class Frame:
    __slots__ = ("at", "closure", "code", "locals", "next", "stack", "sub", "tries")

    def __init__(self, closure, arguments, receivers=0):
        sub = self.sub = closure.sub
        self.code, self.closure, self.stack, self.tries = sub.code, closure, [], []
        self.locals = fit(sub, arguments, receivers) + [None] * (len(sub.locals) - sub.arity)
        self.at = self.next = 0

    @property
    def op_name(self):
        return self.code[self.at].op.name

    @property
    def place(self):
        return self.sub, self.code[self.at].line


class Run:
    def __init__(self, program, max_ops=math.inf, input=b""):
        self.max_ops, self.input = max_ops, io.BytesIO(input)
        self.output, self.stderr = bytearray(), bytearray()
        self.group = Group()
        self.begin_thread()
        self.globals = self.builtins | {f"builtin::{it.name}": it for it in self.builtins.values()}
        for sub in program.subs:
            if sub.is_global and sub.namespace == "builtin":
                first = self.globals.setdefault(f"builtin::{sub.name}", Closure(sub, []))
                self.globals.setdefault(sub.name, first)
            elif sub.is_global:
                self.globals[full_name(sub, sub.name)] = Closure(sub, [])

    def begin_thread(self):
        self.frames, self.nesting, self.ops, self.builtins = [], 0, 0, builtins(self)
        self.resumes = []  # the nesting at which each running coroutine was resumed
        self.globals, self.constants, self.languages = {}, {}, defaultdict(Rules)
        self.classes, self.library = {}, {}  # those that it has exchanged, and the globals it sent
        self.group.runs.append(self)

    def for_thread(self):
        other = copy(self)
        other.begin_thread()
        return other

    def rules_in(self, frame):
        return self.languages[frame.sub.namespace.partition("::")[0]]

    def begin(self, callee, arguments, rules=None):
        """Give the frame that a call needs, or else its result."""
        match callee:
            case Closure():
                return Frame(callee, arguments)
            case Bound(receiver, method):
                return Frame(method, [receiver, *arguments], 1)
            case Class(_, {"init": init}):
                return Frame(init, [new(callee), *arguments], 1)
            case Class():
                check_count(0, 0, len(arguments))
                return new(callee)
            case Builtin(name, function, expects, tests, optional):
                check_count(len(tests) - optional, len(tests), len(arguments))
                if not all(test(value) for test, value in zip(tests, arguments, strict=False)):
                    fail("%1() expects %2.", name.encode(), expects.encode())
                return function(*arguments)
        if bound := rules and rules.method_by("call", callee):
            return self.begin(bound, arguments)
        fail("Can only call functions and classes.")

    def call(self, callee, *arguments):
        """Run a call to its end."""
        self.check_depth()
        floor, begun = len(self.frames), self.begin(callee, list(arguments))
        if type(begun) is not Frame:
            return begun
        self.frames.append(begun)
        return self.finish(floor)

    def finish(self, floor):
        while True:
            try:
                return self.execute(floor)
            except Stop as stop:
                self.unwind(stop, floor)

    def unwind(self, stop, floor):
        if type(stop) is Error:
            stop = Throw(self.rules_in(self.frames[-1]).reword(stop))
        while len(self.frames) > floor:
            frame = self.frames[-1]
            while frame.tries and type(stop) is Throw:
                start, depth = frame.tries.pop()
                held = pending_for(stop, [*stop.trace, frame.place])
                is_finally = frame.code[start].op.name == "finally"
                if is_finally or held.tag is None:
                    frame.stack[depth:] = [held if is_finally else held.value]
                    frame.next = frame.code[start].operand
                    if frame.next > frame.at or self.ops < self.max_ops:
                        return
                    stop, frame.at = Stop(OP_LIMIT), start  # going back to a handler is a back edge
            stop.trace.append(frame.place)
            self.frames.pop()
        raise stop

    def check_depth(self):
        if len(self.frames) + self.nesting + len(self.resumes) >= MAX_DEPTH:
            fail("Stack overflow.")

    def check_limit(self):
        if self.ops >= self.max_ops:
            raise Stop(OP_LIMIT)

    def execute(self, floor):
        frames = self.frames
        while True:
            frame = frames[-1]
            if frame.next == len(frame.code):
                frame.stack.append(None)
            elif not self.step(frame):
                continue
            result = frames.pop().stack[-1]
            if len(frames) == floor:
                return result
            self.give_back(result)

    def give_back(self, result):
        caller = self.frames[-1]
        caller.stack.append(result)
        if caller.op_name == "constant":
            self.constants[caller.code[caller.at].operand] = result

    def step(self, frame):
        """Run one op. True if the frame has ended, with its result on top of its stack."""
        instruction, stack = frame.code[frame.next], frame.stack
        op, operand, name = instruction.op, instruction.operand, instruction.op.name
        frame.at = frame.next
        frame.next += 1
        self.ops += 1
        if name == "load":
            stack.append(frame.locals[operand])
        elif name == "store":
            frame.locals[operand] = stack.pop()
        elif name == "push":
            stack.append(operand)
        elif op.computes or name in CALLS:
            cut = len(stack) - (instruction.pops if op.repeats else op.pops)
            inputs, stack[cut:] = stack[cut:], ()
            if name in CALLS:
                return self.make_call(frame, name, operand, inputs)
            try:
                given = inputs if op.operand is NONE else [operand, *inputs]
                result = self.compute(frame, name, given)
            except Error:
                if frame.next == len(frame.code) or frame.code[frame.next].op.name != "jump_if_ok":
                    raise
                stack += inputs
                frame.next += 1
                self.ops += 1
            else:
                stack += [result] * op.pushes
        elif name in ("jump", "jump_if_ok"):
            self.jump(frame, operand)
        elif name in ("jump_if_true", "jump_if_false"):
            if truthy(stack.pop()) == (name == "jump_if_true"):
                self.jump(frame, operand)
        elif name == "jump_table":
            index = stack.pop()
            frame.next += int(index) if whole(index) and 0 <= index < operand else operand
        elif name == "pop":
            stack.pop()
        elif name in ("dup", "over", "pick"):
            stack.append(stack[-1 - {"dup": 0, "over": 1}.get(name, operand)])
        elif name == "swap":
            stack[-2:] = stack[-1], stack[-2]
        elif name == "this_closure":
            stack.append(frame.closure)
        elif name == "constant":
            if operand in self.constants:
                stack.append(self.constants[operand])
            else:
                self.make_call(frame, "call", 0, [Closure(operand, [])])
        elif name in ("try", "finally"):
            frame.tries.append((frame.at, len(stack)))
        elif name == "end_try":
            frame.tries.pop()
        elif name == "throw":
            raise Throw(stack.pop())
        else:
            assert name == "ret", name
        return name == "ret"

    def jump(self, frame, label):
        if label <= frame.at:
            self.check_limit()
        frame.next = label

    def compute(self, frame, name, inputs):
        """An op's result, if it has one. Its operand comes first among the inputs."""
        if name in SIMPLE:
            return SIMPLE[name](*inputs)
        if name.endswith("_global"):
            return self.use_global(name, full_name(frame.sub, inputs[0]), *inputs[1:])
        if name == "load_capture":
            return frame.closure.captures[inputs[0]]
        if name == "escape":
            if inputs[0] is None:
                fail("An escape's tag can't be nil.")
            return Pending(*inputs, [frame.place])
        if name == "print":
            self.output += show(*inputs) + b"\n"
            return bounded(self.output)
        return getattr(self.rules_in(frame), name)(*inputs)

    def use_global(self, name, variable, value=None):
        if name != "store_global" and variable not in self.globals:
            fail("Undefined variable '%1'.", variable.encode())
        if name != "load_global":
            self.globals[variable] = value
        return self.globals[variable]

    def make_call(self, frame, name, operand, inputs):
        self.check_limit()
        self.check_depth()
        rules, (callee, *arguments) = self.rules_in(frame), inputs
        if name == "invoke":
            callee, arguments = rules.invoke(operand[0], callee, arguments)
        elif name == "invoke_super":
            owner = need(Class, arguments.pop(), NOT_A_SUPERCLASS)
            callee, arguments = rules.send(operand[0], callee, arguments, owner)
        elif name in ("resume", "yield"):
            callee, arguments = self.builtins[name], inputs
        elif name == "call_list":
            if not a_list(inputs[1]) or len(inputs[1]) > MAX_ARGUMENTS:
                fail(f"Arguments must be a list of at most {MAX_ARGUMENTS} items.")
            arguments = [*inputs[1]]
        begun = self.begin(callee, arguments, rules)
        if type(begun) is not Frame:
            frame.stack.append(begun)
            return name == "tail_call"
        if name == "tail_call":
            self.frames.pop()
        self.frames.append(begun)
        return False

    def sort(self, items, *less):
        """A bottom-up merge sort. A guest can see the order of the comparisons."""

        def merge(left, right):
            merged = []
            while left and right:
                pair = right[0], left[0]
                first = self.call(*less, *pair) if less else SIMPLE["lt"](*pair)
                merged.append((right if truthy(first) else left).pop(0))
            return merged + left + right

        if self.nesting >= MAX_NESTING:
            fail("Stack overflow.")
        self.nesting += 1
        try:
            runs = [[item] for item in items] or [[]]
            while len(runs) > 1:
                runs = [merge(a, b) for a, b in zip(runs[::2], [*runs[1::2], []], strict=False)]
            items[:] = runs[0]
        finally:
            self.nesting -= 1


def run(program, max_ops=None, input=b""):
    state, error, trace = Run(program, math.inf if max_ops is None else max_ops, input), None, []
    gc.disable()  # it would scan a deep stack again and again
    state.group.turn.acquire()
    try:
        state.call(Closure(program.subs[0], []))
    except Throw as throw:
        held = pending_for(throw, throw.trace)
        error = show(held.value) if held.tag is None else b"Nothing caught the escape."
        trace = held.trace
    except Stop as stop:
        error, trace = stop.value, stop.trace if stop.value == OP_LIMIT else []
    except RecursionError:
        raise TooBig from None
    finally:
        gc.enable()
        try:
            ops = state.group.end(state.max_ops)
        finally:
            state.group.turn.release()
    trace = [(sub.name, line) for sub, line in trace if sub.namespace != "builtin"]
    output = (Lines if state.group.has_overlap else bytes)(state.output)
    return Outcome(output, error, trace, ops, bytes(state.stderr))
