"""The `gcdebug` runcore: collect all the time, poison what is freed, and check all that is left."""

from interp.lowering import Value, inline
from interp.machine.machine import Machine
from interp.native.gc.verify import IN_USE, verify_value
from interp.native.heap.allocation import retire_tlab
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Thread
from jit.driver.worker import Jit
from runcores.interface import Runcore


@inline
def check(tc: Thread, value: Value) -> None:
    """No check of the maps can find a bit that is missing. The poison shows when it matters."""
    verify_value(tc, value, IN_USE, 0)


class GcDebug(Runcore):
    """Collects at every allocation, poisons freed space, and checks the maps and the heap."""

    hooks = Hooks("gcdebug", check=check)

    def __init__(self, every: int = 1) -> None:
        if not 1 <= every < 2**63:
            raise ValueError(f"gcdebug collects every N allocations, and N can't be {every}")
        self.every = every

    def for_thread(self) -> Runcore:
        return Runcore()  # the heap is under stress already

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        tc = machine.thread
        tc.heap.stress, tc.heap.tlab_size = self.every, 0  # only the slow path counts
        machine.library[retire_tlab](tc)
