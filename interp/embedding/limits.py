"""The part of `VM` that limits its calls, and stops them. See docs/limits.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from interp.embedding.bridge import Bridge
from interp.embedding.stopping import SIGINT, Timer, catching_signals, watchdog
from interp.errors import Interrupted, UsageError
from interp.machine.heap_sizes import MOST_HEAP, ceiling, set_limit
from interp.machine.machine import Machine
from interp.machine.signals import armed, see_through
from interp.native.state.thread import NO_LIMIT, Halt

SMALLEST_HEAP = 64 << 10
MAX_THREADS, MOST_THREADS = 256, 10_000  # besides the host's own: by default, and at all
NAMES = ("max_ops", "timeout", "max_heap", "max_threads")
NOT_COUNTING = "this VM doesn't count ops: make it with max_ops, which may be sys.maxsize"


def check_limits(
    max_ops: int | None = None,
    timeout: float | None = None,
    max_heap: int | None = None,
    max_threads: int = MAX_THREADS,
) -> None:
    if not isinstance(max_threads, int):
        raise TypeError(f"max_threads must be an int, not {max_threads!r}")
    if not 0 <= max_threads <= MOST_THREADS:
        raise ValueError(f"max_threads must be from 0 to {MOST_THREADS:,}")
    for name, limit in ("max_ops", max_ops), ("max_heap", max_heap):
        if not isinstance(limit, int | None):
            raise TypeError(f"{name} must be an int, not {limit!r}")
    if not (timeout is None or hasattr(timeout, "__float__")):
        raise TypeError(f"timeout must be a number, not {timeout!r}")
    if max_ops is not None and max_ops < 0:
        raise ValueError("max_ops can't be negative")
    if timeout is not None and not timeout > 0:
        raise ValueError("timeout must be more than 0")
    if max_heap is not None and max_heap < SMALLEST_HEAP:
        raise ValueError(f"max_heap must be at least {SMALLEST_HEAP} bytes")


class Limited:
    signals: tuple[int, ...] = (SIGINT,)  # those that stop `run` on the main thread
    machine: Machine
    _bridge: Bridge

    @contextmanager
    def _changing(self, **limits: Any) -> Iterator[Bridge]:
        check_limits(**limits)
        with self._bridge:
            if self._bridge.row and not (self._bridge.job and self._bridge.job.is_paused):
                raise UsageError("a limit can be changed only between calls")
            yield self._bridge

    @property
    def max_ops(self) -> int | None:
        return None if self._bridge.max_ops == NO_LIMIT else self._bridge.max_ops

    @max_ops.setter
    def max_ops(self, count: int | None) -> None:
        with self._changing(max_ops=count) as bridge:
            if bridge.max_ops is not None:  # compiled code that has no test for it can't gain one
                bridge.max_ops = NO_LIMIT if count is None else count
            elif count is not None:
                raise UsageError(NOT_COUNTING)

    @property
    def timeout(self) -> float | None:
        return self._bridge.timer.seconds if self._bridge.timer else None

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        with self._changing(timeout=seconds) as bridge:
            if seconds is None:
                bridge.timer = None
            else:
                timer = Timer(seconds, partial(self.machine.interrupt, Halt.TIMED_OUT))
                bridge.timer = watchdog.timers[bridge] = timer

    @property
    def max_heap(self) -> int:
        return self.machine.thread.heap.limit

    @max_heap.setter
    def max_heap(self, size: int | None) -> None:
        heap, options = self.machine.thread.heap, self.machine.heap_options
        with self._changing(max_heap=size):
            most = ceiling(options)
            if size is not None and min(size, MOST_HEAP) > most:
                raise ValueError(f"this VM's max_heap can't be raised past {most:,} bytes")
            set_limit(heap, options, min(type(options)().limit, most) if size is None else size)

    @property
    def max_threads(self) -> int:
        return self.machine.thread.group.most_workers

    @max_threads.setter
    def max_threads(self, count: int) -> None:
        with self._changing(max_threads=count):
            self.machine.thread.group.most_workers = count

    @contextmanager
    def limits(self, **limits: Any) -> Iterator[None]:
        """Other limits for the calls in a `with` block. Those that aren't named stay the same."""
        if unknown := limits.keys() - NAMES:
            raise TypeError(f"there is no limit named {min(unknown)}: try {', '.join(NAMES)}")
        check_limits(**limits)
        before: dict[str, Any] = {}

        def restore() -> None:
            for name in () if self._bridge.closed else before:
                if getattr(self, name) != before[name]:
                    setattr(self, name, before[name])

        try:
            for name, limit in limits.items():
                before[name] = getattr(self, name)
                setattr(self, name, limit)
            yield
        finally:
            see_through(restore)

    def interrupt(self) -> None:
        """Stop the call in progress, or else the next, with Interrupted. Any thread may do this."""
        self._bridge.interrupt()

    def clear_interrupt(self) -> bool:
        """Take back an interrupt that has stopped no call yet. Says whether there was one."""
        with self._changing() as bridge:
            was_waiting, bridge.is_interrupted = bridge.is_interrupted, False
            return was_waiting

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Give Ctrl-C's KeyboardInterrupt the guest's traceback. `run` does so by itself."""
        bridge = self._bridge

        def stop(number: int) -> None:
            bridge.signal = number
            self.machine.interrupt()

        with bridge:
            if bridge.row:  # within a host function: the outermost call has decided
                yield
                return
            try:
                with (
                    armed(self.machine.thread),
                    catching_signals(self.signals, stop, bridge.is_guarded),
                ):
                    yield
                if bridge.signal:
                    raise Interrupted("Interrupted.")
            except (Interrupted, KeyboardInterrupt) as error:
                if not bridge.signal:
                    raise
                raise KeyboardInterrupt(bridge.signal) from error
            finally:
                bridge.signal = 0
