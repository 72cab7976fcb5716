"""Makes a sub's steps, and lays them out in native memory for the interpreter."""

from collections.abc import Callable
from functools import cache
from typing import Any

from interp.bytecode import ops
from interp.bytecode.branches import split_branches
from interp.bytecode.liveness import find_live_slots, start_locals_as_nil
from interp.bytecode.program import Sub
from interp.bytecode.steps import NEVER_STOP, StepSpec, handler_name, local_slots, translate
from interp.lowering import address
from interp.lowering.types import row_format, size_of
from interp.machine.arena import writable
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.state.code import Code, Step, StepHooks, StepInfo, StepKind
from interp.native.state.globals import rule_numbers
from interp.native.types import TESTED_TYPES

STEP_SIZE, INFO_SIZE = size_of(Step), size_of(StepInfo)
STEP = row_format(Step, "info handler operand target unit countdown dst a b c inputs writes")
INFO = row_format(
    StepInfo,
    "live size kept code real_handler catch fallback index charge refund kind hooks follows",
)
MOVE_STEP = row_format(Step, "info handler operand dst a writes")
MOVE_INFO = row_format(StepInfo, "code real_handler catch index charge refund kind follows")
KINDS = {kind.name.lower(): int(kind) for kind in StepKind}


def constant_global(maker: int) -> str:
    """The name under which a `constant` op keeps what the sub with this number gave."""
    return f"(constant {maker})"


