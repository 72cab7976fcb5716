"""What each node keeps alive, and how it is reached.

A node *dominates* another if every path from the root to that one goes through it, and *retains*
the bytes of all that it dominates. Dominators are found as by Lengauer and Tarjan, in near-linear
time whatever the shape of the heap. Nothing recurses.
"""

from interp.inspect.native.graph import NODE_WORDS, Edge, EdgeType, Node, NodeType
from interp.lowering import U8, U32, Embedded, Ptr, Struct, inline, native, size_of
from interp.native.heap.memory import has_room
from interp.native.heap.state import Buffer
from interp.native.ops.word_maps import enter, look_up
from interp.native.state.group import WordMap


class Tree(Struct):
    """The host gives each row two more zeros than there are nodes."""

    nodes: Node
    edges: Edge
    count: int
    reached: int  # nodes
    sources: Ptr[U32]  # for each edge, the rank of its source, grouped by the rank of its target
    is_temporary: Ptr[U8]  # for each string, whether it labels a slot that is no variable
    # By node
    retained: Ptr[int]
    first_edge: Ptr[U32]
    dominator: Ptr[U32]
    holder: Ptr[U32]  # the node before it on its path...
    via: Ptr[U32]  # ...and one more than the number of that one's edge
    first_heavy: Ptr[U32]  # of those that it dominates directly and that retain enough to matter
    next_heavy: Ptr[U32]
    owner: Ptr[U32]
    rank: Ptr[U32]  # from 1, in depth-first order, or 0 if nothing leads to it
    # By rank
    node_at: Ptr[U32]
    parent: Ptr[U32]
    semi: Ptr[U32]
    immediate: Ptr[U32]
    ancestor: Ptr[U32]
    lowest: Ptr[U32]  # on the way to its ancestor, the one with the least `semi`
    bucket: Ptr[U32]
    next_in_bucket: Ptr[U32]
    first_source: Ptr[U32]
    stack: Ptr[U32]


@inline
def target(tree: Tree, edge: int) -> int:
    return (tree.edges + edge).to_node // NODE_WORDS


@native
def analyse(tree: Tree) -> None:
    for node in range(tree.count):
        tree.first_edge[node + 1] = tree.first_edge[node] + (tree.nodes + node).edge_count
    find_paths(tree)
    rank_nodes(tree)
    reverse_edges(tree)
    find_dominators(tree)
    for rank in range(tree.reached, 0, -1):
        node, above = tree.node_at[rank], tree.node_at[tree.immediate[rank]]
        tree.retained[node] += (tree.nodes + node).self_size
        if node:
            tree.dominator[node] = above
            tree.retained[above] += tree.retained[node]


@native
def find_paths(tree: Tree) -> None:
    """A leak is better told by what lasts. So each root in turn gets all that is left in its reach:
    first the globals, then the frames from the outermost, and only then their temporaries.
    """
    roots, taken, count, queued = tree.bucket, 0, 1, 0
    while taken < count:
        node, taken = roots[taken], taken + 1
        first, end = tree.first_edge[node], tree.first_edge[node + 1]
        for forwards in range(first, end):
            is_frame = node != 0 and (tree.edges + forwards).type == EdgeType.ELEMENT
            edge = first + end - 1 - forwards if is_frame else forwards
            if not (tree.nodes + target(tree, edge)).self_size:
                count = reach(tree, node, edge, roots, count)
    for index in range(count):
        tree.stack[queued] = roots[index]
        queued, roots[index] = spread(tree, queued, queued + 1, False), 0
    spread(tree, 0, queued, True)


@inline
def reach(tree: Tree, node: int, edge: int, queue: Ptr[U32], queued: int) -> int:
    to = target(tree, edge)
    if not to or tree.via[to]:
        return queued
    tree.holder[to], tree.via[to], queue[queued] = node, edge + 1, to
    return queued + 1


@native
def spread(tree: Tree, taken: int, queued: int, takes_temporaries: bool) -> int:
    """Breadth first, through the queue in `stack`. Gives its new length."""
    while taken < queued:
        node, taken = tree.stack[taken], taken + 1
        is_choosy = not takes_temporaries and not (tree.nodes + node).self_size
        for number in range(tree.first_edge[node], tree.first_edge[node + 1]):
            edge = tree.edges + number
            is_named = edge.type != EdgeType.ELEMENT
            if not (is_choosy and is_named and tree.is_temporary[edge.name_or_index]):
                queued = reach(tree, node, number, tree.stack, queued)
    return queued


