"""Turns a verified sub's stack code into steps, which is what both tiers run.

The verifier gives each stack value a fixed depth, so it can have a fixed slot in the frame, and a
step names its operands' slots. `load a`, `push 1`, `add`, `store b` is then one step. A frame holds
the parameters, the running closure, the other locals, and the stack.

Counts still describe ops. A *run* is the ops from a place where control arrives up to the next op
that transfers it. Arriving at a step charges the whole run, and a step that fails refunds the rest.
"""

from typing import Any, cast

from interp.bytecode import ops
from interp.bytecode.program import Sub
from interp.bytecode.verifier import Flow

BRANCHES = (ops.JUMP_IF_FALSE, ops.JUMP_IF_TRUE)

NEVER_STOP = (ops.MOVE, ops.NOP, ops.JUMP, ops.BRANCH)  # so they need no reference map

# These only say where values are, or where control goes.
_REARRANGING = {ops.STORE, ops.POP, ops.DUP, ops.OVER, ops.SWAP, ops.TRY, ops.END_TRY, ops.JUMP}

Source = int | tuple[Any]  # a slot, or a constant in a tuple


class StepSpec:
    """A step as the host sees it. The loader lays it out as a `Step` for the interpreter."""

    __slots__ = (
        *("catch", "charge", "dst", "first", "index", "inputs", "live", "op", "operand"),
        *("refund", "target", "when"),
    )

    def __init__(self, op: ops.Op, index: int, inputs: list[Source], operand: Any = None) -> None:
        self.op = op
        self.index = index  # of the op that can fail, or else the nearest
        self.inputs = inputs
        self.operand = operand  # the op's; on a catch, the slot for the thrown value
        self.dst = -1
        self.target = -1  # a step's number
        self.when = True  # go to the target when the test gives this
        self.catch = -1  # the step that a throw from here goes to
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
        return self.op.operand is ops.LABEL and self.operand is not None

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


def translate(sub: Sub, flow: Flow, fold: bool = True) -> list[StepSpec]:
    """Without `fold`, each op is one step or more, and the stack's slots are always up to date."""
    return _Translation(sub, flow, fold).steps


class _Translation:
    def __init__(self, sub: Sub, flow: Flow, fold: bool) -> None:
        self.sub, self.code, self.flow, self.fold = sub, sub.code, flow, fold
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
        after = index + 1
        can_fold = self.fold and after < len(code) and after not in self.labels
        follower = code[after].op if can_fold else None  # it may join this op's step
        if op.operand is ops.LABEL:
            self.branch(ops.BRANCH, index, inputs, op is ops.JUMP_IF_TRUE, operand)
        elif op.compares and follower in BRANCHES:
            self.at = after
            self.branch(op, index, inputs, follower is ops.JUMP_IF_TRUE, code[after].operand)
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

    def branch(self, op: ops.Op, index: int, inputs: list[Source], when: bool, label: int) -> None:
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

    def add_catches(self) -> None:
        for start, covered in list(self.tried.items()):
            label = self.code[start].operand
            for step in covered:
                step.catch = len(self.steps)
            catch = StepSpec(ops.LOOP if label <= covered[-1].index else ops.JUMP, start, [])
            catch.operand = self.base + self.flow.depths[start]
            self.jumps.append((catch, label))
            self.steps.append(catch)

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
