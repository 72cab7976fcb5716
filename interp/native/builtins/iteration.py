"""What a language needs to loop over any other source of items as it does over a list."""

from interp.lowering import U8, Ptr, Value, address, inline
from interp.native.builtins.collections import keys
from interp.native.calls.calling import open_boundary
from interp.native.calls.switching import next_item, refill
from interp.native.errors import error, halt, must_stop
from interp.native.heap.allocation import store
from interp.native.heap.objects import Builtin, List
from interp.native.heap.values import FAIL, FALSE, PAYLOAD, UNDEFINED
from interp.native.ops.coroutines import is_coroutine
from interp.native.ops.lists import list_items, new_list
from interp.native.ops.maps import is_map
from interp.native.ops.strings import bytes_of, is_string, length_of, new_string
from interp.native.registry import ALLOCATES, builtin, reentrant
from interp.native.state.thread import Thread
from interp.native.threads.channels import is_channel, receive

NOT_ITERABLE = "Only lists, maps, strings, coroutines and channels can be looped over."
HIGH_BITS = ~0x7F7F7F7F7F7F7F7F  # of eight bytes, which are all ASCII if these are clear


@builtin("(items)", ALLOCATES)
def items(tc: Thread, value: Value) -> Value:
    """For `length` and `get_index` to go through: a map's keys, or a string's characters."""
    if is_map(value):
        return keys(tc, value)
    if is_coroutine(value) or is_channel(value):
        empty = new_list(tc, 1, Ptr[Value](0), 0)  # with room, so that no item can be lost
        if empty != FAIL:
            List(empty & PAYLOAD).extent = 0
        return empty
    if not is_string(value):
        return error(tc, NOT_ITERABLE, value)
    data, end, count, at = bytes_of(tc, value), length_of(value), 0, 0
    if not data:
        return FAIL
    while at < end:
        if at + 8 <= end and Ptr[int](address(data + at))[0] & HIGH_BITS == 0:
            at, count = at + 8, count + 8
        else:
            at, count = at + character_size(data + at, end - at), count + 1
    if count == end:
        return value
    characters, at = new_list(tc, count, Ptr[Value](0), 0), 0
    if characters == FAIL:
        return FAIL
    for index in range(count):
        size = character_size(data + at, end - at)
        character = new_string(tc, address(data + at), size)
        if character == FAIL:
            return FAIL
        if must_stop(tc):
            return halt(tc, tc.interrupt)
        store(tc, list_items(characters) + index, character)
        at += size
    return characters


@reentrant("(more)", fewest=2, most=2)
def more(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    """Takes `items` that are used up, and their source. Its next becomes their only one."""
    frame, found = tc.frame, FALSE
    if is_coroutine(slots[1]):
        tc.native.nesting -= 1  # as in `resume`
        found = next_item(tc, frame, slots)
        tc.native.nesting += 1
    elif is_channel(slots[1]):
        open_boundary(tc, frame, slots, 1)
        value = receive(tc, frame + 1, slots + 1)
        found = (
            FAIL if value == FAIL else FALSE if value == UNDEFINED else refill(tc, slots[0], value)
        )
    return found


@inline
def character_size(data: Ptr[U8], left: int) -> int:
    """A byte that starts no well-formed UTF-8 sequence is a character by itself."""
    first = data[0]
    if first < 0xC2 or first > 0xF4:
        return 1
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    # These bounds leave out overlong forms, surrogates, and what is past U+10FFFF.
    lowest = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
    highest = 0x9F if first == 0xED else 0x8F if first == 0xF4 else 0xBF
    if size > left or not lowest <= data[1] <= highest:
        return 1
    for at in range(2, size):
        if data[at] & 0xC0 != 0x80:
            return 1
    return size
