"""The host's side of `interp.native.calls.signals`."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds only enums, slowly
import ctypes
import os
from _thread import get_ident, get_native_id
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from interp.lowering import size_of
from interp.machine.natives import natives
from interp.native.heap.locks import LOCK_SIZE
from interp.native.state.signals import Signals
from interp.native.state.thread import Thread

_memory = ctypes.create_string_buffer(size_of(Signals) + LOCK_SIZE)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_memory))  # the watcher outlives Python's modules
signals = Signals(ctypes.addressof(_memory))
signals.lock, signals.hosts_file = ctypes.addressof(_memory) + size_of(Signals), -1


def arm(tc: Thread) -> None:
    if not signals.is_armed and (signals.writer or natives.start_watcher(tc)):
        try:
            file = signal.set_wakeup_fd(signals.writer, warn_on_full_buffer=False)
        except ValueError:  # this Python was started on another thread, or the pipe is closed
            signals.main_thread = 0
        else:
            signals.hosts_file, signals.is_armed = file, True


def _give_file_back() -> None:
    signals.is_armed, latest = False, signal.set_wakeup_fd(-1)
    file = signals.hosts_file if latest == signals.writer else latest  # it may have set another
    if file >= 0:
        with suppress(OSError, ValueError):  # or closed it
            signal.set_wakeup_fd(file, warn_on_full_buffer=False)


def disarm(tc: Thread) -> None:
    if signals.is_armed:
        _give_file_back()
        natives.forget_hosts_file(tc)


@contextmanager
def armed(tc: Thread) -> Iterator[None]:
    """Calls in this block notice a signal at once, and no tick disturbs their compiled code."""
    if get_native_id() != os.getpid():
        yield
        return
    signals.holds += 1
    try:
        arm(tc)
        yield
    finally:
        signals.holds -= 1
        if not (signals.holds or signals.watched):
            disarm(tc)


def forget_watcher() -> None:
    """In a forked child, whose signals mustn't go down its parent's pipe."""
    if signals.is_armed:
        _give_file_back()
    if signals.writer:
        with suppress(OSError):
            os.close(signals.reader)
            os.close(signals.writer)
    ctypes.memset(signals.lock, 0, LOCK_SIZE)
    if signals.main_thread != get_ident():
        signals.main_thread, signals.watched, signals.holds = get_ident(), 0, 0
    signals.reader, signals.writer, signals.hosts_file, signals.is_ticking = 0, 0, -1, False
    if signals.watched:  # a host function has forked
        natives.start_ticking(Thread(signals.watched))


def _function_of(handler: Any) -> Any:
    handler = getattr(handler, "func", handler)  # of a partial
    return getattr(handler, "__func__", handler)


def is_from_signal(error: BaseException) -> bool:
    """Whether a signal's handler raised it, which only its traceback can tell."""
    if isinstance(error, KeyboardInterrupt):
        return True
    entry, frames = error.__traceback__, []
    while entry:
        frames.append(entry.tb_frame)
        entry = entry.tb_next
    handlers = filter(callable, map(signal.getsignal, range(1, signal.NSIG)))
    codes = {getattr(_function_of(each), "__code__", None) for each in handlers}
    return any(each.f_code in codes or _was_given_its_caller(each) for each in frames)


def see_through(undo: Callable[[], object]) -> None:
    """Start it again if a signal's handler raises meanwhile, and raise that afterwards."""
    try:
        undo()
    except BaseException as error:
        if is_from_signal(error):
            see_through(undo)
        raise


def _was_given_its_caller(frame: FrameType) -> bool:
    """This finds a handler that has been replaced since, or that is an object."""
    code, variables = frame.f_code, frame.f_locals
    given = [variables.get(name) for name in code.co_varnames[: code.co_argcount + 1]]
    given += given[-1] if given and type(given[-1]) is tuple else ()
    pairs = zip(given, given[1:], strict=False)
    return any(type(a) is int and b is frame.f_back is not None for a, b in pairs)
