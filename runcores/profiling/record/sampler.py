"""The host's side of one VM's sampler."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

from interp.lowering import Ptr, address, size_of
from interp.lowering.library import Library
from interp.machine import build
from interp.machine.machine import Machine
from interp.native.heap.state import Activity
from interp.native.state.code import Step
from interp.native.state.thread import Request
from runcores.profiling.native import posix
from runcores.profiling.native.calls import Cost
from runcores.profiling.native.posix import SignalAction, SignalEvent
from runcores.profiling.native.sampling import (
    HostFrame,
    Leaf,
    SamplerState,
    Seen,
    Walked,
    claim,
    enter_host,
    leave_host,
    pause,
    resume,
)
from runcores.profiling.native.table import TableRow
from runcores.profiling.record.sites import host_step
from runcores.profiling.record.tables import new_table
from runcores.profiling.record.tallies import FRAMES

SUPPORTED = (
    sys.platform == "linux"
    and posix.PC_IN_CONTEXT != 0
    and hasattr(ctypes.CDLL(None), "timer_create")
)


@cache
def _library() -> Library:
    return build.extension("the sampler", claim, resume, pause, enter_host, leave_host)


class Sampler:
    def __init__(self, machine: Machine, rate: float) -> None:
        self.machine, self.rate, self.library = machine, rate, _library()
        # A real-time signal that nobody uses leaves SIGPROF to the host's own profiler.
        action = SignalAction(machine.allocate(posix.ROOM))
        numbers = range(signal.SIGRTMIN + 4, signal.SIGRTMAX)
        self.signal = next((each for each in numbers if self.library[claim](each, action)), 0)
        if not self.signal:
            raise OSError("no real-time signal is free for the sampler: use exact ticks")
        self.state = state = SamplerState(machine.allocate(size_of(SamplerState) + posix.ROOM))
        state.tc, state.period = machine.thread, round(posix.SECOND / rate)
        state.random, state.due = address(state), state.period
        state.walked = Walked(machine.reserve(FRAMES * size_of(Walked)))
        state.host = HostFrame(machine.reserve(FRAMES * size_of(HostFrame)))
        state.root, state.signals = host_step(machine), Ptr[int](machine.allocate(posix.ROOM))
        state.signals[0] = 1 << self.signal - 1
        state.timer = Ptr[int](machine.allocate(8))
        state.event = event = SignalEvent(machine.allocate(posix.ROOM))
        event.value, event.signal, event.notify = address(state), self.signal, posix.SIGEV_THREAD_ID
        state.nodes, state.leaves = new_table(machine, TableRow), new_table(machine, Leaf)
        state.calls, state.seen = new_table(machine, Cost), new_table(machine, Seen)
        self.enter_host = partial(self.library[enter_host], state)
        self.leave_host = partial(self.library[leave_host], state)
        self.is_wanted = True  # or else the host has paused the profile
        self._was_blocked = self._is_started = False
        for request in machine.requests.keys() & {Request.FLUSH, Request.WAKE_JIT}:
            machine.requests[request] = partial(self._as_host, machine.requests[request])

    def _as_host(self, serve: Callable[[int, int], int], a: int, b: int) -> int:
        tc = self.machine.thread
        before, tc.activity = tc.activity, Activity.HOST
        try:
            return serve(a, b)
        finally:
            tc.activity = before

    def leave_out(self, request: int) -> None:
        """Stop the clock while the host serves this."""
        serve = self.machine.requests[request]

        def unseen(a: int, b: int) -> int:
            with self.stilled():
                return serve(a, b)

        self.machine.requests[request] = unseen

    @contextmanager
    def stilled(self) -> Iterator[None]:
        """Take any sample that a host function holds back, and stop the clock meanwhile."""
        self.enter_host(Step(0), False)
        self.library[pause](self.state)
        self.leave_host()
        try:
            yield
        finally:
            self._resume()

    def start(self) -> None:
        # If it stayed blocked, a signal could wait until after the state that it names is freed.
        self._was_blocked = self.signal in signal.pthread_sigmask(signal.SIG_UNBLOCK, [self.signal])
        self.state.event.thread, self._is_started = threading.get_native_id(), True
        self._resume()

    def _resume(self) -> None:
        if self._is_started and self.is_wanted and not self.library[resume](self.state):
            raise OSError("the system has no timer to spare for the sampler: use exact ticks")

    def stop(self) -> None:
        self._is_started = False
        self.library[pause](self.state)
        if self._was_blocked:
            signal.pthread_sigmask(signal.SIG_BLOCK, [self.signal])
