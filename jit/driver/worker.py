"""The JIT's entry point, and its thread. The compiler isn't imported until something is hot."""

import atexit
import os
import time
from _thread import RLock, allocate_lock
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from interp.lowering import Ptr, size_of
from interp.lowering.forks import no_fork
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.threads import start_thread
from interp.native.heap.values import NIL
from interp.native.state.code import WATCH_FOREVER
from interp.native.state.log import BUCKET_BITS, MAX_TALLIES, Tally
from interp.native.state.thread import Request
from jit.driver.shelf import Shelf
from jit.options import STAGES, JitOptions

if TYPE_CHECKING:
    from threading import Thread

    from jit.driver.pipeline import Pipeline
    from jit.records import Compilation, Deopt

inf = float("inf")  # `math` is a shared library, which a short run need not load
WARM_AFTER = 2  # calls or turns of a loop
HOT_AFTER = 1024
TICK = 32
GLANCE = 0.001  # seconds for which to watch the heat rise
THREAD_ADDRESSES = 72 << 20  # for its stack, and the C library's arena
OBSERVATIONS = 24  # of each step, before only its slow paths log


class Helper:
    """The worker's pipe and thread. Each method can recur, as Ctrl-C may cut it short."""

    def __init__(self) -> None:
        self.reading, self.writing = os.pipe()
        os.set_blocking(self.writing, False)
        self.is_closing, self._taken = False, RLock()
        self._thread: Thread | None = None

    def start(self, work: "Callable[[Helper], None]") -> None:
        def run() -> None:
            if self._taken.acquire(blocking=False):
                try:
                    work(self)
                finally:
                    self._taken.release()

        self._thread = start_thread("jit", run)

    def stop(self) -> None:
        self.is_closing = True
        with suppress(BlockingIOError):  # closing the pipe wouldn't do, as a child may have a copy
            os.write(self.writing, b"!")
        self._taken.acquire()
        if self._thread:
            self._thread.join()


class Jit:
    """Make one before the machine loads anything, and close it before the machine."""

    def __init__(self, machine: Machine, options: JitOptions, shelf: Shelf | None = None) -> None:
        if options.dump not in (None, *STAGES):
            raise ValueError(f"dump must be 'ir', 'llvm' or 'asm', not {options.dump!r}")
        self.machine, self.options = machine, options
        self.shelf = shelf or Shelf()
        self.compilations: list[Compilation] = []
        self._cancelled = False
        self.busy_until = -inf  # when the worker last compiled, and so wanted the GIL
        self._pipeline: Pipeline | None = None
        self._helper: Helper | None = None
        self._turn, self._working = allocate_lock(), allocate_lock()
        tiering, eager = machine.thread.vm.tiering, options.eager
        tiering.warm_after, tiering.hot_after, tiering.tick = (
            (1, 0, 1) if eager else (WARM_AFTER, HOT_AFTER, TICK)
        )
        tiering.observations = OBSERVATIONS if options.compiles else WATCH_FOREVER
        if options.explains:
            log = machine.thread.log
            log.tallies = Tally(machine.reserve(MAX_TALLIES * size_of(Tally)))
            log.buckets = Ptr[Tally](machine.reserve(8 << BUCKET_BITS))
        machine.requests[Request.WAKE_JIT] = self._wake

    @property
    def pipeline(self) -> "Pipeline":
        if self._pipeline is None:
            from jit.driver.pipeline import Pipeline

            self._pipeline = Pipeline(self.machine, self.options, self.compilations, self.shelf)
        return self._pipeline

    @property
    def in_background(self) -> bool:
        return self.options.compiles and not (
            self.options.eager or self.options.blocking or self.options.dump
        )

    def _wake(self, *_: int) -> int:
        """Runs on the program's thread. Once there is a worker, native code wakes it directly."""
        may_have_one = self.in_background and natives.has_headroom(THREAD_ADDRESSES)
        if self._helper or may_have_one and (self.machine.is_first or self.shelf.grants_helper()):
            helper = self._helper = self._helper or Helper()
            atexit.register(self._leave)
            helper.start(self._work)
            self.machine.thread.vm.tiering.wake_file = helper.writing
        else:
            with no_fork:
                self.pipeline.compile_requested()
        return NIL

    def _work(self, helper: Helper) -> None:
        with no_fork, self._working:
            self.busy_until, pipeline = inf, self.pipeline
        while not (helper.is_closing or self._cancelled):
            with no_fork:
                entry = self._take_turn(pipeline)
            if not entry and pipeline.scheduler.waiting:
                time.sleep(GLANCE)
            elif not entry:
                os.read(helper.reading, 1 << 16)

    def _take_turn(self, pipeline: "Pipeline") -> object:
        """Gives the entry that it has compiled, if any."""
        with self._turn:  # so that one who waits for the next lock gets it first
            self._working.acquire()
        try:
            pipeline.read_log()
            self.busy_until = min(self.busy_until, time.monotonic())
            if entry := pipeline.scheduler.take() if pipeline.scheduler.waiting else None:
                self.busy_until = inf
                pipeline.compile(entry)
                pipeline.scheduler.note_compiled(entry)
            return entry
        finally:
            self._working.release()

    @contextmanager
    def paused(self) -> "Iterator[Pipeline | None]":
        """Between compiles, with the log read. There is no pipeline if nothing was ever logged."""
        with self._turn, self._working:
            if self._pipeline or self.machine.thread.log.written:
                self.pipeline.read_log()
            yield self._pipeline

    def drop_users_of(self, name: str) -> None:
        if self._pipeline:
            self._pipeline.drop_users_of(name)

    def cancel(self) -> None:
        """Compile nothing more. The worker soon stops competing for the GIL."""
        self._cancelled = True
        if self._pipeline:
            self._pipeline.cancelled = True

    def finish(self) -> None:
        """Stop the worker, once the compile in progress is done."""
        if self._helper:
            self._helper.stop()
            self._drop_helper(self._helper)

    def _drop_helper(self, helper: Helper) -> None:
        self.machine.thread.vm.tiering.wake_file, self._helper = 0, None
        os.close(helper.writing)
        os.close(helper.reading)
        atexit.unregister(self._leave)

    def _leave(self) -> None:
        """Exiting with a thread inside LLVM may crash."""
        self.cancel()
        with self._turn, self._working:
            pass

    def forget_thread(self) -> None:
        """In a forked child, which starts a worker of its own once there is anything to do."""
        self._turn, self._working = allocate_lock(), allocate_lock()
        if self._helper:
            self._drop_helper(self._helper)
            if self.machine.is_first and self._has_requests():
                self._wake()  # nothing asks twice

    def _has_requests(self) -> bool:
        log, pipeline = self.machine.thread.log, self._pipeline
        return not pipeline or bool(pipeline.scheduler.waiting) or log.read != log.written

    def deopts(self) -> "list[Deopt]":
        """The guards that have failed so far."""
        return [deopt for each in list(self.compilations) for deopt in each.deopts()]

    def close(self) -> None:
        """Wait for the worker to leave LLVM, and free the code."""
        self.cancel()
        self.finish()
        if self._pipeline:
            self._pipeline.close()
            self._pipeline = None
