"""Locks and conditions. Each is the address of LOCK_SIZE bytes, which start as zeros.

Whatever one thread writes and another reads is ordered by a lock. A word that is read without one
is only a hint, and is read again under the lock before anything is done about it.
"""

import time

from interp.lowering import Ptr, address, inline, libc, native
from interp.lowering.intrinsics import memory_fence

LOCK_SIZE = 64
SPINS = 200  # looks before a thread sleeps. Most waits are shorter than waking it would take.
SECOND = 1_000_000_000


@inline
def acquire(lock: int) -> None:
    libc.pthread_mutex_lock(lock)


@inline
def release(lock: int) -> None:
    libc.pthread_mutex_unlock(lock)


@inline
def notify(condition: int) -> None:
    libc.pthread_cond_broadcast(condition)


@inline
def wait(condition: int, lock: int) -> None:
    libc.pthread_cond_wait(condition, lock)


@native
def fence() -> None:
    """For the host, whose own accesses an Arm processor reorders like any others."""
    memory_fence()


@native
def wait_for(condition: int, lock: int, nanoseconds: int, scratch: Ptr[int]) -> None:
    libc.clock_gettime(time.CLOCK_REALTIME, address(scratch))
    later = scratch[1] + nanoseconds
    scratch[0], scratch[1] = scratch[0] + later // SECOND, later % SECOND
    libc.pthread_cond_timedwait(condition, lock, address(scratch))


@native
def spin_until_zero(word: Ptr[int], lock: int) -> None:
    """Look for a while without the lock, which the caller holds, and has again afterwards."""
    if word[0]:
        release(lock)
        for _ in range(SPINS):
            if not word[0]:
                break
            libc.sched_yield()
        acquire(lock)
