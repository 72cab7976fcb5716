"""What the collector does differently under `gcdebug`, so that a stale reference can't go unseen.

Every collection moves what it keeps to addresses that haven't been used lately, and poisons the
rest. Collections take turns among three sorts. Besides minor and major ones, there are minor ones
that leave the survivors in the nursery: without those, an object would be old before the program
could store it anywhere, and the write barrier would never be needed.
"""

from interp.lowering import Ptr, address, inline, libc, native
from interp.lowering.intrinsics import unsigned_shift
from interp.native.heap.allocation import commit_old, commit_young, tenured_bytes, young_bytes
from interp.native.heap.memory import GRAIN, free_blocks
from interp.native.heap.state import Heap, MallocBlock, Mutator

POISON = 0x7FF5_DEAD_DEAD_DEAC  # even, so not a header; a NaN that no guest can make
QUARANTINE = GRAIN  # freed bytes of a space that are kept from reuse


@inline
def turn(heap: Heap) -> int:
    """0 to 7. Multiples of the golden ratio have no period for a guest's loop to fall in with."""
    return unsigned_shift(heap.minor_collections * 0x9E3779B97F4A7C15, 61)


@inline
def forces_major(heap: Heap) -> bool:
    """Half of the time, and at least once in three, since only then do old objects move."""
    return heap.stress != 0 and turn(heap) < 4


@inline
def keeps_young(tc: Mutator) -> bool:
    heap = tc.heap
    if not heap.stress or turn(heap) <= 4 or tenured_bytes(heap) > heap.major_threshold:
        return False
    fits = commit_young(heap, heap.young_top + young_bytes(heap))
    return fits and 2 * young_bytes(heap) < heap.nursery_size


@inline
def next_young_start(tc: Mutator) -> int:
    top = tc.heap.young_top
    return top if tc.heap.stress and top - tc.young < QUARANTINE else tc.young


@inline
def next_old_start(heap: Heap) -> int:
    if heap.stress and heap.old_top - heap.old_base < QUARANTINE:
        if commit_old(heap, heap.old_top - heap.old):
            return heap.old_top
    return heap.old_base


@native
def poison(start: int, end: int) -> None:
    for word in range(end - start >> 3):
        Ptr[int](start)[word] = POISON


@native
def free_large(heap: Heap, block: MallocBlock) -> None:
    if not heap.stress:
        libc.free(address(block))
        return
    if heap.quarantine_bytes > 8 * QUARANTINE:
        free_blocks(heap.quarantine)
        heap.quarantine, heap.quarantine_bytes = MallocBlock(0), 0
    poison(address(block.data), address(block.data) + block.size)
    block.next, heap.quarantine = heap.quarantine, block
    heap.quarantine_bytes += block.size
