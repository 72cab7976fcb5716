"""`--disasm --steps`: a program as the interpreter and the JIT see it."""

from interp.bytecode import ops, steps
from interp.bytecode.literals import write_constant
from interp.bytecode.program import Program, Sub
from interp.bytecode.steps import StepSpec, slot_name
from interp.bytecode.verifier import verify


def list_steps(program: Program) -> str:
    lines = []
    for sub, flow in zip(program.subs, verify(program), strict=True):
        lines.append(f"{sub.name}:")
        lines += (
            f"{at:5}  {_describe(sub, step)}" for at, step in enumerate(steps.translate(sub, flow))
        )
    return "\n".join(lines) + "\n"


def _operand(sub: Sub, step: StepSpec) -> object:
    kind, operand = step.op.operand, step.operand
    if kind is ops.CONSTANT:
        return write_constant(operand)
    if kind is ops.CAPTURE:
        return sub.captures[operand]
    if kind is ops.NAME_COUNT:
        return "{} {}".format(*operand)
    return None if kind is ops.LABEL else getattr(operand, "name", operand)


def _describe(sub: Sub, step: StepSpec) -> str:
    op, operand = step.op, _operand(sub, step)
    inputs = (
        write_constant(it[0]) if isinstance(it, tuple) else slot_name(sub, it) for it in step.inputs
    )
    parts = [
        f"{slot_name(sub, step.dst)} =" if step.dst >= 0 else "",
        op.name + f"[{operand}]" * (operand is not None),
        ", ".join(inputs),
        f"-> {step.target}" * (step.target >= 0),
        f"if {step.when}".lower() * (step.target >= 0 and step.falls_through),
    ]
    return " ".join(filter(None, parts))
