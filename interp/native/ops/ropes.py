"""The trees of ropes. Their leaves are flat strings, and their branches never change.

The two sides of a branch differ in height by at most one, as in an AVL tree. So no tree is over
45 high, and what walks one may recurse. What makes a tree gives FAIL if it is given FAIL.
"""

from interp.lowering import Value, address, inline, native, pointer_to, size_of
from interp.native.errors import no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import HASH_SHIFT, MAX_EXTENT, ROPE, Branch, Kind, object_at
from interp.native.heap.values import FAIL, PAYLOAD, Tag, tagged
from interp.native.state.thread import Thread


@inline
def is_branch(tree: Value) -> bool:
    return object_at(tree).bits & ROPE != 0


@inline
def left_of(tree: Value) -> Value:
    return Branch(tree & PAYLOAD).left


@inline
def right_of(tree: Value) -> Value:
    return Branch(tree & PAYLOAD).right


@inline
def height_of(tree: Value) -> int:
    return object_at(tree).bits >> HASH_SHIFT if is_branch(tree) else 0


@native
def new_branch(tc: Thread, left: Value, right: Value) -> Value:
    """Text that could never fit in the heap in one piece is refused."""
    if left == FAIL or right == FAIL:
        return FAIL
    length = object_at(left).extent + object_at(right).extent
    if length > min(tc.heap.limit, MAX_EXTENT):
        return no_memory(tc)
    bits = Kind.VIEW | ROPE | max(height_of(left), height_of(right)) + 1 << HASH_SHIFT
    branch = Branch(address(allocate(tc, size_of(Branch), bits, length)))
    if not branch:
        return no_memory(tc)
    store(tc, pointer_to(branch.left), left)
    store(tc, pointer_to(branch.right), right)
    return tagged(address(branch), Tag.STRING)


@native
def balance(tc: Thread, left: Value, right: Value) -> Value:
    """Join two trees whose heights differ by at most two."""
    if left == FAIL or right == FAIL:
        return FAIL
    if height_of(left) > height_of(right) + 1:
        outer, inner = left_of(left), right_of(left)
        if height_of(inner) <= height_of(outer):
            return new_branch(tc, outer, new_branch(tc, inner, right))
        left, right = new_branch(tc, outer, left_of(inner)), new_branch(tc, right_of(inner), right)
    elif height_of(right) > height_of(left) + 1:
        inner, outer = left_of(right), right_of(right)
        if height_of(inner) <= height_of(outer):
            return new_branch(tc, new_branch(tc, left, inner), outer)
        left, right = new_branch(tc, left, left_of(inner)), new_branch(tc, right_of(inner), outer)
    return new_branch(tc, left, right)


@native
def join_trees(tc: Thread, left: Value, right: Value) -> Value:
    """The lower goes down the near edge of the higher, until it meets a tree of its own height."""
    if left == FAIL or right == FAIL:
        return FAIL
    if height_of(left) > height_of(right) + 1:
        return balance(tc, left_of(left), join_trees(tc, right_of(left), right))
    if height_of(right) > height_of(left) + 1:
        return balance(tc, join_trees(tc, left, left_of(right)), right_of(right))
    return new_branch(tc, left, right)
