"""Byte strings: making, joining, cutting, comparing and hashing them.

A string's bytes are always in one piece, so reading it never allocates. A long one may be a view:
either a part of another string, or text in a buffer that has room to spare at its ends.

Invariants, which compiled code relies on too:
- There is only one string of each single byte, in `tc.vm.characters`.
- A string shorter than SHORTEST_VIEW holds its own bytes, padded to whole words with anything.
"""

from interp.lowering import U8, U32, Ptr, Value, address, inline, libc, native, pointer_to, size_of
from interp.lowering.intrinsics import trailing_zeros, unsigned_shift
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
BLOCK = 16  # bytes that are copied in one move. It is safe to read this far past any object.
SHARING = 64  # a part shares its bytes if its length squared is this many times what it keeps alive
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
        view = View(string & PAYLOAD)
        return Ptr[U8](view.buffer & PAYLOAD) + view.offset
    return String(string & PAYLOAD).data


@inline
def copy_bytes(to: Ptr[U8], source: Ptr[U8], count: int) -> None:
    """A few bytes are two moves that overlap, which is quicker than calling libc."""
    if count > 16:
        libc.memmove(address(to), address(source), count)
    elif count >= 8:
        Ptr[int](address(to))[0] = Ptr[int](address(source))[0]
        Ptr[int](address(to + count))[-1] = Ptr[int](address(source + count))[-1]
    elif count >= 4:
        Ptr[U32](address(to))[0] = Ptr[U32](address(source))[0]
        Ptr[U32](address(to + count))[-1] = Ptr[U32](address(source + count))[-1]
    elif count:
        to[0], to[count >> 1], to[count - 1] = source[0], source[count >> 1], source[count - 1]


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
        copy_bytes(String(string & PAYLOAD).data, Ptr[U8](data), length)
    return string


@inline
def new_bytes(tc: Thread, size: int) -> Value:
    raw = allocate(tc, size_of(Bytes) + round_up(size, 8), Kind.BYTES, size)
    return tagged(address(raw), Tag.OBJECT) if raw else no_memory(tc)


@inline
def new_view(tc: Thread, buffer: Value, first: Ptr[U8], length: int) -> Value:
    view = View(address(allocate(tc, size_of(View), Kind.VIEW | JOINED, length)))
    if not view:
        return no_memory(tc)
    view.offset = address(first) - (buffer & PAYLOAD)
    store(tc, pointer_to(view.buffer), buffer)
    return tagged(address(view), Tag.STRING)


@inline
def holder_of(string: Value) -> Value:
    """The object in which its bytes lie."""
    return View(string & PAYLOAD).buffer if kind_of(object_at(string)) == Kind.VIEW else string


@inline
def part_of(tc: Thread, string: Value, start: int, length: int) -> Value:
    """Copying only what is short beside its holder keeps the time to eat a string linear."""
    first = bytes_of(string) + start
    if length == length_of(string):
        return string
    if length >= SHORTEST_VIEW and length * length >= SHARING * length_of(holder_of(string)):
        return new_view(tc, holder_of(string), first, length)
    return new_string(tc, address(first), length)


@inline
def blank_join(tc: Thread, length: int) -> String:
    string = allocate(tc, size_of(String) + round_up(length, 8), Kind.STRING | JOINED, length)
    return String(address(string))


@native
def join_two(tc: Thread, left: Value, right: Value) -> Value:
    head, tail = length_of(left), length_of(right)
    if head == 0 or tail == 0:
        return right if head == 0 else left
    if max(head, tail) <= BLOCK and tc.top + size_of(String) + 2 * BLOCK <= tc.end:
        # Whole blocks need no branch on the lengths. The excess lands in the free part of the TLAB.
        joined = blank_join(tc, head + tail)
        libc.memmove(address(joined.data), address(String(left & PAYLOAD).data), BLOCK)
        libc.memmove(address(joined.data + head), address(String(right & PAYLOAD).data), BLOCK)
        return tagged(address(joined), Tag.STRING)
    if head >= max(tail, SHORTEST_VIEW) and object_at(left).bits & JOINED:
        return append(tc, left, right)
    if tail >= max(head, SHORTEST_VIEW) and object_at(right).bits & JOINED:
        return prepend(tc, left, right)
    return join_exactly(tc, left, right)


@native
def join_exactly(tc: Thread, left: Value, right: Value) -> Value:
    head, tail = length_of(left), length_of(right)
    joined = blank_join(tc, head + tail) if head + tail <= MAX_EXTENT else String(0)
    if not joined:
        return no_memory(tc)
    copy_bytes(joined.data, bytes_of(left), head)
    copy_bytes(joined.data + head, bytes_of(right), tail)
    return tagged(address(joined), Tag.STRING)


