"""Maps: entries in order of insertion, found through an open-addressed index.

A word of the index is an entry's number plus one in its low half, and the key's hash in its high
half. A removed entry keeps its place, with UNDEFINED for a key, until the map is rebuilt, which is
when its entries are all used, or nearly all removed.
"""

from interp.bytecode import ops
from interp.lowering import Ptr, Value, address, inline, libc, native, pointer_to, size_of
from interp.lowering.intrinsics import unsigned_shift
from interp.native.errors import NAN_KEY, error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import HASH_SHIFT, Bytes, Kind, Map, is_kind, items_of, object_at
from interp.native.heap.values import (
    FAIL,
    NIL,
    PAYLOAD,
    UNDEFINED,
    Tag,
    as_float,
    from_float,
    is_float,
    is_pointer,
    tagged,
)
from interp.native.ops.big_values import hash_big, is_big
from interp.native.ops.comparison import equal
from interp.native.ops.lists import new_array
from interp.native.ops.numbers import is_number, to_double
from interp.native.ops.strings import GOLDEN, hash_text, is_string, length_of, mix, new_bytes
from interp.native.registry import ALLOCATES, op
from interp.native.state.thread import Thread

LOW_HALF = 2**32 - 1
SMALL_MAP = 32  # entries. One with no more room than this never shrinks.


@inline
def is_map(value: Value) -> bool:
    return is_kind(value, Kind.MAP)


@inline
def is_nan(value: Value) -> bool:
    return is_float(value) and as_float(value) != as_float(value)


@inline
def hash_of(tc: Thread, key: Value, numbers: bool) -> int:
    """Only if it `numbers` does an object that has no identity yet get one."""
    word = int(key)
    if is_pointer(key) and not is_kind(key, Kind.WIDE_INT):
        if is_big(key):
            return unsigned_shift(hash_big(key) * GOLDEN, 32)
        word = object_at(key).bits >> HASH_SHIFT
        if not word:
            word = hash_text(key) if is_string(key) else give_identity(tc, key) if numbers else 0
    elif is_number(key):
        word = mix(from_float(to_double(key) + 0.0))  # the same for 1 and 1.0, and for 0 and -0
    return unsigned_shift(word * GOLDEN, 32)


@native
def give_identity(tc: Thread, key: Value) -> int:
    """A hash that lives in the header, and so survives a move."""
    tc.hash_seed += 1
    code = tc.hash_seed % ((1 << 32 - HASH_SHIFT) - 1) + 1
    object_at(key).bits |= code << HASH_SHIFT
    return code


@inline
def index_of(table: Map) -> Ptr[int]:
    return Ptr[int](address(Bytes(table.index & PAYLOAD).data))


@inline
def find_entry(table: Map, key: Value, code: int) -> Ptr[Value]:
    """The key's slot in the entries, with its value next to it, or null."""
    if table.extent == 0:
        return Ptr[Value](0)
    index, mask, at = index_of(table), (length_of(table.index) >> 3) - 1, code
    while index[at & mask]:
        word = index[at & mask]
        if unsigned_shift(word, 32) == code:
            entry = items_of(table.entries) + 2 * ((word & LOW_HALF) - 1)
            if entry[0] == key or equal(entry[0], key):
                return entry
        at += 1
    return Ptr[Value](0)


@inline
def add_entry(tc: Thread, table: Map, key: Value, code: int, value: Value) -> None:
    index, mask, at = index_of(table), (length_of(table.index) >> 3) - 1, code
    entries = items_of(table.entries)
    while index[at & mask]:
        word = index[at & mask]
        if unsigned_shift(word, 32) == code and entries[2 * ((word & LOW_HALF) - 1)] == UNDEFINED:
            break  # or a key that comes and goes would make its search longer each time
        at += 1
    entry = entries + 2 * table.used
    store(tc, entry, key)
    store(tc, entry + 1, value)
    table.used += 1
    index[at & mask] = code << 32 | table.used


@native
def rebuild(tc: Thread, table: Map) -> bool:
    capacity = 4
    while capacity < table.extent + table.extent // 2 + 1:
        capacity *= 2
    if capacity > 1 << 26:
        return False
    entries, index = new_array(tc, 2 * capacity, Ptr[Value](0), 0), new_bytes(tc, 16 * capacity)
    if entries == FAIL or index == FAIL:
        return False
    old, count = items_of(table.entries), table.used
    store(tc, pointer_to(table.entries), entries)
    store(tc, pointer_to(table.index), index)
    libc.memset(address(index_of(table)), 0, 16 * capacity)
    table.used = 0
    for at in range(0, 2 * count, 2):
        if old[at] != UNDEFINED:
            add_entry(tc, table, old[at], hash_of(tc, old[at], False), old[at + 1])
    return True


@op(ops.MAP, ALLOCATES)
def new_map(tc: Thread) -> Value:
    table = Map(address(allocate(tc, size_of(Map), Kind.MAP, 0)))
    if not table:
        return no_memory(tc)
    table.entries, table.index, table.used = NIL, NIL, 0
    return tagged(address(table), Tag.OBJECT)


@native
def map_get(tc: Thread, held: Value, key: Value) -> Value:
    entry = find_entry(Map(held & PAYLOAD), key, hash_of(tc, key, False))
    if entry:
        return entry[1]
    return error(tc, NAN_KEY) if is_nan(key) else NIL


@native
def map_find(tc: Thread, held: Value, key: Value) -> Ptr[Value]:
    return find_entry(Map(held & PAYLOAD), key, hash_of(tc, key, False))


@native
def map_set(tc: Thread, held: Value, key: Value, value: Value) -> Value:
    table, code = Map(held & PAYLOAD), hash_of(tc, key, True)
    entry = find_entry(table, key, code)
    if entry:
        store(tc, entry + 1, value)
        return NIL
    if is_nan(key):
        return error(tc, NAN_KEY)
    if (table.entries == NIL or 2 * table.used == length_of(table.entries)) and not rebuild(
        tc, table
    ):
        return no_memory(tc)
    add_entry(tc, table, Value(0) if key == -(2**63) else key, code, value)  # -0 is the key 0
    table.extent += 1
    return NIL


@inline
def remove_entry(tc: Thread, table: Map, entry: Ptr[Value]) -> None:
    entry[0], entry[1] = UNDEFINED, NIL
    table.extent -= 1
    if length_of(table.entries) // 2 > max(8 * table.extent, SMALL_MAP):
        rebuild(tc, table)  # without the memory for it, the map just stays as it is
