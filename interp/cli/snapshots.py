"""When the command takes heap snapshots: as the run ends, near its peak, and on a signal."""

import os
import signal
from _thread import allocate_lock
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any

from interp.cli import files
from interp.cli.exits import say
from interp.embedding.threads import park_in_host_functions
from interp.errors import GuestError
from interp.inspect.extension import library
from interp.inspect.leaks import HeapSnapshot
from interp.inspect.snapshot import parked, take_snapshot
from interp.machine.machine import Machine
from interp.machine.threads import start_thread
from interp.native.heap.allocation import tenured_bytes
from interp.native.heap.values import NIL
from interp.native.state.thread import Halt, Request
from interp.vm import VM
from profiler.support.wording import size, writing_to

GROWTH = {None: 0.5, "peak": 0.05}  # of the live heap, after which it has a new peak
SMALLEST_STEP = 32 << 10
LIMITS = {
    Halt.TIMED_OUT: "at the time limit",
    Halt.OUT_OF_OPS: "at the op limit",
    Halt.OUT_OF_MEMORY: "at the heap limit",
    Halt.DEADLOCKED: "at the deadlock",
}


def hold_signal() -> None:
    """Call this before any thread starts. Then only the one that waits for the signal gets it."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])


def save_for_guest(vm: VM, path: Any) -> None:
    """The built-in `heap_snapshot`, which any thread may call."""
    if not isinstance(path, str):
        raise GuestError("heap_snapshot() expects a path.")
    try:
        with nullcontext() if vm._bridge.away else parked(vm.machine):
            graph = take_snapshot(vm.machine, "at heap_snapshot()")
        HeapSnapshot(graph).save(path)
    except (OSError, ValueError, MemoryError) as error:
        raise GuestError(f"Can't write '{path}': {files.reason(error)}.") from error


class Snapshots:
    """Without a path, it only reports."""

    def __init__(self, vm: VM, path: str | None, when: str | None) -> None:
        self._machine, self._path, self._when = vm.machine, path, when
        self._heap, self._group = vm.machine.thread.heap, vm.machine.thread.group
        self._turn = allocate_lock()  # only a parked thread waits for this
        self._signalled = allocate_lock()  # a signal's snapshot is on its way to its file
        self._last: HeapSnapshot | BaseException | None = None
        self._peak: HeapSnapshot | BaseException | None = None
        self._peak_size, self._largest_nursery = 0, self._heap.largest_nursery
        self.has_failed = self._is_at_limit = False
        library()  # now, so that no limit counts the time to build it
        self._serve(vm.machine)
        vm.machine.shared.on_new_machine.append(self._serve)
        self._group.is_inspected = True
        self._plan(0)
        if path is not None:
            park_in_host_functions(vm._bridge)
            start_thread("snapshots", partial(self._await_signals, path))

    def _serve(self, machine: Machine) -> None:
        machine.requests[Request.INSPECT] = partial(self._inspect, machine)

    def _inspect(self, machine: Machine, halt: int, _: int) -> int:
        """Each thread that halts waits here until there is a snapshot, and so keeps its frames."""
        self._group.majors_inspected = self._heap.major_collections
        if self._last is None and (halt or self._when in GROWTH):
            live = tenured_bytes(self._heap) - self._heap.code_bytes
            halt = halt and (self._machine.thread.interrupt or halt)  # the first thread knows why
            with parked(machine), self._turn:
                if not halt:
                    self._after_collection(live)
                elif self._last is None:
                    self._is_at_limit = halt in LIMITS
                    other = "at exit()" if halt == Halt.EXITED else "as the run was stopped"
                    self._last = self._take(LIMITS.get(Halt(halt), other))
        return NIL

    def _after_collection(self, live: int) -> None:
        if live > self._peak_size * (1 + GROWTH[self._when]):
            self._peak = None  # which frees its memory first
            self._peak, self._peak_size = self._take("near its peak"), live
        self._plan(live)

    def _plan(self, live: int) -> None:
        """Collect often enough that the heap can't grow much past the latest peak unseen."""
        if self._when in GROWTH:
            heap, step = self._heap, int(self._peak_size * GROWTH[self._when])
            step = max(step, SMALLEST_STEP)
            due = max(self._peak_size, live) + step + heap.code_bytes
            heap.major_threshold = min(heap.major_threshold, due)
            heap.largest_nursery = min(self._largest_nursery, max(step, 2 * SMALLEST_STEP))
            heap.nursery_size = min(heap.nursery_size, heap.largest_nursery)
            heap.tlab_size = min(heap.tlab_size, SMALLEST_STEP // 2)

    def _take(self, title: str) -> HeapSnapshot | BaseException:
        """The program goes on, or ends as it would have, whatever becomes of this."""
        try:
            return HeapSnapshot(take_snapshot(self._machine, title))
        except MemoryError as error:
            return error.with_traceback(None)

    def _await_signals(self, path: str) -> None:
        stem, suffix = os.path.splitext(path)
        for number in count(1):
            signal.sigwait([signal.SIGUSR1])
            with self._signalled:
                say(self._save(self._take("at a signal"), f"{stem}.{number}{suffix}"))

    def report(self) -> str:
        """Call this once, when the run is over."""
        self._group.is_inspected = False
        with parked(self._machine):
            self._signalled.acquire()
            last, peak = self._last or self._take("at exit"), self._peak
        if isinstance(last, HeapSnapshot) and peak and self._prefers_peak(last.size):
            return f"{self._save(peak, self._path)}\nAt the end, {size(last.size)} was live."
        return self._save(last, self._path)

    def _prefers_peak(self, final_size: int) -> bool:
        """What a program's functions held is gone once they have returned."""
        peak_size = self._peak.size if isinstance(self._peak, HeapSnapshot) else self._peak_size
        if self._when == "peak":
            return peak_size > final_size
        return peak_size > 2 * final_size and not self._is_at_limit

    def _save(self, snapshot: HeapSnapshot | BaseException, path: str | None) -> str:
        text = ""
        try:
            if isinstance(snapshot, BaseException):
                raise snapshot
            with writing_to(2):
                text = f"{snapshot}\n\n"
            if path is None:
                return text.rstrip()
            snapshot.save(path)
        except (OSError, MemoryError, KeyboardInterrupt) as error:
            self.has_failed = True
            return f"{text}interp: can't write {path or 'a snapshot'}: {files.reason(error)}"
        return f"{text}Saved {path}, which the Memory panel of Chrome's DevTools can load."
