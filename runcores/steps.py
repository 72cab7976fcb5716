"""What a plug-in may know of a sub's steps."""

from collections.abc import Iterator
from typing import NamedTuple

from interp.bytecode import ops
from interp.bytecode.branches import is_branch, ways_from
from interp.bytecode.disassembler import describe
from interp.bytecode.steps import local_slots, slot_name
from interp.machine.subs import LoadedSub
from interp.native.state.code import Step


class StepFacts(NamedTuple):
    step: Step  # as a native hook is given it
    file: str
    line: int
    column: int  # 0 if it is unknown
    op: str  # as assembly, or empty if it stands for none
    successors: tuple[int, ...]  # where control can go next, as indexes into the same list
    is_branch: bool  # the `branch` hook's `way` says which of them it went to
    is_generated: bool  # it is a branch on a type, a constant or a compiler's own variable
    is_hooked: bool  # a block, line or op hook is given it


def steps_of(sub: LoadedSub) -> list[StepFacts]:
    """In order. The first stands for the sub's start."""
    specs = sub.steps
    kept = [number for number, step in enumerate(specs) if step.way < 0]
    indexes = {number: index for index, number in enumerate(kept)}

    def facts(number: int) -> StepFacts:
        step, code = specs[number], sub.sub.code
        ways = ways_from(specs, number) + [step.fallback] * (step.fallback >= 0)
        successors = (indexes[specs[it].target if specs[it].way >= 0 else it] for it in ways)
        is_op = number > 0 and step.index < len(code) and not step.catches
        return StepFacts(
            sub.step(number),
            *(sub.position(step.index) if number else (sub.sub.file, sub.sub.line)),
            sub.column(step.index) if number else 0,
            describe(sub.sub, step.index) if is_op else "",
            tuple(successors),
            is_branch(step),
            is_branch(step) and _is_generated(sub, number),
            bool(sub.step(number).info.hooks),
        )

    return list(map(facts, kept))


def _is_generated(sub: LoadedSub, number: int) -> bool:
    """Follow the test's operands back to the block's start. A compiler's names have brackets."""
    steps, named = sub.steps, local_slots(sub.sub)
    if steps[number].op is ops.IS_TYPE and steps[number].operand != "nil":
        return True
    wanted, is_test = set(steps[number].inputs), steps[number].op is ops.BRANCH
    while True:
        variables = {slot for slot in wanted if type(slot) is int and named >> slot & 1}
        if any(slot_name(sub.sub, slot).startswith("(") for slot in variables):
            return True
        wanted = {slot for slot in wanted - variables if type(slot) is int}
        if not (wanted and number) or (
            steps[number].first >= 0 and not steps[number - 1].op.is_call
        ):
            return False
        number -= 1
        if (step := steps[number]).dst in wanted:
            if is_test and step.op is ops.MOVE and step.has_constant:
                return True
            wanted, is_test = wanted - {step.dst} | set(step.inputs), False


def hooked_steps(sub: LoadedSub) -> Iterator[tuple[Step, str, int]]:
    """The steps that a block, line or op hook can be given, each with its file and line."""
    for number, step in enumerate(sub.steps):
        if sub.step(number).info.hooks and step.way < 0:
            yield sub.step(number), *sub.position(step.index)
