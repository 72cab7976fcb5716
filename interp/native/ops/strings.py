"""Byte strings: making, joining, cutting, comparing and hashing them.

A flat string has its bytes in one piece. A long one may be a view: either a part of another string,
or text in a buffer that has room to spare at its ends. A join that could only copy a long string
makes a rope instead, which is a tree of flat pieces. Whatever takes a string here takes a rope too,
unless it says "flat". A rope is flattened when that pays, or when `bytes_of` must have one piece.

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
    MAX_EXTENT,
    ROPE,
    Bytes,
    Kind,
    Rope,
    String,
    View,
    kind_of,
    object_at,
)
from interp.native.heap.values import FAIL, PAYLOAD, Tag, has_tag, tagged
from interp.native.ops.ropes import balance, is_branch, join_trees, left_of, right_of
from interp.native.state.thread import Thread

SHORTEST_VIEW = 128
SHORTEST_ROPE = 256  # a join may always copy less than this
BYTES_PER_USE = 64  # copying this many costs about as much as one use of a rope
BLOCK = 16  # bytes that are copied at once. It is safe to read this far past any object.
SHARING = 64  # a part shares its bytes if its length squared is this many times what it keeps alive
VIEW_BIT = Kind.VIEW & ~Kind.STRING  # which tells the two kinds of string apart
GOLDEN = 0x9E3779B97F4A7C15


@inline
def is_string(value: Value) -> bool:
    return has_tag(value, Tag.STRING)


@inline
def length_of(value: Value) -> int:
    """Of a string, a list, an array or a map."""
    return object_at(value).extent


@inline
def is_view(string: Value) -> bool:
    """A rope is one too."""
    return object_at(string).bits & VIEW_BIT != 0


@inline
def is_rope(string: Value) -> bool:
    return object_at(string).bits & ROPE != 0


@inline
def tree_of(string: Value) -> Value:
    return Rope(string & PAYLOAD).tree if is_rope(string) else string


@inline
def flat_bytes(string: Value) -> Ptr[U8]:
    if is_view(string):
        view = View(string & PAYLOAD)
        return Ptr[U8](view.buffer & PAYLOAD) + view.offset
    return String(string & PAYLOAD).data


@inline
def bytes_of(tc: Thread, string: Value) -> Ptr[U8]:
    """All in one piece, which may allocate. Given null, the caller must give FAIL."""
    return Ptr[U8](0) if is_rope(string) and not flatten(tc, string) else flat_bytes(string)


@native
def place_of(string: Value, at: int) -> Ptr[U8]:
    """Where one of its bytes is."""
    tree = tree_of(string)
    while is_branch(tree):
        head = length_of(left_of(tree))
        tree, at = left_of(tree) if at < head else right_of(tree), at if at < head else at - head
    return flat_bytes(tree) + at


@native
def run_from(string: Value, at: int) -> int:
    """How many bytes lie in one piece, from that one on."""
    tree = tree_of(string)
    while is_branch(tree):
        head = length_of(left_of(tree))
        tree, at = left_of(tree) if at < head else right_of(tree), at if at < head else at - head
    return length_of(tree) - at


@inline
def byte_at(tc: Thread, string: Value, at: int) -> int:
    """This may allocate, but can't fail."""
    if not is_view(string):
        return String(string & PAYLOAD).data[at]
    return Ptr[U8](read_rope(tc, string, at))[0] if is_rope(string) else flat_bytes(string)[at]


