"""What becomes of the open VMs when they are closed or dropped, at a fork, and at exit."""

import atexit
import os
from _thread import get_ident
from _weakref import ref
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from interp.embedding.bridge import Bridge
from interp.embedding.stopping import inf, watchdog
from interp.errors import UsageError
from interp.lowering import forks
from interp.machine.natives import natives
from interp.machine.signals import forget_watcher
from interp.native.state.crossing import BUSY
from jit.driver.worker import Jit

LOST = "another thread was using this VM, or its job was paused, when the process forked"

_open: dict[Bridge, tuple[ExitStack, Jit | None, object]] = {}  # with what closes each
_abandoned: list[Bridge] = []  # those of them that the host has dropped
_lost: list[Any] = []  # in a fork
_held: dict[int, list[tuple[Bridge, int]]] = {}  # by each forking thread, and if it was parked


def keep_open(owner: object, bridge: Bridge, jit: Jit | None, parts: ExitStack) -> None:
    # The callback can run on any thread and under any lock, so it only leaves a note.
    _open[bridge] = parts, jit, ref(owner, lambda _: _abandoned.append(bridge))


def close(bridge: Bridge) -> None:
    if bridge.job and bridge.job.is_paused:
        bridge.job.cancel()
    with bridge:
        if bridge.row:
            raise UsageError("the VM can't be closed while its guest is running")
        bridge.closed = True
        parts = _open.pop(bridge)[0]
        watchdog.remove(bridge)
        if not bridge.threads or bridge.threads.close():  # or else one of them may yet use it all
            parts.close()
            if objects := bridge.converter.customs.objects:
                objects.close()


def close_abandoned() -> None:
    with suppress(IndexError, UsageError):  # other threads may be doing this too
        while True:
            close(_abandoned.pop())


def _jits(bridge: Bridge) -> list[Jit]:
    workers = bridge.threads.workers if bridge.threads else []
    jits = [_open.get(bridge, (None, None))[1], *(each.jit for each in workers)]
    return [each for each in jits if each]


def _refusal_at_exit(exiting: int, reason: str) -> BaseException:
    return UsageError(reason) if get_ident() == exiting else SystemExit()


@atexit.register
def _close_all() -> None:
    """A daemon thread that is using a VM ends by SystemExit, which Python doesn't report."""
    bridges = list(_open)
    for bridge in bridges:
        bridge.refusal = partial(_refusal_at_exit, get_ident())
        for jit in _jits(bridge):
            jit.cancel()
    for bridge in bridges:
        try:
            if not bridge.job:
                close(bridge)
        except (UsageError, KeyError):  # it is in use, or has just been closed
            bridge.closed = True
            bridge.machine.escape(SystemExit())
    forks.hold()  # exiting while a thread is inside LLVM would crash
    forks.release()


def _before_fork() -> None:
    """Only a host function can fork while the threads of its own VM are running."""
    held = _held[get_ident()] = []
    for bridge in list(_open):
        if bridge.threads and bridge.row not in (0, BUSY) and bridge.owner_lock.is_owned():
            tc = bridge.machine.thread
            held.append((bridge, tc.is_parked))
            natives.unpark(tc)
            natives.hold_others(tc)
    forks.hold()


def _after_fork_in_parent() -> None:
    forks.release()
    for bridge, was_parked in _held.pop(get_ident(), ()):
        natives.free_others(bridge.machine.thread)
        if was_parked:
            natives.park(bridge.machine.thread)


def _after_fork_in_child() -> None:
    forks.release()
    forget_watcher()
    watchdog.forget_thread()
    held = dict(_held.get(get_ident(), ()))
    _held.clear()
    for bridge in list(_open):
        for jit in _jits(bridge):
            jit.forget_thread()
        if _is_whole(bridge, bridge in held):
            _revive(bridge, held.get(bridge, 0))
        else:
            _lose(bridge)
    if any(each.deadline != inf for each in watchdog.timers.values()):
        watchdog.wake()


def _is_whole(bridge: Bridge, was_held: bool) -> bool:
    """Whether no thread that is gone was in the middle of anything in it."""
    lock = bridge.owner_lock
    if lock.is_owned():
        return was_held or bridge.machine.thread.group.active == 1 or not bridge.row
    if not lock.acquire():
        return False
    lock.release()
    return not bridge.row


def _revive(bridge: Bridge, was_parked: int) -> None:
    if bridge.threads:
        bridge.threads.forget_workers()
    if was_parked:
        natives.park(bridge.machine.thread)


def _lose(bridge: Bridge) -> None:
    """Its memory is the parent's too, until either writes to it, so it is left as it is."""
    _lost.append(_open.pop(bridge))
    if not bridge.owner_lock.is_owned():
        bridge.owner_lock.set_aside()
        bridge.lock = bridge.owner_lock
    bridge.closed, bridge.refusal = True, lambda _: UsageError(LOST)
    bridge.machine.escape(UsageError(LOST))
    watchdog.remove(bridge)


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
