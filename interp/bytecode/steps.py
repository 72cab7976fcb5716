"""Turns a verified sub's stack code into steps, which is what both tiers run.

The verifier gives each stack value a fixed depth, so it can have a fixed slot in the frame, and a
step names its operands' slots. `load a`, `push 1`, `add`, `store b` is then one step. A frame holds
the parameters, the running closure, the other locals, and the stack.

Counts still describe ops. A *run* is the ops from a place where control arrives up to the next op
that transfers it. Arriving at a step charges the whole run, and a step that fails refunds the rest.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

from interp.bytecode import ops
from interp.bytecode.program import Sub
from interp.bytecode.verifier import Flow

BRANCHES = (ops.JUMP_IF_FALSE, ops.JUMP_IF_TRUE)

NEVER_STOP = (ops.MOVE, ops.NOP, ops.JUMP, ops.BRANCH)  # so they need no reference map

# These only say where values are, or where control goes.
_REARRANGING = {op for op in ops.OPS.values() if not (op.computes or op.transfers)} | {ops.JUMP}

Source = int | tuple[Any]  # a slot, or a constant in a tuple


class StepSpec:
    """A step as the host sees it. The loader lays it out as a `Step` for the interpreter."""

    __slots__ = (
        *("catch", "charge", "dst", "fallback", "first", "index", "inputs", "live", "op"),
        *("operand", "others", "refund", "target", "way", "when"),
    )

    def __init__(self, op: ops.Op, index: int, inputs: list[Source], operand: Any = None) -> None:
        self.op = op
        self.index = index  # of the op that can fail, or else the nearest
        self.inputs = inputs
        self.operand = operand  # the op's; on a catch, the slot for the thrown value
        self.dst = -1
        self.target = -1  # a step's number
        self.when = True  # go to the target when the test gives this
        self.others: Sequence[int] = ()  # more steps that it may go to, if it is a table
        self.way = -1  # on a jump that `split_branches` added, which of the branch's ways it is
        self.catch = -1  # the step that a throw from here goes to
        self.fallback = -1  # the step that an error goes to instead, with nothing thrown
        self.first = -1  # the op where the run starts, if control arrives here
        self.charge = 0
        self.refund = 0
        self.live = 0  # a bit for each slot that may be read from here on

    @property
    def falls_through(self) -> bool:
        """A tail call does, to a `ret`: a built-in has no frame to take over, and returns."""
        return self.op.falls_through or self.op is ops.TAIL_CALL

    @property
    def kept_by_caller(self) -> int:
        """The slots that stay live during a call. Its row becomes the callee's."""
        return self.live & (1 << self.row) - 1

    @property
    def row(self) -> int:
        return cast(int, self.inputs[0])

    @property
    def catches(self) -> bool:
        """Whether it leads a throw to its handler. Such steps come last, and stand for no op."""
        op = self.op
        return op is ops.CATCH or (op.operand is ops.LABEL and self.operand is not None)

    @property
    def has_constant(self) -> bool:
        """Only the last input can be one."""
        return bool(self.inputs) and type(self.inputs[-1]) is tuple


def handler_name(name: str, constant: bool = False, when: bool | None = None) -> str:
    """The symbol of the interpreter's code for a step: with a constant, or a branch, folded in."""
    return f"step.{name}" + ".constant" * constant + ("" if when is None else f".if_{when}".lower())


def slot_of_local(sub: Sub, local: int) -> int:
    return local + (local >= sub.arity)


def slot_name(sub: Sub, slot: int) -> str:
    if slot == sub.arity:
        return "(closure)"
    local = slot - (slot > sub.arity)
    return sub.locals[local] if local < len(sub.locals) else f"(stack {local - len(sub.locals)})"


def local_slots(sub: Sub) -> int:
    """A bit for the slot of each parameter and local."""
    return (1 << len(sub.locals) + 1) - 1 & ~(1 << sub.arity)


def frame_size(sub: Sub, flow: Flow) -> int:
    return len(sub.locals) + flow.max_depth + 3  # the closure, and room for `swap` and a result


def translate(
    sub: Sub,
    flow: Flow,
    fold: bool = True,
    counts: bool = False,
    constant_name: Callable[[Sub], str] = repr,
) -> list[StepSpec]:
    """Without `fold`, each op is one step or more, and the stack's slots are always up to date.

    If nothing `counts`, folding may skip an arrival. A `constant` is kept in a global, by its name.
    """
    return _Translation(sub, flow, fold, counts, constant_name).steps


