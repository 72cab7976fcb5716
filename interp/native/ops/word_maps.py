"""Hash tables from words to words, with open addressing."""

from interp.lowering import Ptr, address, inline, libc, native
from interp.lowering.intrinsics import unsigned_shift
from interp.native.ops.strings import GOLDEN
from interp.native.state.group import WordMap

SMALLEST = 16


@inline
def pair_for(table: WordMap, key: int) -> Ptr[int]:
    at = unsigned_shift(key * GOLDEN, 32)
    while table.pairs[2 * (at & table.room - 1)] and table.pairs[2 * (at & table.room - 1)] != key:
        at += 1
    return table.pairs + 2 * (at & table.room - 1)


@inline
def look_up(table: WordMap, key: int) -> int:
    return pair_for(table, key)[1] if table.count else 0


@native
def enter(table: WordMap, key: int, word: int) -> bool:
    if 2 * table.count >= table.room:
        old, room = table.pairs, table.room
        pairs = Ptr[int](libc.calloc(max(4 * room, SMALLEST), 16))
        if not pairs:
            return False
        table.pairs, table.room = pairs, max(4 * room, SMALLEST)
        for at in range(0, 2 * room, 2):
            if old[at]:
                pair = pair_for(table, old[at])
                pair[0], pair[1] = old[at], old[at + 1]
        libc.free(address(old))
    pair = pair_for(table, key)
    table.count += int(pair[0] == 0)
    pair[0], pair[1] = key, word
    return True


@native
def clear(table: WordMap) -> None:
    """It keeps its memory only if that is quick to wipe."""
    if table.room > 4 * SMALLEST:
        free_word_map(table)
    elif table.count:
        libc.memset(address(table.pairs), 0, 16 * table.room)
    table.count = 0


@native
def free_word_map(table: WordMap) -> None:
    libc.free(address(table.pairs))
    table.pairs, table.room, table.count = Ptr[int](0), 0, 0
