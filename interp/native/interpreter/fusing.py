"""Handlers that know which handler comes next, and so need no indirect jump to reach it.

A third of all steps only fetch a value, which takes less time than that jump, as a large program
often mispredicts it. The steps stay as they are, and a fused handler checks that the next one still
has the handler that it expects. So it takes no care to watch a step, respecialise it or jump to it.
"""

from itertools import product
from typing import Any

from interp.lowering import Value, address, handler, inline, likely, unlikely
from interp.lowering.functions import symbol_of
from interp.native.heap.state import Frame
from interp.native.interpreter import calls, control
from interp.native.interpreter.dispatch import Slots, become, choice, dispatch, entry_point, hooks
from interp.native.interpreter.handlers import FAST_PATHS, FastPath, Handler
from interp.native.state.code import Step
from interp.native.state.thread import Thread


@inline
def from_slot(tc: Thread, slots: Slots, pc: Step) -> Value:
    return slots[pc.a]


@inline
def from_operand(tc: Thread, slots: Slots, pc: Step) -> Value:
    return pc.operand


class Leader:
    """A kind of step that can be fused with the next. It starts with a handler that chooses how."""

    def __init__(self, path: FastPath) -> None:
        self.path, self.name = path, symbol_of(path.handler).removeprefix("step.")
        self.fused: dict[Handler, Handler] = {}  # by the handler that follows
        self.choose: Any = None
        alone: Handler = entry_point(f"{self.name}.alone", path.handler)

        def undecided(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
            following = (pc + 1).info.real_handler
            become(tc, pc, address(alone) if hooks.watches_steps else self.choose(following))
            return alone(tc, frame, slots, pc)

        self.undecided = entry_point(self.name, handler(undecided))

    def before(self, following: Handler) -> Handler:
        (alone, suits, run), undecided = self.path, self.undecided

        def fused(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
            if suits and not likely(suits(tc, slots, pc)):
                return alone(tc, frame, slots, pc)
            slots[pc.dst] = run(tc, slots, pc)
            if unlikely((pc + 1).handler != address(following)):
                become(tc, pc, address(undecided))
                return dispatch(tc, frame, slots, pc + 1)
            return following(tc, frame, slots, pc + 1)

        name = f"step.{self.name}+{symbol_of(following).removeprefix('step.')}"
        return self.fused.setdefault(following, handler(fused, name))


def fuse(leaders: list[Leader], followers: list[Handler]) -> list[Handler]:
    return [leader.before(following) for leader, following in product(leaders, followers)]


MOVE = Leader(FastPath(control.move, None, from_slot))
CONSTANT = Leader(FastPath(control.move_constant, None, from_operand))
GLOBAL, FIELD = Leader(FAST_PATHS["load_global"]), Leader(FAST_PATHS["get_field"])
INCREMENT = Leader(FAST_PATHS["add.constant"])
FETCHES = [MOVE, CONSTANT, GLOBAL, FIELD]
LEADERS = [*FETCHES, INCREMENT]
CALLS = [calls.call, calls.invoke, calls.call_builtin]
CALLS += [each for name, each in calls.OWN_HANDLERS.items() if name in ("len", "push")]

fuse(FETCHES, [each.path.handler for each in FETCHES] + CALLS)
fuse([MOVE, GLOBAL, FIELD], fuse([MOVE, CONSTANT, FIELD], CALLS))
fuse([INCREMENT], [control.loop, control.loop_counting])

for _leader in LEADERS:  # each waits for the step after it to decide
    _waits = {other.undecided: _leader.undecided for other in LEADERS}
    _leader.choose = choice([*(_waits | _leader.fused).items()], _leader.path.handler)