@native(cold=True)
def read_rope(tc: Thread, rope: Value, at: int) -> int:
    """Gives the byte's address."""
    count_use(tc, rope)
    return address(place_of(rope, at))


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
def copy_block(to: Ptr[U8], source: Ptr[U8]) -> None:
    for word in range(BLOCK // 8):
        Ptr[int](address(to))[word] = Ptr[int](address(source))[word]


@inline
def copy_text(to: Ptr[U8], string: Value) -> Ptr[U8]:
    """Gives the end of the copy."""
    if is_rope(string):
        copy_pieces(to, string, 0, length_of(string))
    else:
        copy_bytes(to, flat_bytes(string), length_of(string))
    return to + length_of(string)


@native
def copy_pieces(to: Ptr[U8], string: Value, at: int, end: int) -> None:
    while at < end:
        count = min(run_from(string, at), end - at)
        copy_bytes(to, place_of(string, at), count)
        to, at = to + count, at + count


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
    view = View(address(allocate(tc, size_of(View), Kind.VIEW, length)))
    if not view:
        return no_memory(tc)
    view.offset = address(first) - (buffer & PAYLOAD)
    store(tc, pointer_to(view.buffer), buffer)
    return tagged(address(view), Tag.STRING)


@native
def new_rope(tc: Thread, tree: Value, uses: int) -> Value:
    if tree == FAIL or not is_branch(tree):
        return tree
    rope = Rope(address(allocate(tc, size_of(Rope), Kind.VIEW | ROPE, length_of(tree))))
    if not rope:
        return no_memory(tc)
    rope.uses = uses
    store(tc, pointer_to(rope.tree), tree)
    return tagged(address(rope), Tag.STRING)


@native(cold=True)
def flatten(tc: Thread, rope: Value) -> bool:
    buffer = new_bytes(tc, length_of(rope))
    if buffer == FAIL:
        return False
    raw, view = Bytes(buffer & PAYLOAD), View(rope & PAYLOAD)
    raw.start, raw.end = 0, raw.extent
    copy_pieces(raw.data, rope, 0, raw.extent)
    view.bits, view.offset = view.bits & ~ROPE, size_of(Bytes)
    store(tc, pointer_to(view.buffer), buffer)
    return True


@inline
def count_use(tc: Thread, string: Value) -> None:
    """Flatten a rope once its uses have cost as much as that does, if there is the memory."""
    if is_rope(string):
        rope = Rope(string & PAYLOAD)
        rope.uses += 1
        if rope.uses * BYTES_PER_USE >= rope.extent:
            rope.uses = 0
            flatten(tc, string)


@inline
def take_uses(string: Value) -> int:
    """For a rope that is made from it. They move, so that no use pays for two flattenings."""
    uses = 0
    if is_rope(string):
        uses, Rope(string & PAYLOAD).uses = Rope(string & PAYLOAD).uses, 0
    return uses


@inline
def holder_of(flat: Value) -> Value:
    """The object in which its bytes lie."""
    return View(flat & PAYLOAD).buffer if is_view(flat) else flat


@inline
def part_of(tc: Thread, string: Value, start: int, length: int) -> Value:
    if length == length_of(string):
        return string
    if is_rope(string):
        return part_of_rope(tc, string, start, length)
    return part_of_flat(tc, string, start, length)


@inline
def part_of_flat(tc: Thread, flat: Value, start: int, length: int) -> Value:
    """Copying only what is short beside its holder keeps the time to eat a string linear."""
    first = flat_bytes(flat) + start
    if length >= SHORTEST_VIEW and length * length >= SHARING * length_of(holder_of(flat)):
        return new_view(tc, holder_of(flat), first, length)
    return new_string(tc, address(first), length)


@native
def part_of_rope(tc: Thread, rope: Value, start: int, length: int) -> Value:
    count_use(tc, rope)
    if length >= SHORTEST_ROPE:
        return new_rope(tc, part_of_tree(tc, tree_of(rope), start, start + length), take_uses(rope))
    copy_pieces(Ptr[U8](address(tc.scratch)), rope, start, start + length)
    return new_string(tc, address(tc.scratch), length)


@native
def part_of_tree(tc: Thread, tree: Value, start: int, end: int) -> Value:
    if end - start == length_of(tree):
        return tree
    if not is_branch(tree):
        return part_of_flat(tc, tree, start, end - start)
    left, right, head = left_of(tree), right_of(tree), length_of(left_of(tree))
    if end <= head:
        return part_of_tree(tc, left, start, end)
    if start >= head:
        return part_of_tree(tc, right, start - head, end - head)
    left = part_of_tree(tc, left, start, head)
    return join_trees(tc, left, part_of_tree(tc, right, 0, end - head))


@native
def join_two(tc: Thread, left: Value, right: Value) -> Value:
    head, tail = length_of(left), length_of(right)
    if head == 0 or tail == 0:
        return right if head == 0 else left
    if max(head, tail) <= BLOCK and tc.top + size_of(String) + 2 * BLOCK <= tc.end:
        # Whole blocks need no branch on the lengths. The excess lands in the free part of the TLAB.
        joined = String(tc.top)
        tc.top += size_of(String) + round_up(head + tail, 8)
        joined.bits, joined.extent = Kind.STRING, head + tail
        copy_block(joined.data, String(left & PAYLOAD).data)
        copy_block(joined.data + head, String(right & PAYLOAD).data)
        return tagged(address(joined), Tag.STRING)
    if head + tail < SHORTEST_ROPE:
        return join_exactly(tc, left, right)
    if tail <= head and tail < SHORTEST_ROPE and not is_rope(left):
        return append(tc, left, right)
    if head < tail and head < SHORTEST_ROPE and not is_rope(right):
        return prepend(tc, left, right)
    return join_as_rope(tc, left, right)


@native
def join_exactly(tc: Thread, left: Value, right: Value) -> Value:
    head, tail = length_of(left), length_of(right)
    joined = blank_string(tc, head + tail)
    if joined != FAIL:
        copy_bytes(String(joined & PAYLOAD).data, flat_bytes(left), head)
        copy_bytes(String(joined & PAYLOAD).data + head, flat_bytes(right), tail)
    return joined


@native
def append(tc: Thread, left: Value, right: Value) -> Value:
    return extend(tc, left, right, True)


@native
def prepend(tc: Thread, left: Value, right: Value) -> Value:
    return extend(tc, left, right, False)


@inline
def extend(tc: Thread, left: Value, right: Value, appends: bool) -> Value:
    """Put a short string beside a flat one, in the same buffer if that place is still free."""
    head, length = length_of(left), length_of(left) + length_of(right)
    longer, shorter = left if appends else right, right if appends else left
    buffer = holder_of(longer)
    if kind_of(object_at(buffer)) == Kind.BYTES:
        raw = Bytes(buffer & PAYLOAD)
        start = address(flat_bytes(longer)) - address(raw.data) - (0 if appends else head)
        end, seam = start + length, start + head
        if seam == (raw.end if appends else raw.start):
            fits = end <= raw.extent if appends else start >= 0
            # A full buffer is left only once at each end, or every fork would copy it.
            if appends:
                raw.end = end if fits else 0
            else:
                raw.start = start if fits else raw.extent
            if not fits:
                return join_with_room(tc, left, right, appends)
            to = raw.data + (seam if appends else start)
            copy_bytes(to, flat_bytes(shorter), length_of(shorter))
            return new_view(tc, buffer, raw.data + start, length)
    if length_of(longer) < SHORTEST_ROPE:
        return join_with_room(tc, left, right, appends)
    return new_rope(tc, join_trees(tc, left, right), 0)


@native
def join_with_room(tc: Thread, left: Value, right: Value, appends: bool) -> Value:
    """In a new buffer. The other end has some room too, or wrapping would always copy."""
    head, length = length_of(left), length_of(left) + length_of(right)
    if length > MAX_EXTENT:
        return no_memory(tc)
    eighth = min(length, MAX_EXTENT - length) // 8
    buffer, start = new_bytes(tc, length + 5 * eighth), eighth if appends else 4 * eighth
    if buffer == FAIL:
        return FAIL
    raw = Bytes(buffer & PAYLOAD)
    raw.start, raw.end = start, start + length
    libc.memmove(address(raw.data + start), address(flat_bytes(left)), head)
    libc.memmove(address(raw.data + start + head), address(flat_bytes(right)), length - head)
    return new_view(tc, buffer, raw.data + start, length)


@native
def join_as_rope(tc: Thread, left: Value, right: Value) -> Value:
    count_use(tc, left if length_of(left) >= length_of(right) else right)
    if min(length_of(left), length_of(right)) < SHORTEST_ROPE:
        tree = join_at_edge(tc, tree_of(left), tree_of(right))
    else:
        tree = join_trees(tc, tree_of(left), tree_of(right))
    return new_rope(tc, tree, take_uses(left) + take_uses(right))


@native
def join_at_edge(tc: Thread, left: Value, right: Value) -> Value:
    """Join a short string to the nearest leaf of a tree, which keeps the leaves few."""
    if is_branch(left):
        return balance(tc, left_of(left), join_at_edge(tc, right_of(left), right))
    if is_branch(right):
        return balance(tc, join_at_edge(tc, left, left_of(right)), right_of(right))
    joined = join_two(tc, left, right)
    return FAIL if joined == FAIL else tree_of(joined)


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
    if (object_at(left).bits | object_at(right).bits) & ROPE:
        return compare_pieces(left, right)
    a, b, shared = flat_bytes(left), flat_bytes(right), min(length_of(left), length_of(right))
    order = 0
    if shared < SHORTEST_VIEW:
        at = first_difference(a, b, shared)
        order = a[at] - b[at] if at < shared else 0
    elif a != b:
        order = libc.memcmp(address(a), address(b), shared) << 32
    return order if order else length_of(left) - length_of(right)


@native
def compare_pieces(left: Value, right: Value) -> int:
    at, order = 0, 0
    while not order and at < min(length_of(left), length_of(right)):
        a, b = place_of(left, at), place_of(right, at)
        count = min(run_from(left, at), run_from(right, at))
        order, at = libc.memcmp(address(a), address(b), count) << 32 if a != b else 0, at + count
    return order if order else length_of(left) - length_of(right)


@inline
def mix(word: int) -> int:
    product = (word ^ unsigned_shift(word, 32)) * GOLDEN
    return product ^ unsigned_shift(product, 29)


@inline
def mix_flat(flat: Value) -> int:
    length, data = length_of(flat), flat_bytes(flat)
    state = length
    for at in range(0, length - 8, 8):
        state = mix(state ^ Ptr[int](address(data + at))[0])
    if length >= 8:  # a view has no padding, so the last word overlaps the one before
        return mix(state ^ Ptr[int](address(data + length))[-1])
    return mix(state ^ Ptr[int](address(data))[0] << 64 - 8 * length) if length else state


@native
def mix_pieces(rope: Value) -> int:
    """The same words as `mix_flat` takes."""
    length, at = length_of(rope), 0
    state = length
    while at < length:
        words, count = Ptr[int](address(place_of(rope, at))), run_from(rope, at) >> 3
        for index in range(count):
            state = mix(state ^ words[index])
        at += 8 * count
        if not count:
            word = 0
            for index in range(8):
                word |= place_of(rope, min(at, length - 8) + index)[0] << 8 * index
            state, at = mix(state ^ word), at + 8
    return state


@native
def hash_text(string: Value) -> int:
    """24 bits that aren't all 0, kept in the header from now on."""
    state = mix_pieces(string) if is_rope(string) else mix_flat(string)
    code = max(unsigned_shift(state * GOLDEN, 32 + HASH_SHIFT), 1)
    object_at(string).bits |= code << HASH_SHIFT
    return code
