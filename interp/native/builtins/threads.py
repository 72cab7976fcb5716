"""The built-ins on threads and channels."""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lowering import Ptr, Value, size_of
from interp.native.builtins.arguments import expected
from interp.native.heap.objects import Builtin, Channel, Variety
from interp.native.heap.values import FAIL, NIL, UNDEFINED
from interp.native.ops.coroutines import new_opaque
from interp.native.ops.numbers import is_integral, to_word
from interp.native.registry import ALLOCATES, builtin, reentrant
from interp.native.state.thread import Thread
from interp.native.threads import channels, tasks
from interp.native.threads.channels import channel_at, is_channel
from interp.native.types import FUNCTIONS, Type, mask, type_of

LARGEST_CAPACITY = 1 << 48  # which no heap could fill


@reentrant("spawn", fewest=1, most=MAX_ARGUMENTS)
def spawn(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    if not FUNCTIONS >> type_of(slots[0]) & 1:
        return expected(tc, "spawn", "a function, and then its arguments")
    return tasks.spawn(tc, slots, count)


@reentrant("wait", fewest=1, most=1)
def wait(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    if not tasks.is_task(slots[0]):
        return expected(tc, "wait", "a thread")
    return tasks.wait_for_task(tc, slots)


@builtin("Channel", ALLOCATES, gives=mask(Type.CHANNEL))
def new_channel(tc: Thread, capacity: Value = UNDEFINED) -> Value:
    if capacity != UNDEFINED and not (is_integral(capacity) and to_word(capacity) >= 0):
        return expected(tc, "Channel", "a capacity that is a whole number, and not negative")
    made = new_opaque(tc, Variety.CHANNEL, size_of(Channel))
    if made != FAIL and capacity != UNDEFINED:
        channel_at(made).capacity = min(to_word(capacity), LARGEST_CAPACITY)
    return made


@reentrant("send", fewest=2, most=2)
def send(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    if not is_channel(slots[0]):
        return expected(tc, "send", "a channel and a value")
    return channels.send(tc, slots)


@reentrant("receive", fewest=1, most=1)
def receive(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    if not is_channel(slots[0]):
        return expected(tc, "receive", "a channel")
    value = channels.receive(tc, tc.frame, slots)
    return NIL if value == UNDEFINED else value


@reentrant("close", fewest=1, most=1)
def close(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    if not is_channel(slots[0]):
        return expected(tc, "close", "a channel")
    return channels.close(tc, slots)
