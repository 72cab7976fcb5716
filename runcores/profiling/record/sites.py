"""Readies the steps that calls come from: the guest's, and stand-ins for the host's."""

from interp.bytecode import ops
from interp.bytecode.program import Instruction, Program, Sub
from interp.bytecode.steps import StepSpec
from interp.lowering import address
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.state.code import Code, Step, StepInfo
from profiler.terms import HOST_FILE
from runcores.profiling.native.calls import Site
from runcores.profiling.native.counting import Tally


def mark_lines(machine: Machine, sub: LoadedSub) -> None:
    firsts: dict[tuple[str, int], int] = {}
    for number, spec in enumerate(sub.steps):
        if spec.op.is_call:
            step = sub.step(number)
            info = step.info
            info.scratch = site = info.scratch or address(machine.new(Site))
            Site(site).line = firsts.setdefault(sub.position(spec.index), address(step))


def host_step(machine: Machine) -> Step:
    """The one step of a sub that is never run."""
    step, info = machine.new(Step), machine.new(StepInfo)
    code, tally = machine.new(Code), machine.new(Tally)
    step.info, code.steps, tally.line = info, step, address(step)
    info.code, info.scratch = code, address(tally)
    return step


class HostSub(LoadedSub):
    """A host function, or conversion. Its number is given when a profile is read."""

    def __init__(self, machine: Machine, name: str) -> None:
        step = host_step(machine)
        self.sub, self.code, self.number = Sub(name, HOST_FILE, 0), step.info.code, 0
        self.sub.code.append(Instruction(ops.CALL, 0, HOST_FILE, 0))
        self.program = Program(HOST_FILE, [self.sub], {})
        self.layout = [StepSpec(ops.CALL, 0, [])], address(step)
