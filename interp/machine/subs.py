"""A loaded sub: its steps, as the host sees them and as the interpreter does."""

from collections.abc import Callable

from interp.bytecode import ops, steps
from interp.bytecode.liveness import find_live_slots
from interp.bytecode.program import Program, Sub
from interp.bytecode.verifier import Flow
from interp.lowering import size_of
from interp.native.state.code import Code, Step


class LoadedSub:
    def __init__(
        self,
        program: Program,
        sub: Sub,
        flow: Flow,
        number: int,
        fold: bool,
        allocate: Callable[[int], int],
    ) -> None:
        self.program, self.sub, self.flow = program, sub, flow
        self.size = steps.frame_size(sub, flow)
        self.steps = steps.translate(sub, flow, fold)
        find_live_slots(self.steps, 0 if fold else steps.local_slots(sub))
        self._start_locals_as_nil()
        self.code = Code(allocate(size_of(Code)))
        self.first = allocate((len(self.steps) + 1) * size_of(Step) + 63) + 63 & -64
        self.number = number

    def _start_locals_as_nil(self) -> None:
        """Only the locals that may be read before they are written need it."""
        unset = self.steps[0].live >> self.sub.arity + 1 << self.sub.arity + 1
        moves = []
        for slot in range(unset.bit_length()):
            if unset >> slot & 1:
                move = steps.StepSpec(ops.MOVE, 0, [(None,)])
                move.dst, move.live = slot, self.steps[0].live & ~(unset >> slot << slot)
                moves.append(move)
        if moves:
            for step in self.steps:
                step.target += len(moves) * (step.target >= 0)
                step.catch += len(moves) * (step.catch >= 0)
            moves[0].first, moves[0].charge = 0, self.steps[1].charge
            self.steps[1:1] = moves
            self.steps[0].live = moves[0].live

    def __str__(self) -> str:
        return self.sub.name

    def step(self, number: int) -> Step:
        return Step(self.first + number * size_of(Step))

    def position(self, index: int) -> tuple[str, int]:
        """The file and line of an op. Falling off the end takes the last op's."""
        code = self.sub.code
        where = code[min(index, len(code) - 1)] if code else self.sub
        return where.file, where.line
