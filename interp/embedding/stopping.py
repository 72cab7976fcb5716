"""Stops a guest from outside. Its own thread is in native code, so another must trip the poll."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds only enums, slowly
import ctypes
import time
from _thread import TIMEOUT_MAX, allocate_lock
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType
from typing import Any

from interp.lowering.engine import process
from interp.machine.signals import arm, disarm
from interp.machine.threads import start_thread
from interp.native.state.thread import Thread

SIGINT: int = signal.SIGINT
inf = float("inf")
SHORTEST_PAUSE = 0.01  # seconds, while no call is being timed
Action = ctypes.c_size_t * 32  # room for C's `struct sigaction`, which starts with the handler


class Timer:
    """Calls `expire` once a call has lasted `seconds`. Timing a call seldom wakes a thread."""

    def __init__(self, seconds: float, expire: Callable[[], None]) -> None:
        self.seconds, self.expire, self.deadline = seconds, expire, inf
        self.has_expired = self.was_used = False

    def start(self) -> None:
        self.deadline, self.was_used = time.monotonic() + self.seconds, True
        if self.deadline < watchdog.next_look:
            watchdog.wake()

    def stop(self) -> None:
        with watchdog.lock:
            self.deadline, self.has_expired = inf, False


class Watchdog:
    """One thread for all the VMs' timers. It sleeps while none is used, and ends with the last."""

    def __init__(self) -> None:
        self.timers: dict[object, Timer] = {}  # by their owners
        self.forget_thread()

    def forget_thread(self) -> None:
        self.lock = allocate_lock()  # so that one call's deadline can't stop the next call
        self._bell, self.next_look = allocate_lock(), inf
        self._thread: Any = None

    def wake(self) -> None:
        with self.lock:
            self._thread = self._thread or start_thread("timeout", partial(self._watch, self._bell))
            if self._bell.locked():
                self._bell.release()

    def remove(self, owner: object) -> None:
        with self.lock:
            if not self.timers.pop(owner, None) or self.timers or not (thread := self._thread):
                return
            bell, self._bell, self._thread, self.next_look = self._bell, allocate_lock(), None, inf
            if bell.locked():
                bell.release()
        thread.join()

    def _watch(self, bell: Any) -> None:
        while True:
            with self.lock:
                if bell is not self._bell:
                    return
                self.next_look, now = inf, time.monotonic()  # a call that starts meanwhile rings
                looks = [self._look(each, now) for each in list(self.timers.values())]
                self.next_look = soonest = min(looks, default=inf)
            bell.acquire(timeout=min(soonest - now, TIMEOUT_MAX))

    def _look(self, timer: Timer, now: float) -> float:
        """Gives when to look at it again."""
        was_used, timer.was_used = timer.was_used, False
        if timer.deadline <= now:
            timer.deadline, timer.has_expired = inf, True
            timer.expire()
        soonest_new = now + max(timer.seconds, SHORTEST_PAUSE) if was_used else inf
        return min(timer.deadline, soonest_new)


watchdog = Watchdog()


def heed_signals(tc: Thread, numbers: int, _: int) -> int:
    """Their handlers have run."""
    (arm if numbers else disarm)(tc)
    if numbers:
        heed_asyncio(numbers)
    return 0


def heed_asyncio(numbers: int = 0) -> None:
    """At Ctrl-C, `asyncio.run` only cancels a task, which a call that blocks it wouldn't notice."""
    runner: Any = getattr(getattr(signal.getsignal(SIGINT), "func", None), "__self__", None)
    if getattr(runner, "_interrupt_count", 0):
        from asyncio import current_task

        # If it came before the arming, then this task has yet to hear of it.
        if numbers >> SIGINT & 1 or getattr(current_task(runner.get_loop()), "_must_cancel", False):
            raise KeyboardInterrupt


def _set_handler(number: int, handler: Any, action: Any) -> None:
    """Python's, and then the system's, which Python has just overwritten."""
    signal.signal(number, handler)
    if action:
        process.sigaction(number, action, None)


@contextmanager
def catching_signals(
    wanted: Collection[int], stop: Callable[[int], None], may_raise: Callable[[FrameType], bool]
) -> Iterator[None]:
    """Call `stop` for those of the wanted signals that Python has no other use for.

    A handler that was set in C stays in force throughout, and so do its flags.
    """

    def handle(number: int, frame: FrameType | None) -> None:
        stop(number)
        if frame and may_raise(frame):
            raise KeyboardInterrupt  # which ends a host function's wait

    before = []
    try:
        for number in wanted:
            if (handler := signal.getsignal(number)) in (
                signal.SIG_DFL,
                signal.default_int_handler,
            ):
                process.sigaction(number, None, action := Action())
                with suppress(ValueError):  # only the main thread may
                    _set_handler(number, handle, action if action[0] != signal.SIG_DFL else None)
                    before.append((number, handler, action))
        yield
    finally:
        for number, handler, action in before:
            if signal.getsignal(number) is handle:  # or else a host function has set its own
                _set_handler(number, handler, action)
