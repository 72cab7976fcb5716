"""Byte strings: making, joining, comparing and hashing them.

There is only one string of each single byte, in `tc.vm.characters`. Compiled code relies on that.
"""

from interp.lowering import U8, Ptr, Value, address, inline, libc, native, pointer_to, size_of
from interp.lowering.intrinsics import unsigned_shift
from interp.native.errors import no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.memory import round_up
from interp.native.heap.objects import (
    HASH_SHIFT,
    INTERNED,
    JOINED,
    MAX_EXTENT,
    Bytes,
    Kind,
    String,
    View,
    kind_of,
    object_at,
)
from interp.native.heap.values import FAIL, PAYLOAD, Tag, has_tag, tagged
from interp.native.state.thread import Thread

SHORTEST_VIEW = 128
GOLDEN = 0x9E3779B97F4A7C15


@inline
def is_string(value: Value) -> bool:
    return has_tag(value, Tag.STRING)


@inline
def length_of(value: Value) -> int:
    """Of a string, a list, an array or a map."""
    return object_at(value).extent


@inline
def bytes_of(string: Value) -> Ptr[U8]:
    if kind_of(object_at(string)) == Kind.VIEW:
        return Bytes(View(string & PAYLOAD).buffer & PAYLOAD).data
    return String(string & PAYLOAD).data


@inline
def blank_string(tc: Thread, length: int) -> Value:
    if length > MAX_EXTENT:
        return no_memory(tc)
    string = allocate(tc, size_of(String) + round_up(length, 8), Kind.STRING, length)
    return tagged(address(string), Tag.STRING) if string else no_memory(tc)


@native
def new_string(tc: Thread, data: int, length: int) -> Value:
    if length == 1:
        return tc.vm.characters[Ptr[U8](data)[0]]
    string = blank_string(tc, length)
    if string != FAIL:
        libc.memmove(address(String(string & PAYLOAD).data), data, length)
    return string


@inline
def new_bytes(tc: Thread, size: int) -> Value:
    raw = allocate(tc, size_of(Bytes) + round_up(size, 8), Kind.BYTES, size)
    return tagged(address(raw), Tag.OBJECT) if raw else no_memory(tc)


@native
def join_two(tc: Thread, left: Value, right: Value) -> Value:
    head, tail = length_of(left), length_of(right)
    if head == 0 or tail == 0:
        return right if head == 0 else left
    if head >= SHORTEST_VIEW and object_at(left).bits & JOINED and head + tail <= MAX_EXTENT:
        return append(tc, left, right)
    string = blank_string(tc, head + tail)
    if string != FAIL:
        joined = String(string & PAYLOAD)
        joined.bits |= JOINED
        libc.memmove(address(joined.data), address(bytes_of(left)), head)
        libc.memmove(address(joined.data) + head, address(bytes_of(right)), tail)
    return string


@native
def append(tc: Thread, left: Value, right: Value) -> Value:
    """Join in a buffer with room to spare, so that appending in a loop takes linear time."""
    head, length = length_of(left), length_of(left) + length_of(right)
    view = View(address(allocate(tc, size_of(View), Kind.VIEW | JOINED, length)))
    if not view:
        return no_memory(tc)
    view.buffer = Value(0)
    buffer = View(left & PAYLOAD).buffer if kind_of(object_at(left)) == Kind.VIEW else FAIL
    if buffer == FAIL or Bytes(buffer & PAYLOAD).used != head or length_of(buffer) < length:
        buffer = new_bytes(tc, min(length + length // 2, MAX_EXTENT))
        if buffer == FAIL:
            return FAIL
        libc.memmove(address(Bytes(buffer & PAYLOAD).data), address(bytes_of(left)), head)
    raw = Bytes(buffer & PAYLOAD)
    libc.memmove(address(raw.data) + head, address(bytes_of(right)), length - head)
    raw.used = length
    store(tc, pointer_to(view.buffer), buffer)
    return tagged(address(view), Tag.STRING)


@inline
def same_text(left: Value, right: Value) -> bool:
    """For two strings that aren't the same object."""
    a, b = object_at(left), object_at(right)
    return a.extent == b.extent and not a.bits & b.bits & INTERNED and same_bytes(left, right)


@native
def same_bytes(left: Value, right: Value) -> bool:
    return libc.memcmp(address(bytes_of(left)), address(bytes_of(right)), length_of(left)) == 0


@native
def compare_text(left: Value, right: Value) -> int:
    shared = min(length_of(left), length_of(right))
    if shared and bytes_of(left)[0] != bytes_of(right)[0]:
        return bytes_of(left)[0] - bytes_of(right)[0]
    order = libc.memcmp(address(bytes_of(left)), address(bytes_of(right)), shared) << 32
    return order if order else length_of(left) - length_of(right)


@inline
def mix(word: int) -> int:
    product = (word ^ unsigned_shift(word, 32)) * GOLDEN
    return product ^ unsigned_shift(product, 29)


@native
def hash_text(string: Value) -> int:
    """24 bits that aren't all 0, kept in the header from now on."""
    length, words = length_of(string), Ptr[int](address(bytes_of(string)))
    state = length
    for index in range(length >> 3):
        state = mix(state ^ words[index])
    if length & 7:  # strings are padded to whole words
        state = mix(state ^ words[length >> 3] << 64 - 8 * (length & 7))
    code = max(unsigned_shift(state * GOLDEN, 32 + HASH_SHIFT), 1)
    object_at(string).bits |= code << HASH_SHIFT
    return code