class Layout:
    """Serves one program. Its constants and globals exist already, so any thread may use this."""

    def __init__(
        self, machine: Machine, codes: dict[Sub, Code], allocate: Callable[[int], int]
    ) -> None:
        self.machine, self.codes, self._allocate = machine, codes, allocate
        self._warm_after = machine.thread.vm.tiering.warm_after
        # A program has few different ones, and each takes longer to work out than a whole step.
        self._traits, self._name = cache(self._find_traits), cache(self._find_name)
        self._bitmap = cache(machine.bitmap)

    def make(self, each: LoadedSub) -> tuple[list[StepSpec], int]:
        """Gives the steps, and the address of the first."""
        machine, sub, fold = self.machine, each.sub, not self.machine.hooks.op
        keeps_arrivals = bool(machine.hooks.counts or machine.hooks.branch)
        steps = translate(sub, each.flow, fold, keeps_arrivals, self.constant_name)
        if machine.hooks.branch:
            split_branches(steps)
        find_live_slots(steps, 0 if fold else local_slots(sub))
        start_locals_as_nil(steps, sub.arity)
        steps[0].live |= (1 << sub.arity) - 1  # after its poll, `enter` looks at even unused ones
        size = (len(steps) + 1) * STEP_SIZE + len(steps) * INFO_SIZE
        first = self._allocate(size + 63) + 63 & -64
        self._pack(each, steps, first, writable(first, size))
        return steps, first

    def constant_name(self, maker: Sub) -> str:
        return constant_global(self.codes[maker].number)

    def _pack(self, each: LoadedSub, steps: list[StepSpec], first: int, memory: memoryview) -> None:
        """The steps, a blank one, and then their infos."""
        machine, code = self.machine, address(each.code)
        hooked = hook_flags(machine, each, steps) if machine.hooks.watches_steps else None
        watch = machine.thread.vm.watch if hooked else 0
        targets = {step.target for step in steps}  # a catch needs no place: nothing runs into it
        info, wrote = (len(steps) + 1) * STEP_SIZE, 0
        constant, traits = machine.constant, self._traits
        move, move_kind, _, _, _ = traits(ops.MOVE, False, None)
        move_constant = traits(ops.MOVE, True, None)[0]
        word: int
        for number, step in enumerate(steps):
            op, live, dst = step.op, step.live, step.dst
            slots: list[Any] = step.inputs
            catch = first + step.catch * STEP_SIZE if step.catch >= 0 else 0
            follows = wrote and live & wrote != 0 and number not in targets
            if op is ops.MOVE and not hooked:  # most steps of a large literal, and few fields
                if type(source := slots[0]) is tuple:
                    handler, word, a = move_constant, constant(source[0]), 0
                else:
                    handler, word, a = move, 0, source
                MOVE_STEP.pack_into(
                    memory, number * STEP_SIZE, first + info, handler, word, dst, a, True
                )
                MOVE_INFO.pack_into(
                    memory,
                    info,
                    code,
                    handler,
                    catch,
                    step.index,
                    step.charge,
                    step.refund,
                    move_kind,
                    follows,
                )
                info, wrote = info + INFO_SIZE, 0
                continue
            target, operand = step.target, step.operand
            has_constant = type(slots[-1]) is tuple if slots else False
            when = step.when if target >= 0 else None
            handler, kind, countdown, stops, observes = traits(op, has_constant, when)
            if has_constant:
                word, slots = constant(slots[-1][0]), slots[:-1]
            elif operand is None:
                word = code if op is ops.ENTER else step.way if step.way > 0 else 0
            else:
                word = self._operand(op, operand)
            count = observed = len(slots)
            if op.takes_row:
                a, b, c, observed = slots[0] if slots else 0, count, 0, op.is_call
            elif count:
                a, b, c = slots[0], slots[1] if count > 1 else 0, slots[2] if count > 2 else 0
            else:
                a, b, c = operand if operand and op.operand is ops.LABEL else 0, 0, 0  # a catch's
            size = live.bit_length() if stops else 0
            hooks = hooked[number] if hooked else 0
            STEP.pack_into(
                memory,
                number * STEP_SIZE,
                first + info,
                watch if hooks else handler,
                word,
                first + target * STEP_SIZE,
                code if op is ops.RET else 0,  # as `callee`
                countdown,
                dst if dst > 0 else 0,
                a,
                b,
                c,
                observed if observes else 0,
                dst >= 0,
            )
            INFO.pack_into(
                memory,
                info,
                self._bitmap(live) if size else 0,
                size,
                a if a < size else size,
                code,
                handler,
                catch,
                first + step.fallback * STEP_SIZE if step.fallback >= 0 else 0,
                step.index,
                step.charge,
                step.refund,
                kind,
                hooks,
                follows,
            )
            wrote = 1 << dst if dst >= 0 and op is not ops.MOVE else 0
            info += INFO_SIZE

    def _find_traits(
        self, op: ops.Op, has_constant: bool, when: bool | None
    ) -> tuple[int, int, int, bool, bool]:
        """A step's handler, kind and countdown, whether it can stop, and whether it is observed."""
        name = "loop_counting" if op is ops.LOOP and self._warm_after else op.name
        symbol = handler_name(name, has_constant, when if op.falls_through else None)
        if symbol not in self.machine.library.addresses:
            raise NotImplementedError(f"the op '{name}' has no function marked @op")
        return (
            self.machine.library.addresses[symbol],
            KINDS.get(op.name, StepKind.OTHER),
            self._warm_after if op is ops.ENTER or op is ops.LOOP else 0,
            op not in NEVER_STOP,
            op is not ops.MOVE and op.operand is not ops.CAPTURE,
        )

    def _operand(self, op: ops.Op, operand: Any) -> int:
        kind = op.operand
        if op.choices:
            return TESTED_TYPES[operand] if op is ops.IS_TYPE else rule_numbers(operand)[0]
        if kind is ops.NAME or kind is ops.NAME_COUNT:
            return self._name(operand if kind is ops.NAME else operand[0], op.names_global)
        if kind is ops.SUB_NAME:
            return address(self.codes[operand])
        if kind is ops.CONSTANT:
            return self.machine.constant(operand)
        return operand if (kind is ops.CAPTURE or kind is ops.COUNT) and not op.is_call else 0

    def _find_name(self, name: str, is_global: bool) -> int:
        machine = self.machine
        return address(machine.globals[name]) if is_global else machine.constant(name.encode())


def hook_flags(machine: Machine, each: LoadedSub, steps: list[StepSpec]) -> list[int]:
    """For each step, which hooks run before it."""
    hooks, flags, line, index = machine.hooks, [], None, -1
    named = local_slots(each.sub)
    for step in steps:
        if step.way >= 0:
            flags.append(int(StepHooks.BRANCH))
            continue
        real = step.op is not ops.ENTER and step.index < len(each.sub.code) and not step.catches
        starts, here = real and step.first >= 0, each.position(step.index)
        is_ready = step.live & named == named  # it isn't clearing locals, before the first op
        is_next = step.index != index or step.op is ops.NOP  # a `jump_if_ok` has two paths
        flags.append(
            StepHooks.BLOCK * bool(hooks.block and starts)
            | StepHooks.LINE * bool(hooks.line and real and (starts or here != line))
            | StepHooks.OP * bool(hooks.op and real and is_next and is_ready)
            | StepHooks.CHECK * bool(hooks.check and step.op not in (*NEVER_STOP, ops.ENTER))
        )
        line = here if real else line
        index = step.index if flags[-1] & StepHooks.OP.value else index
    return flags
