"""Gives the counting hooks their memory."""

from interp.bytecode import ops
from interp.lowering import address, size_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.state import MAX_DEPTH
from interp.native.state.code import Code, Step, StepInfo
from runcores.profiling.native.counting import TALLY_WITH_EDGES, Tally
from runcores.profiling.native.timing import Clock, Stretch
from runcores.profiling.record.tables import new_table

CAPACITY = 1 << 21  # pairs of call site and callee


class Tallies:
    def __init__(self, machine: Machine, exact: bool) -> None:
        self.machine = machine
        self.clock = clock = machine.new(Clock)
        machine.thread.runcore = address(clock)
        clock.tallies = new_table(machine, TALLY_WITH_EDGES, CAPACITY)
        clock.spare = Tally(machine.allocate(TALLY_WITH_EDGES))
        if exact:
            clock.top = Stretch(machine.reserve((MAX_DEPTH + 8) * size_of(Stretch)))
            clock.top.tally = clock.spare
        # The host has no step to call from, so it is given one.
        self.root = machine.new(Step)
        self.root.info = machine.new(StepInfo)
        self.root.info.code, self.root.info.scratch = machine.new(Code), address(clock.spare)
        self.rows: dict[LoadedSub, Tally] = {}  # each step's first tally, which has no edges

    def add(self, sub: LoadedSub) -> None:
        row = self.rows[sub] = Tally(self.machine.allocate(len(sub.steps) * size_of(Tally)))
        ends_in_call = False
        for number in reversed(range(len(sub.steps))):
            info, op = sub.step(number).info, sub.steps[number].op
            info.scratch = address(row + number)
            ends_in_call = ends_in_call or (op.is_call and op is not ops.TAIL_CALL)
            if info.hooks:
                (row + number).ends_in_call, ends_in_call = ends_in_call, False

    def start(self) -> None:
        self.machine.thread.site = self.root
