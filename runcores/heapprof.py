"""The `heapprof` runcore: heap snapshots then know the line that allocated each object."""

from interp.inspect.extension import library
from interp.inspect.native.origins import Origins, listen, note_allocation
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.native.heap.allocation import retire_tlab
from interp.native.state.hooks import Hooks
from jit.driver.worker import Jit
from runcores.interface import Runcore


class HeapProf(Runcore):
    """Shows the live bytes by the line that made them."""

    hooks = Hooks("heapprof", allocation=note_allocation)

    def for_thread(self) -> Runcore:
        return HeapProf()

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        self._origins, machine.thread.heap.tlab_size = machine.new(Origins), 0
        machine.library[retire_tlab](machine.thread)
        library()[listen](machine.thread, self._origins)

    def tear_down(self) -> None:
        for notes in self._origins.claimed, self._origins.unclaimed:
            natives.free_buffer(notes.row)
            notes.old = 0
