"""Lets Python's signal handlers run while the main thread is in a guest, and changes none of them.

Python writes each signal's number to its *wake-up file* as it arrives. While that file is our pipe,
the thread that watches it trips the poll, and the poll calls Python, which runs the handlers.

Setting the file, or *arming*, costs more than a short call does. So the watcher also looks at each
tick for a call that has lasted since the one before, and trips its poll once for it to arm.
"""

from interp.lowering import U8, U32, Ptr, address, inline, libc, native
from interp.lowering.intrinsics import memory_fence
from interp.native.errors import ask_host
from interp.native.heap.locks import acquire, release
from interp.native.state.signals import Signals
from interp.native.state.thread import Request, Thread

NOT_BLOCKING_OR_INHERITED = 0o4000 | 0o2000000
READABLE, SET_MASK, MASK_WORDS = 1, 2, 16
TICK = 50  # milliseconds


@inline
def begin_watching(tc: Thread) -> int:
    """Gives what `end_watching` needs: the Thread that was being watched, 0, or else -1."""
    signals = tc.vm.signals
    if libc.pthread_self() != signals.main_thread:
        return -1
    outer = signals.watched
    acquire(signals.lock)
    signals.watched, signals.calls = address(tc), signals.calls + int(not outer)
    if not (signals.is_ticking or signals.is_armed):
        start_ticking(tc)
    release(signals.lock)
    return outer


@inline
def end_watching(tc: Thread, outer: int) -> None:
    signals = tc.vm.signals
    if outer >= 0:
        acquire(signals.lock)
        signals.watched, tc.signals = outer, 0
        release(signals.lock)
        if signals.is_armed and not (outer or signals.holds):
            ask_host(tc, Request.SIGNALLED, 0)


@native(cold=True)
def start_ticking(tc: Thread) -> None:
    """If there is no thread to spare for the watcher, the next call tries again."""
    signals = tc.vm.signals
    if signals.writer or start_watcher(tc):
        signals.is_ticking = True
        libc.write(signals.writer, address(""), 1)  # no signal has the number 0


@native(cold=True)
def start_watcher(tc: Thread) -> bool:
    """It has every signal blocked, so that none is taken from a thread that is waiting for it."""
    signals, words = tc.vm.signals, tc.scratch
    ends, blocked, before = Ptr[U32](address(words)), words + 2, words + 2 + MASK_WORDS
    if libc.pipe2(address(ends), NOT_BLOCKING_OR_INHERITED):
        return False
    signals.reader = ends[0]
    libc.sigfillset(address(blocked))
    libc.pthread_sigmask(SET_MASK, address(blocked), address(before))
    failed = libc.pthread_create(address(words + 1), 0, address(watch), address(signals))
    libc.pthread_sigmask(SET_MASK, address(before), 0)
    if failed:
        libc.close(ends[0])
        libc.close(ends[1])
    signals.writer = 0 if failed else ends[1]
    return not failed


@native
def watch(signals: Signals) -> int:
    """It lasts as long as the process, unless the host closes its pipe."""
    words, calls = Ptr[int](libc.calloc(9, 8)), 0
    while words:
        words[0] = signals.reader | READABLE << 32
        ready = libc.poll(address(words), 1, TICK if signals.is_ticking else -1)
        if ready == 1 and words[0] >> 48 != READABLE:
            break
        acquire(signals.lock)
        if ready:
            pass_on(signals, words + 1)
        elif signals.calls == calls and signals.watched and not signals.is_armed:
            tell(Thread(signals.watched), 0)
        elif signals.calls == calls:
            signals.is_ticking = False
        calls = signals.calls
        release(signals.lock)
    return 0


@inline
def tell(tc: Thread, number: int) -> None:
    tc.signals |= 1 << (number & 63)
    memory_fence()  # as in `poll`
    tc.frame_limit = 0


@native
def pass_on(signals: Signals, scratch: Ptr[int]) -> None:
    """Tell the guest, and the host's own wake-up file, of the signals that are in the pipe."""
    numbers = Ptr[U8](address(scratch))
    for at in range(libc.read(signals.reader, address(numbers), 64)):
        if numbers[at] and signals.hosts_file >= 0:
            libc.write(signals.hosts_file, address(numbers + at), 1)
        if numbers[at] and signals.watched:
            tell(Thread(signals.watched), numbers[at])


@native
def forget_hosts_file(tc: Thread) -> None:
    """It gets all that is its due first, since the host may close it next."""
    acquire(tc.vm.signals.lock)
    pass_on(tc.vm.signals, tc.scratch)
    tc.vm.signals.hosts_file = -1
    release(tc.vm.signals.lock)
