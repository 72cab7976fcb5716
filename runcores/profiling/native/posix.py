"""Linux's timers and signals, as far as the sampler needs them."""

import os

from interp.lowering import U32, Inline, Ptr, Struct, address, extern, inline, libc

# Where a signal's context holds, in words, the interrupted program counter and the register of a
# handler's fourth argument, which is its step
_REGISTERS = {"x86_64": (21, 12), "aarch64": (55, 46)}
PC_IN_CONTEXT, STEP_IN_CONTEXT = _REGISTERS.get(os.uname().machine, (0, 0))

CLOCK_MONOTONIC = 1
SIG_BLOCK, SIG_UNBLOCK = 0, 1
SIGEV_THREAD_ID = 4
SI_TIMER = 2**32 - 2
SA_SIGINFO, SA_RESTART = 4, 0x1000_0000
SECOND = 1_000_000_000
ROOM = 256  # bytes, for any of these structs with the fields that are left out here


class SignalAction(Struct):
    handler: int
    rest: Inline[int]  # a mask of 16 words, and then the flags


class SignalEvent(Struct):
    value: int
    signal: U32
    notify: U32
    thread: U32


class SignalInfo(Struct):
    signal: U32
    error: U32
    code: U32
    timer: int
    value: int  # the SignalEvent's


@extern()
def sigaction(signal: U32, action: SignalAction, old: SignalAction) -> U32: ...
@extern()
def pthread_sigmask(how: U32, signals: Ptr[int], old: int) -> U32: ...
@extern()
def timer_create(clock: U32, event: SignalEvent, timer: Ptr[int]) -> U32: ...
@extern()
def timer_settime(timer: int, flags: U32, times: Ptr[int], old: int) -> U32: ...
@extern()
def timer_delete(timer: int) -> U32: ...


@inline
def nanoseconds(scratch: Ptr[int]) -> int:
    libc.clock_gettime(CLOCK_MONOTONIC, address(scratch))
    return scratch[0] * SECOND + scratch[1]


@inline
def fire_once(timer: int, delay: int, scratch: Ptr[int]) -> None:
    scratch[0], scratch[1], scratch[2], scratch[3] = 0, 0, delay // SECOND, delay % SECOND
    timer_settime(timer, 0, scratch, 0)
