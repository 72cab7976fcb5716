"""Packing and unpacking for a built-in, which may call the host and collect."""

from interp.lowering import Ptr, Value, inline, native
from interp.native.calls.polling import collect_or_halt, flush_parked
from interp.native.errors import ask_host, halt
from interp.native.heap.values import FAIL, is_pointer
from interp.native.state.thread import Halt, Request, Status, Thread
from interp.native.threads.parcels import pack, unpack


@inline
def has_caught_up(tc: Thread) -> bool:
    """With the programs that have been loaded."""
    if tc.sharing.known_loads != tc.group.loads and ask_host(tc, Request.CATCH_UP) == FAIL:
        halt(tc, Halt.HOST_FAILED)
        return False
    return True


@native(collects=True)
def may_retry(tc: Thread) -> bool:
    return tc.failure.status == Status.NO_MEMORY and collect_or_halt(tc, True) != FAIL


@native(collects=True)
def packed(tc: Thread, root: Ptr[Value]) -> Value:
    if not is_pointer(root[0]):
        return root[0]
    parcel = pack(tc, root[0]) if has_caught_up(tc) else FAIL
    if parcel != FAIL:
        return parcel
    return pack(tc, root[0]) if may_retry(tc) else FAIL


@native(collects=True)
def unpacked(tc: Thread, root: Ptr[Value], is_only_taker: bool) -> Value:
    if not is_pointer(root[0]):
        return root[0]
    value = unpack(tc, root[0], is_only_taker) if has_caught_up(tc) else FAIL
    if value != FAIL:
        return value
    return unpack(tc, root[0], is_only_taker) if may_retry(tc) else FAIL


@native(collects=True)
def flush_for_others(tc: Thread) -> None:
    """What this thread has printed must come before what it is about to cause."""
    if tc.output.used and tc.group.workers:
        flush_parked(tc)
