"""How the heap's sizes follow from its limit, which the host may change between calls."""

from typing import TYPE_CHECKING

from interp.machine.addresses import close_range, open_range
from interp.native.heap.memory import GRAIN
from interp.native.heap.state import Heap

if TYPE_CHECKING:
    from interp.machine.machine import HeapOptions

MOST_HEAP = 1 << 40
ROOM_TO_RAISE = 4 << 30  # any heap's limit can become this


def ceiling(options: "HeapOptions") -> int:
    """The most that the limit can become, as the spaces can't move."""
    return min(max(options.limit, ROOM_TO_RAISE), MOST_HEAP)


def _sizes(options: "HeapOptions", limit: int) -> tuple[int, int, int]:
    """Of the largest nursery, of that with its overflow, and of the old space."""
    nursery = min(max(options.largest_nursery, options.nursery), limit // 4)
    young = nursery + nursery // 4 + 2 * GRAIN - 1 & -GRAIN
    return nursery, young, (limit + GRAIN - 1 & -GRAIN) + 2 * young


def open_spaces(heap: Heap, options: "HeapOptions") -> None:
    _, young, old = _sizes(options, ceiling(options))
    open_range(heap.young_range, young)
    open_range(heap.old_range, old, protection=0)  # so that none of it is counted until it is used
    open_range(heap.marks_range, old // 64 + 8)
    open_range(heap.offsets_range, old // 64 + 8)
    open_range(heap.pending_range, old // 2 + GRAIN)


def close_spaces(heap: Heap) -> None:
    for name in "young", "old", "marks", "offsets", "pending":
        close_range(getattr(heap, f"{name}_range"))


def set_limit(heap: Heap, options: "HeapOptions", limit: int) -> None:
    """Nothing may be running in the heap."""
    heap.limit = limit = min(limit, MOST_HEAP)
    heap.largest_nursery, heap.young_room, heap.old_reserved = _sizes(options, limit)
    heap.smallest_nursery = min(options.nursery, heap.largest_nursery)
    heap.nursery_size = min(max(heap.nursery_size, heap.smallest_nursery), heap.largest_nursery)
    heap.tlab_size = min(options.tlab, heap.smallest_nursery // 2) & -8
    heap.major_threshold = min(heap.major_threshold, limit)
