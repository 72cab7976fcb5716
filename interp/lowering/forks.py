"""Makes a fork wait for the threads that are compiling.

A child would otherwise inherit LLVM, a JIT or a module that is being imported, half changed and
locked by a thread that it doesn't have.
"""

from _thread import RLock, _local, allocate_lock  # type: ignore[attr-defined, unused-ignore]
from _weakref import ref
from typing import Any

_turn = allocate_lock()  # a fork holds this, so that nothing new starts while it waits
_locks: set[Any] = set()  # weak references to each thread's
_held: list[Any] = []


class _NoFork(_local):
    """No other thread forks while one is in a `with` block of this. They may nest."""

    def __init__(self) -> None:
        self.lock: Any = RLock()
        _locks.add(ref(self.lock, _locks.discard))

    def __enter__(self) -> None:
        if self.lock._is_owned():
            self.lock.acquire()
        else:
            with _turn:
                self.lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self.lock.release()


no_fork = _NoFork()


def hold() -> None:
    """Wait until no other thread is in such a block, and keep them out."""
    _turn.acquire()
    _held.append(_turn)
    for lock in filter(None, [each() for each in list(_locks)]):
        lock.acquire()
        _held.append(lock)


def release() -> None:
    while _held:
        _held.pop().release()