@native
def append(tc: Thread, left: Value, right: Value) -> Value:
    return extend(tc, left, right, True)


@native
def prepend(tc: Thread, left: Value, right: Value) -> Value:
    return extend(tc, left, right, False)


@inline
def extend(tc: Thread, left: Value, right: Value, appends: bool) -> Value:
    """Put the shorter string beside the longer, in the same buffer if that place is still free."""
    head, length = length_of(left), length_of(left) + length_of(right)
    longer, shorter = left if appends else right, right if appends else left
    buffer, other_room = holder_of(longer), 0
    if kind_of(object_at(buffer)) == Kind.BYTES:
        raw = Bytes(buffer & PAYLOAD)
        start = address(bytes_of(longer)) - address(raw.data) - (0 if appends else head)
        end, count = start + length, length_of(shorter)
        at = start + head if appends else start
        if at == raw.end and end <= raw.extent if appends else at + count == raw.start and at >= 0:
            joined = new_view(tc, buffer, raw.data + start, length)
            if joined != FAIL:
                raw.start, raw.end = raw.start if appends else start, end if appends else raw.end
                copy_bytes(raw.data + at, bytes_of(shorter), count)
            return joined
        if start >= raw.start and end <= raw.end:  # an earlier join may have put the same there
            if libc.memcmp(address(raw.data + at), address(bytes_of(shorter)), count) == 0:
                return new_view(tc, buffer, raw.data + start, length)
        if start == raw.start if appends else end == raw.end:  # or wrapping would always copy
            other_room = start if appends else raw.extent - end
    if appends:
        return join_with_room(tc, left, right, other_room, length)
    return join_with_room(tc, left, right, length, other_room)


@native
def join_with_room(tc: Thread, left: Value, right: Value, before: int, after: int) -> Value:
    """In a new buffer. The room at each end is cut to half of the length."""
    head, length = length_of(left), length_of(left) + length_of(right)
    if length > MAX_EXTENT:
        return no_memory(tc)
    most = min(length, MAX_EXTENT - length) // 2
    start = min(before, most)
    buffer = new_bytes(tc, start + length + min(after, most))
    if buffer == FAIL:
        return FAIL
    raw = Bytes(buffer & PAYLOAD)
    raw.start, raw.end = start, start + length
    libc.memmove(address(raw.data + start), address(bytes_of(left)), head)
    libc.memmove(address(raw.data + start + head), address(bytes_of(right)), length - head)
    return new_view(tc, buffer, raw.data + start, length)


@inline
def same_text(left: Value, right: Value) -> bool:
    """For two strings that aren't the same object."""
    a, b = object_at(left), object_at(right)
    return a.extent == b.extent and not a.bits & b.bits & INTERNED and same_bytes(left, right)


@inline
def first_difference(left: Ptr[U8], right: Ptr[U8], count: int) -> int:
    """Its position, or at least `count` if there is none. This reads whole words."""
    for at in range(0, count, 8):
        differing = Ptr[int](address(left + at))[0] ^ Ptr[int](address(right + at))[0]
        if differing:
            return at + (trailing_zeros(differing) >> 3)
    return count


@native
def same_bytes(left: Value, right: Value) -> bool:
    length = length_of(left)
    if length >= SHORTEST_VIEW:
        return compare_text(left, right) == 0
    a, b = String(left & PAYLOAD).data, String(right & PAYLOAD).data
    return first_difference(a, b, length) >= length


@native
def compare_text(left: Value, right: Value) -> int:
    a, b, shared = bytes_of(left), bytes_of(right), min(length_of(left), length_of(right))
    order = 0
    if shared < SHORTEST_VIEW:
        at = first_difference(a, b, shared)
        order = a[at] - b[at] if at < shared else 0
    elif a != b:
        order = libc.memcmp(address(a), address(b), shared) << 32
    return order if order else length_of(left) - length_of(right)


@inline
def mix(word: int) -> int:
    product = (word ^ unsigned_shift(word, 32)) * GOLDEN
    return product ^ unsigned_shift(product, 29)


@native
def hash_text(string: Value) -> int:
    """24 bits that aren't all 0, kept in the header from now on."""
    length, data = length_of(string), bytes_of(string)
    state = length
    for at in range(0, length - 8, 8):
        state = mix(state ^ Ptr[int](address(data + at))[0])
    if length >= 8:  # a view has no padding, so the last word overlaps the one before
        state = mix(state ^ Ptr[int](address(data + length))[-1])
    elif length:
        state = mix(state ^ Ptr[int](address(data))[0] << 64 - 8 * length)
    code = max(unsigned_shift(state * GOLDEN, 32 + HASH_SHIFT), 1)
    object_at(string).bits |= code << HASH_SHIFT
    return code
