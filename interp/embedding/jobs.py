"""Calls that pause when their ops are used up, so that a host can share time between guests.

A job has a thread of its own, which runs only while the host waits for it. To pause is to block
that thread, so every frame stays as it is: compiled ones, coroutines' and host functions'.
"""

from collections.abc import Callable
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import current_thread, main_thread
from typing import Any, Self

from interp.embedding.bridge import Bridge
from interp.embedding.limits import NOT_COUNTING, check_limits
from interp.embedding.stopping import heed_asyncio
from interp.errors import Interrupted, LimitError, UsageError
from interp.machine.signals import see_through
from interp.machine.threads import start_thread
from interp.native.heap.state import Activity
from interp.native.state.thread import Request

NAP = 0.05  # seconds
UNPAUSABLE = "A job can't be paused while other threads of its guest are running."


class Job:
    """A call that runs a slice at a time. `VM.start` makes one."""

    def __init__(self, bridge: Bridge, call: Callable[[], Any]) -> None:
        if bridge.max_ops is None:
            raise UsageError(NOT_COUNTING)
        self._bridge, self._call, self._context = bridge, call, copy_context()
        self.budget = 0
        # A signal's handler that raised could break a Condition, which is written in Python.
        self._turns, self._ends = SimpleQueue[None](), SimpleQueue[None]()
        self._has_thread = self._has_turn = self._is_cancelled = False
        self.is_paused = self.done = False
        self._result: Any = None
        self._error: BaseException | None = None

    def run(self, max_ops: int | None = None) -> bool:
        """Go on for so many ops, or else the VM's `max_ops`. Says whether the call has returned."""
        check_limits(max_ops)
        bridge = self._bridge
        if not self.done:
            self._check_turn()
            self.budget = (bridge.max_ops or 0) if max_ops is None else max_ops
            try:
                if self.budget:
                    self._take_turn(heed_asyncio if current_thread() is main_thread() else bool)
            except BaseException:  # from a signal's handler
                self.cancel()
                raise
        if self._error:
            raise self._error
        return self.done

    @property
    def result(self) -> Any:
        if not self.done:
            raise UsageError("the job isn't done: call its `run` until that gives True")
        if self._error:
            raise self._error
        return self._result

    def cancel(self) -> None:
        """End it with Interrupted, unless it is done. The guest's `finally` blocks don't run."""
        if self._bridge.job is self and not self.is_paused and self._bridge.owner_lock.is_owned():
            self._bridge.interrupt()  # one of its own host functions can't wait for it
        else:
            see_through(self._cancel)

    def _cancel(self) -> None:
        if not self.done and (self._bridge.closed or not self._has_thread):
            self.done = True
            self._error = Interrupted("Interrupted.")
            self._turns.put(None)  # in case its thread was just starting
        while not self.done:
            self._is_cancelled = True
            self._bridge.interrupt()
            self._take_turn(bool)
        if self._is_cancelled:
            self._bridge.is_interrupted = self._is_cancelled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def _check_turn(self) -> None:
        with self._bridge:
            if not self.is_paused:
                self._bridge.check_idle()
                if self._bridge.row:
                    raise UsageError("a host function can't run a job of its own VM")
        if self._bridge.owner_lock.is_owned():
            raise UsageError("a job can't run inside `interruptible()`")

    def _take_turn(self, check: Callable[[], object]) -> None:
        if not self._has_thread:
            start_thread("job", self._work)
        if not self._has_turn:
            self._has_thread = self._has_turn = True
            self._turns.put(None)
        while self._has_turn and not self.done:
            try:
                self._ends.get(timeout=NAP)
            except Empty:
                check()

    # On its own thread

    def _work(self) -> None:
        self._turns.get()
        if self.done:
            return
        try:
            self._result = self._context.run(self._call_with_pauses)
        except BaseException as error:
            if isinstance(error, LimitError) and error.limit == "max_ops":
                error.add_note(UNPAUSABLE)
            self._error = error
        self.done, self._call = True, bool  # which lets go of the arguments
        self._ends.put(None)

    def _call_with_pauses(self) -> Any:
        bridge, requests = self._bridge, self._bridge.machine.requests
        with bridge:
            bridge.check_idle()
            bridge.job, requests[Request.OUT_OF_OPS] = self, self._pause
            try:
                bridge.machine.thread.can_pause = True
                return self._call()
            finally:
                bridge.job, bridge.machine.thread.can_pause = None, False
                del requests[Request.OUT_OF_OPS]

    def _pause(self, a: int, b: int) -> int:
        bridge, tc = self._bridge, self._bridge.machine.thread
        if not self._is_cancelled and tc.group.active == 1:
            bridge.console.flush(ends_line=False)
            if bridge.timer:
                bridge.timer.stop()
            activity, tc.activity, self.is_paused = tc.activity, Activity.WAITING, True
            claims = bridge.owner_lock.set_aside()
            self._has_turn = False
            self._ends.put(None)
            self._turns.get()
            bridge.owner_lock.take_back(claims)
            tc.activity, self.is_paused = activity, False
            bridge.renew_limits()
        return 0
