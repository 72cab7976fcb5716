"""Stops a guest from outside. Its own thread is in native code, so another must trip the poll."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds only enums, slowly
import os
import time
from _thread import TIMEOUT_MAX, allocate_lock
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import FrameType

from interp.machine.threads import start_thread, start_without_waiting

SIGINT: int = signal.SIGINT


class Watchdog:
    """Calls `expire` once a call has lasted `seconds`. Timing a call wakes no thread."""

    def __init__(self, seconds: float, expire: Callable[[], None]) -> None:
        self.seconds, self._expire = seconds, expire
        self._deadline: float | None = None
        self._lock = allocate_lock()  # so that one call's deadline can't stop the next call
        self._open = allocate_lock()
        self._open.acquire()
        self._thread = start_thread("timeout", self._watch)

    def start(self) -> None:
        self._deadline = time.monotonic() + self.seconds

    def stop(self) -> None:
        with self._lock:
            self._deadline = None

    def close(self) -> None:
        self._open.release()
        self._thread.join()

    def _watch(self) -> None:
        pause = 0.0
        while not self._open.acquire(timeout=min(pause, TIMEOUT_MAX)):
            with self._lock:
                pause = max(self.seconds, 0.01)  # no call that starts meanwhile is due sooner
                if self._deadline is not None:
                    if (left := self._deadline - time.monotonic()) > 0:
                        pause = left
                    else:
                        self._expire()


def _is_main_thread(number: int) -> bool:
    """Only that one may set a handler, even to what it is already."""
    try:
        signal.signal(number, signal.getsignal(number))
    except ValueError:
        return False
    return True


@contextmanager
def catching_signals(
    wanted: Collection[int], stop: Callable[[int], None], may_raise: Callable[[FrameType], bool]
) -> Iterator[None]:
    """Call `stop` for those of the wanted signals that nothing else handles or ignores.

    Python's own handler writes each signal's number to the wake-up pipe at once, even though it
    can't run ours until the main thread is back from native code.
    """
    usual = (signal.SIG_DFL, signal.default_int_handler)
    before = {each: handler for each in wanted if (handler := signal.getsignal(each)) in usual}
    if not before or not _is_main_thread(min(before)):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        stop(number)
        if frame and may_raise(frame):
            raise KeyboardInterrupt  # which ends a host function's wait

    def watch() -> None:
        while numbers := os.read(reader, 64):
            for number in before.keys() & numbers:
                stop(number)
            if other_pipe >= 0:  # an event loop's
                os.write(other_pipe, numbers)

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    other_pipe = -1
    join_watcher = start_without_waiting(watch)
    other_pipe = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    try:
        for number in before:
            signal.signal(number, handle)
        yield
    finally:
        signal.set_wakeup_fd(other_pipe)
        os.close(writer)
        join_watcher()
        os.close(reader)
        for number, handler in before.items():
            signal.signal(number, handler)