@native
def rank_nodes(tree: Tree) -> None:
    next_edge, at = tree.stack, 1
    tree.rank[0], tree.reached, next_edge[1] = 1, 1, 0
    while at:
        if next_edge[at] == tree.first_edge[tree.node_at[at] + 1]:
            at = tree.parent[at]
            continue
        to = target(tree, next_edge[at])
        next_edge[at] += 1
        if not tree.rank[to]:
            new = tree.reached = tree.reached + 1
            tree.rank[to], tree.node_at[new], tree.parent[new] = new, to, at
            next_edge[new], at = tree.first_edge[to], new


@native
def reverse_edges(tree: Tree) -> None:
    for edge in range(tree.first_edge[tree.count]):
        tree.first_source[tree.rank[target(tree, edge)]] += 1
    for rank in range(1, tree.reached + 2):
        tree.first_source[rank] += tree.first_source[rank - 1]
    for node in range(tree.count):
        for edge in range(tree.first_edge[node], tree.first_edge[node + 1]):
            rank = tree.rank[target(tree, edge)]
            tree.first_source[rank] -= 1
            tree.sources[tree.first_source[rank]] = tree.rank[node]


@inline
def lowest_above(tree: Tree, rank: int) -> int:
    """Among the ranks that are done. Asking shortens the way for the next time."""
    at, depth = rank, 0
    while tree.ancestor[tree.ancestor[at]]:
        tree.stack[depth], depth, at = at, depth + 1, tree.ancestor[at]
    for level in range(depth - 1, -1, -1):
        at = tree.stack[level]
        above = tree.ancestor[at]
        if tree.semi[tree.lowest[above]] < tree.semi[tree.lowest[at]]:
            tree.lowest[at] = tree.lowest[above]
        tree.ancestor[at] = tree.ancestor[above]
    return tree.lowest[rank]


@native
def find_dominators(tree: Tree) -> None:
    semi, immediate = tree.semi, tree.immediate
    for rank in range(1, tree.reached + 1):
        semi[rank], tree.lowest[rank] = rank, rank
    for rank in range(tree.reached, 1, -1):
        for index in range(tree.first_source[rank], tree.first_source[rank + 1]):
            if tree.sources[index]:
                semi[rank] = min(semi[rank], semi[lowest_above(tree, tree.sources[index])])
        tree.next_in_bucket[rank], tree.bucket[semi[rank]] = tree.bucket[semi[rank]], rank
        parent = tree.ancestor[rank] = tree.parent[rank]
        while tree.bucket[parent]:
            each = tree.bucket[parent]
            lowest, tree.bucket[parent] = lowest_above(tree, each), tree.next_in_bucket[each]
            immediate[each] = lowest if semi[lowest] < semi[each] else parent
    for rank in range(2, tree.reached + 1):
        if immediate[rank] != semi[rank]:
            immediate[rank] = immediate[immediate[rank]]


@native
def link_heavy(tree: Tree, least: int) -> None:
    for node in range(1, tree.count):
        if tree.retained[node] >= least:
            above = tree.dominator[node]
            tree.next_heavy[node], tree.first_heavy[above] = tree.first_heavy[above], node


@native
def spread_owners(tree: Tree) -> None:
    """The host has numbered some nodes. Each of the others gets its dominator's number."""
    for rank in range(2, tree.reached + 1):
        node = tree.node_at[rank]
        if not tree.owner[node]:
            tree.owner[node] = tree.owner[tree.dominator[node]]


class Total(Struct):
    """Of the nodes that are alike, and have one owner or come from one line."""

    row: int  # the number of that
    first: int  # node
    count: int
    size: int


class Totals(Struct):
    row: Embedded[Buffer]
    places: Embedded[WordMap]


@native
def add_up(tree: Tree, totals: Totals, by_line: bool) -> bool:
    """False if memory runs out."""
    for number in range(tree.count):
        node = tree.nodes + number
        if node.self_size and tree.rank[number]:
            row = node.trace_node_id if by_line else tree.owner[number]
            key = row << 36 | (0 if node.type == NodeType.STRING else node.name) << 4 | node.type
            if not look_up(totals.places, key + 1):
                if not has_room(totals.row, size_of(Total)):
                    return False
                new = Total(totals.row.data + totals.row.used)
                new.row, new.first, new.count, new.size = row, number, 0, 0
                totals.row.used += size_of(Total)
                if not enter(totals.places, key + 1, totals.row.used):
                    return False
            total = Total(totals.row.data + look_up(totals.places, key + 1)) - 1
            total.count += int(node.type != NodeType.ARRAY)
            total.size += node.self_size
    return True
