"""Where control can go from a step, and the extra steps that tell a hook which way it went."""

from interp.bytecode import ops
from interp.bytecode.steps import StepSpec


def is_branch(step: StepSpec) -> bool:
    """A test, or a table. An error's way to a `jump_if_ok` is like a throw's, and is no branch."""
    return step.op is ops.JUMP_TABLE or (step.target >= 0 and step.op.falls_through)


def ways_from(steps: list[StepSpec], number: int) -> list[int]:
    """A test's are for true and then for false. A table's are its entries, and then its default."""
    step = steps[number]
    if step.op is ops.JUMP_TABLE:
        return [number + 1, *step.others]
    if is_branch(step):
        return [step.target, number + 1] if step.when else [number + 1, step.target]
    return [step.target] if step.target >= 0 else [number + 1] * step.falls_through


def split_branches(steps: list[StepSpec]) -> None:
    """Follow each branch with a jump for each of its ways, which nothing else leads to.

    A hook on the jump then runs just when that way is taken, and neither tier needs to know more.
    """
    ways = {at: ways_from(steps, at) for at, step in enumerate(steps) if is_branch(step)}
    moved, count = {-1: -1}, 0
    for at in range(len(steps)):
        moved[at], count = count, count + 1 + len(ways.get(at, ()))
    old, steps[:] = list(steps), []
    for at, step in enumerate(old):
        steps.append(step)
        step.target, step.catch = moved[step.target], moved[step.catch]
        step.fallback = moved[step.fallback]
        if step.op is ops.JUMP_TABLE:
            step.others = range(moved[at] + 2, moved[at] + 1 + len(ways[at]))
        elif at in ways:
            step.target, step.when = moved[at] + 2, False
        for way, target in enumerate(ways.get(at, ())):
            jump = StepSpec(ops.JUMP, step.index, [])
            jump.target, jump.way = moved[target], way
            steps.append(jump)
