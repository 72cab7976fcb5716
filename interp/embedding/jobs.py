"""Calls that pause when their ops are used up, so that a host can share time between guests.

A job has a thread of its own, which runs only while the host waits for it. To pause is to block
that thread, so every frame stays as it is: compiled ones, coroutines' and host functions'.
"""

from collections.abc import Callable
from contextvars import copy_context
from threading import Condition
from typing import Any, Self

from interp.embedding.bridge import Bridge
from interp.embedding.limits import NOT_COUNTING, check_limits
from interp.errors import Interrupted, LimitError, UsageError
from interp.machine.threads import start_thread
from interp.native.heap.state import Activity
from interp.native.state.thread import Request

UNPAUSABLE = "A job can't be paused while other threads of its guest are running."


class Job:
    """A call that runs a slice at a time. `VM.start` makes one."""

    def __init__(self, bridge: Bridge, call: Callable[[], Any]) -> None:
        if bridge.max_ops is None:
            raise UsageError(NOT_COUNTING)
        self._bridge, self._call, self._context = bridge, call, copy_context()
        self._changed, self.budget = Condition(), 0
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
                self._take_turn()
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
        if self._has_thread and not self.done and not self._bridge.closed:
            self._is_cancelled = True
            self._bridge.interrupt()
            while not self.done:
                self._take_turn()
            self._bridge.is_interrupted = False
        elif not self.done:
            self.done, self._error = True, Interrupted("Interrupted.")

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

    def _take_turn(self) -> None:
        with self._changed:
            if not self._has_thread:
                start_thread("job", self._work)
            self._has_thread, self._has_turn = True, not self.done
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._has_turn)

    def _end_turn(self) -> None:
        with self._changed:
            self._has_turn = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._has_turn or self.done)

    # On its own thread

    def _work(self) -> None:
        with self._changed:  # which `_take_turn` has until it waits
            pass
        try:
            self._result = self._context.run(self._call_with_pauses)
        except BaseException as error:
            if isinstance(error, LimitError) and error.limit == "max_ops":
                error.add_note(UNPAUSABLE)
            self._error = error
        with self._changed:
            self.done, self._call = True, bool  # which lets go of the arguments
            self._end_turn()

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
            self._end_turn()
            bridge.owner_lock.take_back(claims)
            tc.activity, self.is_paused = activity, False
            bridge.renew_limits()
        return 0
