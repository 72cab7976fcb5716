"""Weak roots follow an object, and become nil once a major collection finds nothing else does."""

from interp.lowering import Ptr, Value, address, inline
from interp.native.gc.major import is_marked, is_old, relocate
from interp.native.gc.minor import promote
from interp.native.heap.state import Mutator
from interp.native.heap.values import NIL, PAYLOAD, is_pointer


@inline
def promote_weak(tc: Mutator) -> None:
    root = tc.heap.weak_roots
    while root:
        promote(tc, Ptr[Value](address(root)))
        root = root.next


@inline
def relocate_weak(tc: Mutator) -> None:
    """None leads to a large object."""
    heap, root = tc.heap, tc.heap.weak_roots
    while root:
        at = root.value & PAYLOAD
        if is_pointer(root.value) and is_old(heap, at):
            if is_marked(heap, at - heap.old >> 3):
                relocate(tc, Ptr[Value](address(root)))
            else:
                root.value = NIL
        root = root.next