class _Translation:
    def __init__(
        self, sub: Sub, flow: Flow, fold: bool, counts: bool, constant_name: Callable[[Sub], str]
    ) -> None:
        self.sub, self.code, self.flow, self.fold = sub, sub.code, flow, fold
        self.counts, self.constant_name = counts, constant_name
        self.base = len(sub.locals) + 1
        self.labels = {each.operand for each in sub.code if each.op.operand is ops.LABEL}
        self.tries = [*flow.tries[:-1], -1]  # running off the end can't throw
        self.steps = [StepSpec(ops.ENTER, 0, [])]
        self.stack: list[Source] = []  # where each value is, until it must be in its own slot
        self.arrivals: dict[int, int] = {}  # op -> step
        self.pending = 0  # the op that starts a run whose first step isn't made yet, or -1
        self.jumps: list[tuple[StepSpec, int]] = []
        self.tried: dict[int, list[StepSpec]] = {}
        self.at = -1  # the last op that has been taken into a step
        self.translate_ops()
        self.add_catches()
        for step, label in self.jumps:
            step.target = self.arrivals[label]
        self.set_charges()

    def emit(self, op: ops.Op, index: int, inputs: list[Source], operand: Any = None) -> StepSpec:
        step = StepSpec(op, index, inputs, operand)
        if self.pending >= 0:
            self.arrivals[self.pending] = len(self.steps)
            step.first, self.pending = self.pending, -1
        if self.tries[index] >= 0:
            self.tried.setdefault(self.tries[index], []).append(step)
        self.steps.append(step)
        return step

    def move(self, dst: int, source: Source) -> None:
        self.emit(ops.MOVE, self.index, [source]).dst = dst

    def settle(self, start: int = 0, only: int | None = None) -> None:
        """Put values in their own slots: all from `start` up, or those that copy one local."""
        slot = self.base + start
        for source in self.stack[start:]:
            if source != slot and (only is None or source == only):
                self.emit(ops.MOVE, self.index, [source]).dst = self.stack[slot - self.base] = slot
            slot += 1

    def translate_ops(self) -> None:
        code, stack, labels, depths = self.code, self.stack, self.labels, self.flow.depths
        arity, fold = self.sub.arity, self.fold
        for index, instruction in enumerate(code):
            if index <= self.at or depths[index] < 0:
                continue
            op, operand = instruction.op, instruction.operand
            made = 0 if fold else len(self.steps)
            if index in labels:
                self.arrive(index)
            self.index = self.at = index
            if op is ops.LOAD:
                stack.append(operand if operand < arity else operand + 1)
            elif op is ops.PUSH:
                stack.append((operand,))
            elif op in _REARRANGING:
                self.rearrange(index, op, operand)
            elif op is ops.ONCE:
                self.constant(index, operand)
            else:
                self.operate(index, op, operand)
            if not op.falls_through:
                stack.clear()
            elif not fold:
                self.settle()
                if len(self.steps) == made:
                    self.emit(ops.NOP, index, [])
        if depths[-1] >= 0:
            if len(code) in labels:
                self.arrive(len(code))
            self.emit(ops.RET, len(code), [(None,)])

    def arrive(self, label: int) -> None:
        self.index = max(label - 1, 0)
        self.settle()
        if 0 <= self.pending < label:
            self.emit(ops.NOP, self.index, [])
        self.pending = label
        self.stack[:] = range(self.base, self.base + self.flow.depths[label])

    def rearrange(self, index: int, op: ops.Op, operand: Any) -> None:
        stack = self.stack
        if op is ops.STORE:
            source, slot = stack.pop(), slot_of_local(self.sub, operand)
            if slot in stack:
                self.settle(only=slot)
            self.move(slot, source)
        elif op is ops.POP:
            stack.pop()
        elif op is ops.DUP or op is ops.OVER:
            stack.append(stack[-op.pops])
        elif op is ops.PICK:
            stack.append(stack[-1 - operand])
        elif op is ops.THIS_CLOSURE:
            stack.append(self.sub.arity)
        elif op is ops.SWAP:
            self.settle(len(stack) - 2)
            top = self.base + len(stack) - 1
            for dst, source in ((top + 1, top), (top, top - 1), (top - 1, top + 1)):
                self.move(dst, source)
        else:
            self.settle()
            if op is ops.JUMP:
                self.jump(index, operand, operand <= index)

    def jump(self, index: int, label: int, backward: bool) -> StepSpec:
        step = self.emit(ops.LOOP if backward else ops.JUMP, index, [])
        self.jumps.append((step, label))
        return step

    def operate(self, index: int, op: ops.Op, operand: Any) -> None:
        code, stack = self.code, self.stack
        depth = len(stack) - (code[index].pops if op.repeats else op.pops)
        if op.takes_row:
            self.settle(depth)
        inputs = stack[depth:]
        if inputs:
            del stack[depth:]
            position = 0
            for source in () if op.takes_row or op is ops.RET else inputs:
                if type(source) is tuple and not (position == 1 and op.takes_constant):
                    inputs[position] = self.base + depth + position
                    self.move(self.base + depth + position, source)
                position += 1
        elif op.operand is ops.CAPTURE:
            inputs = [self.sub.arity]
        if op.names_global:
            operand = self.sub.global_name(operand)
        after = index + 1
        follower = code[after].op if after < len(code) and after not in self.labels else None
        if follower is ops.JUMP_IF_OK:
            return self.attempt(op, index, inputs, operand, code[after].operand)
        follower = follower if self.fold else None  # it may join this op's step
        if op.operand is ops.LABEL:
            self.branch(ops.BRANCH, index, inputs, op is ops.JUMP_IF_TRUE, operand)
        elif op is ops.JUMP_TABLE:
            self.table(index, inputs, operand)
        elif op.compares and follower in BRANCHES:
            self.at, when = after, follower is ops.JUMP_IF_TRUE
            self.branch(op, index, inputs, when, code[after].operand).operand = operand
        elif follower is ops.STORE and op.pushes:
            self.at, slot = after, slot_of_local(self.sub, code[after].operand)
            if slot in stack:
                self.settle(only=slot)
            self.emit(op, index, inputs, operand).dst = slot
        else:
            step = self.emit(op, index, inputs, operand)
            if op.pushes or op is ops.TAIL_CALL:
                step.dst = self.base + depth
                stack.append(step.dst)
        if op is ops.TAIL_CALL:
            self.emit(ops.RET, index, [self.base + depth])
        elif op.is_call:
            self.pending = index + 1

    def branch(
        self, op: ops.Op, index: int, inputs: list[Source], when: bool, label: int
    ) -> StepSpec:
        if self.stack:
            self.settle()
        step = self.emit(op, index, inputs)
        if label > self.at:
            step.when = when
            self.jumps.append((step, label))
        else:  # every back edge is a `loop` step
            step.when = not when
            self.jump(self.at, label, True)
            self.jumps.append((step, self.at + 1))
        self.pending = self.at + 1
        return step

    def table(self, index: int, inputs: list[Source], count: int) -> None:
        """Each entry becomes one step, so the table's step can find them by number."""
        self.settle()
        step = self.emit(ops.JUMP_TABLE, index, inputs, count)
        step.others = range(len(self.steps) + 1, len(self.steps) + count + 1)
        self.labels.update(range(index + 1, index + count + 2))

    def attempt(
        self, op: ops.Op, index: int, inputs: list[Source], operand: Any, label: int
    ) -> None:
        """An op and its `jump_if_ok`. A store or a branch at the label may join the op's step."""
        code, stack = self.code, self.stack
        self.settle()
        step, self.at = self.emit(op, index, inputs, operand), index + 1
        step.dst = self.base + len(stack) if op.pushes else -1
        may_join = self.fold and not self.counts and op.pushes and self.at < label < len(code)
        follower = code[label] if may_join else None
        if follower and follower.op is ops.STORE:
            step.dst, label = slot_of_local(self.sub, follower.operand), label + 1
        elif follower and follower.op in BRANCHES and op.compares and follower.operand > label:
            step.dst, step.when, label = -1, follower.op is ops.JUMP_IF_TRUE, label + 1
            self.jumps.append((step, follower.operand))
        self.labels.add(label)
        self.jump(self.at, label, label <= self.at)
        step.fallback, self.pending = len(self.steps), self.at + 1
        stack += inputs if op.operand is not ops.CAPTURE else ()
        if not self.fold:  # this path needs a step for the `jump_if_ok` too
            self.emit(ops.NOP, self.at, [])

    def constant(self, index: int, maker: Sub) -> None:
        """Read a global, and if there is none yet, call the sub and keep its result there."""
        self.settle()
        name, slot = self.constant_name(maker), self.base + len(self.stack)
        read = self.emit(ops.LOAD_GLOBAL, index, [], name)
        self.jump(index, index + 1, False)
        read.dst, read.fallback = slot, len(self.steps)
        self.emit(ops.CLOSURE, index, [], maker).dst = slot
        self.emit(ops.CALL, index, [slot], 0).dst = slot
        self.emit(ops.STORE_GLOBAL, index, [slot], name)
        self.jump(index, index + 1, False)
        self.labels.add(index + 1)
        self.stack.append(slot)

    def add_catches(self) -> None:
        """A `try` has a `catch` step, and then a jump. A `finally` has only the jump."""
        last: dict[int, int] = {}  # for each of them, the last op inside it, at any depth
        for start in sorted(self.tried, key=lambda it: -self.tried[it][-1].index):
            inside = self.tried[start][-1].index
            while start >= 0 and start not in last:
                last[start], start = inside, self.tries[start]
        landings = {-1: -1}
        for start, inside in last.items():
            op, label = self.code[start][:2]
            landings[start], slot = len(self.steps), self.base + self.flow.depths[start]
            if op is ops.TRY:
                self.steps.append(StepSpec(ops.CATCH, start, [slot], slot))
                self.steps[-1].dst = slot
                self.tried.setdefault(self.tries[start], []).append(self.steps[-1])
            self.steps.append(StepSpec(ops.LOOP if label <= inside else ops.JUMP, start, [], slot))
            self.jumps.append((self.steps[-1], label))
        for start, covered in self.tried.items():
            for step in covered:
                step.catch = landings[start]

    def set_charges(self) -> None:
        ends: list[int] = []  # for each op, the one after its run
        for end in [after for after, each in enumerate(self.code, 1) if each.op.transfers]:
            ends += [end] * (end - len(ends))
        ends += [len(self.code)] * (len(self.code) + 1 - len(ends))
        for step in self.steps[1:]:
            if step.first >= 0:
                step.charge = ends[step.first] - step.first
            skipped = ends[step.index] - step.index - 1
            if skipped > 0 and step.op is not ops.LOOP:
                step.refund = skipped
