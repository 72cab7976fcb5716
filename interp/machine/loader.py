"""Loads programs into a machine. Most of a large one never runs, so its subs wait to be called."""

from _thread import allocate_lock
from collections.abc import Callable
from itertools import groupby
from typing import Any, cast

from interp.bytecode import ops
from interp.bytecode.literals import Symbol
from interp.bytecode.program import BUILTIN, Program, Sub
from interp.bytecode.steps import StepSpec, handler_name
from interp.bytecode.verifier import Flow, verify
from interp.lowering import Ptr, Value, address, size_of
from interp.lowering.types import row_format
from interp.machine.arena import writable
from interp.machine.layout import Layout
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.subs import LoadedProgram, LoadedSub
from interp.native.heap.state import NARROW_FRAME
from interp.native.heap.values import NIL
from interp.native.state.code import Code, Step, StepInfo, StepKind
from interp.native.state.globals import Global, Rule, rule_global, rule_numbers
from interp.native.state.thread import Request

# Asking the host for a sub means waiting for the GIL, which the JIT's worker often has. In a
# smaller program, that costs more than laying out the subs that are never called.
LAZY_FROM = 20_000  # ops
BYTES_PER_SUB, BYTES_PER_OP = 2000, 400  # about what they take once they are laid out
SPAWN = "spawn", f"{BUILTIN}::spawn"

CODE = row_format(
    Code, "arity takes size name number captures rules defaults required has_rest uses_closure next"
)
STAND_IN = row_format(Step, "info handler operand")
STAND_IN_INFO = row_format(StepInfo, "code kind")


