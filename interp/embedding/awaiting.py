"""Calls from an event loop. The guest runs on a thread, and the loop awaits on its behalf."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from queue import Empty, SimpleQueue
from threading import Lock
from typing import TYPE_CHECKING, Any

from interp.errors import UsageError
from interp.machine.threads import start_thread
from interp.native.state.thread import Halt

if TYPE_CHECKING:
    from interp.embedding.bridge import Bridge

POLL = 0.02  # seconds between looks at whether a guest is stopped, or should be

# The awaits that the running task is part of, innermost last
_awaits: ContextVar[tuple["Await", ...]] = ContextVar("awaits", default=())


class Call:
    """One `acall`. It can be stopped at any moment, and that never reaches another call."""

    def __init__(self, awaiter: "Awaiter", work: Callable[[], Any]) -> None:
        self._awaiter, self._work, self._context = awaiter, work, copy_context()
        self.loop = asyncio.get_running_loop()
        self._outcome: Future[tuple[Any, BaseException | None]] = Future()
        self._lock, self._is_running, self.is_stopped = Lock(), False, False

    def run(self) -> None:
        if self._outcome.set_running_or_notify_cancel():
            try:
                self._outcome.set_result((self._run_claimed(), None))
            except BaseException as error:  # a loop would take some of these for its own
                self._outcome.set_result((None, error))

    def _run_claimed(self) -> Any:
        awaiter, bridge = self._awaiter, self._awaiter.bridge
        with bridge:
            outer, awaiter.running, self._is_running = awaiter.running, self, True
            try:
                return self._context.run(self._work)
            finally:
                del self._work  # which has the VM
                with self._lock:
                    awaiter.running, self._is_running = outer, False
                    if self.is_stopped and not bridge.row:
                        bridge.machine.thread.interrupt = Halt.NONE

    async def result(self) -> Any:
        """Even if this is cancelled, it ends only once the guest has."""
        ended = asyncio.wrap_future(self._outcome)
        try:
            await asyncio.wait([ended])
        except asyncio.CancelledError:
            while not (self._outcome.cancel() or ended.done()):
                self._stop()
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([ended], timeout=POLL)
            raise
        result, error = ended.result()
        if error is None:
            return result
        try:
            raise error
        finally:
            del error, ended, self._outcome, self  # or they would keep the VM until a collection

    def _stop(self) -> None:
        with self._lock:
            if self._is_running:
                self.is_stopped = True
                self._awaiter.bridge.machine.interrupt()


class Awaiter:
    """Gives the calls of one VM their turns."""

    def __init__(self, bridge: "Bridge") -> None:
        self.bridge = bridge
        self.running: Call | None = None
        self._loop: object = None
        self._turn = asyncio.Lock()

    async def call(self, work: Callable[[], Any]) -> Any:
        for each in reversed(_awaits.get()):
            if each.awaiter is self and not each.is_over:  # so the guest is waiting for this task
                each.inbox.put((nested := Call(self, work)).run)
                return await nested.result()
        if self._loop is not asyncio.get_running_loop():
            self._loop, self._turn = asyncio.get_running_loop(), asyncio.Lock()
        async with self._turn:
            start_thread("acall", (call := Call(self, work)).run)
            return await call.result()


class Await:
    """A guest's wait for a host function's result. Meanwhile its thread runs nested calls."""

    _task: asyncio.Future[Any]

    def __init__(self, awaiter: Awaiter, loop: asyncio.AbstractEventLoop) -> None:
        self.awaiter, self._loop = awaiter, loop
        self.inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.is_over = False

    def result(self, awaitable: Awaitable[Any], bridge: "Bridge") -> Any:
        tc = bridge.machine.thread
        self._loop.call_soon_threadsafe(self._start, awaitable)
        is_cancelled = False
        while not self._loop.is_closed():
            with suppress(Empty):
                if (job := self.inbox.get(timeout=POLL)) is None:
                    break
                job()
            if tc.interrupt and not is_cancelled:
                is_cancelled = True
                self._loop.call_soon_threadsafe(lambda: self._task.cancel())
        if self.is_over and not tc.interrupt:
            return self._task.result()
        if self.is_over and not self._task.cancelled():
            self._task.exception()  # so that the loop never reports it
        raise bridge.halt_error(tc.interrupt)

    def _start(self, awaitable: Awaitable[Any]) -> None:
        _awaits.set((*(each for each in _awaits.get() if not each.is_over), self))
        try:
            self._task = asyncio.ensure_future(awaitable, loop=self._loop)
        except Exception as error:  # such as for another loop's future
            self._task = self._loop.create_future()
            self._task.set_exception(error)
        self._task.add_done_callback(self._end)

    def _end(self, task: object) -> None:
        self.is_over = True
        self.inbox.put(None)


def wait_for(bridge: "Bridge", awaitable: Awaitable[Any]) -> Any:
    awaiter = bridge.converter.customs.awaiter
    if not awaiter or not (call := awaiter.running):
        getattr(awaitable, "close", bool)()  # or Python would warn that it was never awaited
        raise UsageError("a host function can be async only under `await vm.acall(...)`")
    return Await(awaiter, call.loop).result(awaitable, bridge)
