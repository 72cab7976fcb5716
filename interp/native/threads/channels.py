"""Channels. A sender always queues its message, and then waits until it is within the capacity."""

from interp.lowering import Ptr, Value, inline, native, pointer_to
from interp.native.calls.calling import open_boundary
from interp.native.errors import error
from interp.native.heap.allocation import store
from interp.native.heap.locks import acquire, release
from interp.native.heap.objects import Channel, Variety, is_variety, items_of
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED
from interp.native.ops.lists import new_array
from interp.native.state.group import NEVER, Waits
from interp.native.state.thread import Thread
from interp.native.threads.exchange import flush_for_others, packed, unpacked
from interp.native.threads.waiting import block, wake_waiters

PARCEL, NEXT = range(2)  # the items of a message


@inline
def is_channel(value: Value) -> bool:
    return is_variety(value, Variety.CHANNEL)


@inline
def channel_at(value: Value) -> Channel:
    return Channel(value & PAYLOAD)


@native(collects=True)
def send(tc: Thread, slots: Ptr[Value]) -> Value:
    """The roots in the top frame's slots are a channel and a value."""
    flush_for_others(tc)
    slots[1] = packed(tc, slots + 1)
    message = FAIL if slots[1] == FAIL else new_array(tc, 2, slots + 1, 1)
    if message == FAIL:
        return FAIL
    acquire(tc.group.lock)
    if channel_at(slots[0]).is_closed:
        release(tc.group.lock)
        return error(tc, "Can't send on a closed channel.")
    ticket, failed = enqueue(tc, slots[0], message), False
    while not (failed or channel_at(slots[0]).taken >= ticket or channel_at(slots[0]).is_closed):
        failed = block(tc, Waits.SEND, slots, ticket) == FAIL
    release(tc.group.lock)
    return FAIL if failed else NIL


@inline
def enqueue(tc: Thread, held: Value, message: Value) -> int:
    """Gives how many must have been taken for the sender to go on."""
    channel = channel_at(held)
    is_empty = channel.sent == channel.taken
    store(tc, pointer_to(channel.oldest) if is_empty else items_of(channel.newest) + NEXT, message)
    store(tc, pointer_to(channel.newest), message)
    channel.sent += 1
    wake_waiters(tc, Waits.RECEIVE, held, NEVER, 1)
    return channel.sent - channel.capacity


@native(collects=True)
def receive(tc: Thread, frame: Frame, slots: Ptr[Value]) -> Value:
    """From the channel in `slots[0]`. Gives UNDEFINED if that is closed and empty."""
    slots[1] = NIL
    open_boundary(tc, frame, slots, 2)
    flush_for_others(tc)
    acquire(tc.group.lock)
    failed = False
    while not failed and is_pending(channel_at(slots[0])):
        failed = block(tc, Waits.RECEIVE, slots) == FAIL
    if not failed:
        slots[1] = dequeue(tc, slots[0])
    elif not is_pending(channel_at(slots[0])):  # it may have been woken for that message
        wake_waiters(tc, Waits.RECEIVE, slots[0], NEVER, 1)
    release(tc.group.lock)
    return FAIL if failed else unpacked(tc, slots + 1, True)


@inline
def is_pending(channel: Channel) -> bool:
    return channel.sent == channel.taken and not channel.is_closed


@inline
def dequeue(tc: Thread, held: Value) -> Value:
    channel = channel_at(held)
    if channel.sent == channel.taken:
        return UNDEFINED
    message = items_of(channel.oldest)
    parcel, channel.taken = message[PARCEL], channel.taken + 1
    store(tc, pointer_to(channel.oldest), message[NEXT])
    message[PARCEL] = message[NEXT] = NIL  # or an old message would keep later ones alive
    wake_waiters(tc, Waits.SEND, held, channel.taken, 1)
    return parcel


@native(collects=True)
def close(tc: Thread, slots: Ptr[Value]) -> Value:
    flush_for_others(tc)
    acquire(tc.group.lock)
    channel_at(slots[0]).is_closed = 1
    wake_waiters(tc, Waits.RECEIVE, slots[0], NEVER, NEVER)
    wake_waiters(tc, Waits.SEND, slots[0], NEVER, NEVER)
    release(tc.group.lock)
    return NIL