class Loader:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._lock, self._vm = allocate_lock(), machine.thread.vm
        self._enter_first = machine.library.addresses[handler_name("enter_first")]
        self.gaps: list[range] = []  # among the subs' numbers
        self._rules: dict[str, int] = {}  # the address of each language's
        machine.requests[Request.LAY_OUT] = self._answer

    def load(self, program: Program) -> LoadedProgram:
        """Verify and load a program, and define its global subs. The first closure runs it."""
        machine, flows, group = self.machine, verify(program), self.machine.thread.group
        whole = self._add(program, flows, group.loads, self._first_number(len(program.subs)))
        whole.closures.append(machine.closure_of(whole.subs[0]))
        for each in whole.subs:
            if each.sub.is_global:
                whole.closures.append(closure := machine.closure_of(each))
                if each.sub.namespace == BUILTIN:
                    machine.add_builtin_sub(each, closure)
                else:
                    machine.set_global(each.sub.global_name(each.sub.name), closure)
        group.loads += 1
        return whole

    def follow(self, first: Machine) -> list[LoadedProgram]:
        """Load what the first thread has since, with the same numbers for its subs."""
        latest = self.machine.programs[-1].serial if self.machine.programs else -1
        return [
            self._add(it.subs[0].program, [s.flow for s in it.subs], it.serial, it.subs[0].number)
            for it in first.programs[:]
            if it.serial > latest
        ]

    def find_gaps(self) -> None:
        """Some programs have been freed."""
        subs, self.gaps = self.machine.subs, []
        while subs and subs[-1] is None:
            subs.pop()
        for is_gap, run in groupby(range(len(subs)), lambda number: subs[number] is None):
            if is_gap and (numbers := list(run)):
                self.gaps.append(range(numbers[0], numbers[-1] + 1))

    def _first_number(self, count: int) -> int:
        """Of so many that no sub has."""
        for at, gap in enumerate(self.gaps):
            if len(gap) >= count:
                self.gaps[at] = gap[count:]
                return gap.start
        return len(self.machine.subs)

    def _add(self, program: Program, flows: list[Flow], serial: int, first: int) -> LoadedProgram:
        machine, whole = self.machine, LoadedProgram(serial)

        def allocate(size: int) -> int:
            whole.loans.append(loan := machine.arena.lend(size))
            return loan[0]

        makers = self._make_constants(program, whole)
        row = Code(allocate(len(program.subs) * size_of(Code)))
        codes = {sub: row + at for at, sub in enumerate(program.subs)}
        layout = Layout(machine, codes, allocate)

        def lay_out(each: LoadedSub) -> tuple[list[StepSpec], int]:
            with self._lock:
                each.layout = each.layout or layout.make(each)
            self._publish(each.code, *each.layout)
            return each.layout

        loaded = whole.subs = [
            LoadedSub(program, sub, flow, number, codes[sub], lay_out)
            for number, (sub, flow) in enumerate(zip(codes, flows, strict=True), first)
        ]
        machine.subs += cast(Any, [None]) * (first - len(machine.subs))
        machine.subs[first : first + len(loaded)] = loaded
        op_count = sum(len(sub.code) for sub in program.subs)
        # Hooks and counts expect to meet only real steps, and no time that isn't the program's.
        is_lazy = not (machine.hooks.functions or machine.hooks.needs_enter)
        if machine.is_first:  # a worker seldom runs much of a program
            is_lazy = is_lazy and op_count >= LAZY_FROM
        for each in loaded:
            self._describe(each, allocate)
        for maker in makers:
            machine.global_named(layout.constant_name(maker))
            whole.globals.add(layout.constant_name(maker))
        for each in loaded:
            if is_lazy and not (each is loaded[0] and machine.is_first):
                self._stand_in(each, allocate)
            else:
                lay_out(each)
        if machine.is_first:
            texts = sum(map(len, program.sources.values()))
            texts += sum(len(it) for it in whole.constants if type(it) is bytes)
            whole.size = texts + BYTES_PER_SUB * len(loaded) + BYTES_PER_OP * op_count
            machine.count_code(whole.size)
        machine.programs.append(whole)
        return whole

    def _make_constants(self, program: Program, whole: LoadedProgram) -> list[Sub]:
        """All that lies in the heap, which only the program's thread may change.

        Gives the subs that `constant` ops call, whose globals can't be named yet.
        """
        machine, names, strings = self.machine, [sub.name for sub in program.subs], []
        variables: list[str] = []
        makers = []
        for sub in program.subs:
            whole.constants.update(it for it in sub.defaults if isinstance(it, bytes | int))
            for each in sub.code:
                kind = each.op.operand
                if kind is ops.CONSTANT:
                    if type(value := each.operand) is bytes:
                        strings.append(value)
                    elif type(value) is int:
                        machine.constant(value)
                        whole.constants.add(value)
                    elif type(value) is Symbol:
                        names.append(value.name)
                elif kind is ops.NAME:
                    if each.op.names_global:
                        variables.append(sub.global_name(each.operand))
                    elif each.op is ops.RULE:
                        self._add_rule(sub, each.operand)
                    else:
                        names.append(each.operand)
                elif each.op is ops.ONCE:
                    makers.append(each.operand)
                elif kind is ops.NAME_COUNT:
                    names.append(each.operand[0])
        machine.intern(texts := [*map(str.encode, dict.fromkeys(names + variables)), *strings])
        whole.constants.update(texts)
        whole.globals.update(variables)
        for name in dict.fromkeys(variables):
            machine.global_named(name)
            machine.shared.may_spawn |= name in SPAWN
        return makers

    def _rules_of(self, sub: Sub) -> int:
        language = rule_global(sub.namespace, "")
        if language not in self._rules:
            self._rules[language] = self.machine.allocate(8 * (max(Rule) + 1))
        return self._rules[language]

    def _add_rule(self, sub: Sub, name: str) -> None:
        rule = self.machine.global_named(rule_global(sub.namespace, name))
        for number in rule_numbers(name):
            Ptr[Global](self._rules_of(sub))[number] = rule

    def _describe(self, each: LoadedSub, allocate: Callable[[int], int]) -> None:
        machine, sub = self.machine, each.sub
        defaults = Ptr[Value](allocate(8 * len(sub.defaults)) if sub.defaults else 0)
        for at, default in enumerate(sub.defaults):
            defaults[at] = machine.constant(default)
        CODE.pack_into(
            writable(address(each.code), CODE.size),
            0,
            sub.arity,
            -1 if sub.has_rest or each.size > NARROW_FRAME else sub.arity,
            each.size,
            machine.constant(sub.name.encode()),
            each.number,
            len(sub.captures),
            self._rules_of(sub),
            address(defaults),
            sub.required,
            sub.has_rest,
            each.flow.uses_closure,
            address(self._vm.codes),
        )
        self._vm.codes = each.code

    def _stand_in(self, each: LoadedSub, allocate: Callable[[int], int]) -> None:
        code, size = address(each.code), STAND_IN.size + STAND_IN_INFO.size
        step = allocate(size)
        memory = writable(step, size)
        STAND_IN.pack_into(memory, 0, step + STAND_IN.size, self._enter_first, code)
        STAND_IN_INFO.pack_into(memory, STAND_IN.size, code, StepKind.ENTER)
        each.code.start = each.code.steps = Step(step)

    def _publish(self, code: Code, steps: list[StepSpec], first: int) -> None:
        """The program may be running, and reads these in the opposite order."""
        natives.fence()
        code.steps = Step(first)
        natives.fence()
        code.step_count = len(steps)
        natives.fence()
        needs_enter = self._vm.tiering.warm_after or self.machine.hooks.needs_enter
        code.start = Step(first) if needs_enter else Step(first) + 1

    def _answer(self, number: int, _: int) -> int:
        each = self.machine.subs[number]
        each.lay_out(each)
        return NIL
