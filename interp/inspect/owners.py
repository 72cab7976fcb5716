"""Finds the few places that keep most of a heap alive, and spells the path to each."""

import ctypes
import re
from collections.abc import Iterator
from itertools import groupby, repeat
from typing import Any, NamedTuple

from interp.inspect.extension import library, zeroed
from interp.inspect.native import retaining
from interp.inspect.native.graph import NODE_WORDS, EdgeType, NodeType
from interp.inspect.native.retaining import Total, Totals, Tree
from interp.inspect.snapshot import FRAME, GLOBALS, MAIN, STACK
from interp.inspect.v8_format import Graph
from interp.lowering import size_of
from interp.lowering.types import read_rows
from interp.machine.natives import natives

SMALLEST_SHARE = 100  # an owner has at least one part in so many of the heap
MOSTLY = 0.8  # an object that holds this share of its bytes through a few others isn't the owner
FEW = 4
LOOK_AHEAD, RECURS = 32, 4  # a kind that recurs so often on the way down makes a chain or a tree
LONGEST_PATH = 12  # steps that are shown, once repeats are folded
Place = tuple[str, ...]


class Amount(NamedTuple):
    objects: int = 0
    size: int = 0  # in bytes

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self.objects + other.objects, self.size + other.size)


class Owner(NamedTuple):
    path: str  # from a root
    kind: str  # or "" for a root, which stands for what it retains through no larger owner
    retained: int  # bytes that would be freed with it
    holds: dict[str, Amount]  # those bytes by kind, largest first
    example: str  # the path to one of the first of those kinds


class Retention:
    def __init__(self, graph: Graph) -> None:
        self.graph, count = graph, graph.node_count
        rows: dict[str, Any] = {"nodes": graph.nodes, "edges": graph.edges}
        rows["sources"] = (ctypes.c_uint32 * graph.edge_count)()
        temporaries = bytes(map(str.startswith, graph.strings, repeat(("(stack ", "(slot "))))
        rows["is_temporary"] = ctypes.create_string_buffer(temporaries)
        rows["retained"] = (ctypes.c_int64 * count)()
        for name in Tree.__annotations__.keys() - rows.keys() - {"count", "reached"}:
            rows[name] = (ctypes.c_uint32 * (count + 2))()
        self.tree = zeroed(Tree, **rows)
        self.tree.count, self.rows, self.retained = count, rows, rows["retained"]
        library()[retaining.analyse](self.tree)
        self.least = max(self.retained[0] // SMALLEST_SHARE, 1)
        library()[retaining.link_heavy](self.tree, self.least)
        self.owner_nodes = [0, *self._find_owners()]  # by number
        for number, node in enumerate(self.owner_nodes):
            rows["owner"][node] = number
        library()[retaining.spread_owners](self.tree)

    def _heavy(self, node: int) -> list[int]:
        found, each = [], self.rows["first_heavy"][node]
        while each:
            found.append(each)
            each = self.rows["next_heavy"][each]
        return sorted(found, key=lambda each: -self.retained[each])

    def _find_owners(self) -> Iterator[int]:
        pending = self._heavy(0)
        while pending:
            node = pending.pop()
            heavy = self._heavy(node)
            rest = self.retained[node] - sum(self.retained[each] for each in heavy)
            if self.is_root(node):
                pending += heavy
                yield from [node] * (rest >= self.least)
            elif rest <= (1 - MOSTLY) * self.retained[node] and len(heavy) <= FEW:
                if self._recurs(node):
                    yield node
                else:
                    pending += heavy
            else:
                yield node

    def _recurs(self, node: int) -> bool:
        kinds = [self.kind(node)]
        while len(kinds) < LOOK_AHEAD and (heavy := self._heavy(node)):
            node = heavy[0]
            kinds.append(self.kind(node))
        return kinds.count(kinds[0]) >= RECURS

    def _own_share(self, node: int) -> int:
        """A root's leaves out what its larger owners have."""
        others = self._heavy(node) if self.is_root(node) else []
        return int(self.retained[node] - sum(self.retained[each] for each in others))

    def is_root(self, node: int) -> bool:
        return not self.graph.node(node).self_size

    def name(self, node: int) -> str:
        return self.graph.strings[self.graph.node(node).name]

    def kind(self, node: int) -> str:
        kind = self.graph.node(node).type
        if kind == NodeType.STRING:
            return "(string)"
        return f"fn {self.name(node)}" if kind == NodeType.CLOSURE else self.name(node)

    def totals(self, by_line: bool) -> Iterator[tuple[int, int, Amount]]:
        """For each owner or line and each kind: the number of that, a first node, and the sum."""
        totals = zeroed(Totals)
        try:
            if not library()[retaining.add_up](self.tree, totals, by_line):
                raise MemoryError
            first, count = Total(totals.row.data), totals.row.used // size_of(Total)
            for row, node, objects, size in read_rows(first, count, "row first count size"):
                yield row, node, Amount(objects, size)
        finally:
            natives.free_buffer(totals.row)
            natives.free_word_map(totals.places)

    # Paths

    def route(self, node: int) -> list[int]:
        """The nodes on its path from the root, without that."""
        nodes, holder = [], self.rows["holder"]
        while node:
            nodes.append(node)
            node = holder[node]
        return nodes[::-1]

    def path(self, node: int) -> str:
        steps = [
            self._step(self.rows["holder"][to], self.rows["via"][to] - 1) for to in self.route(node)
        ]
        runs = [(step, len(list(run))) for step, run in groupby(filter(None, steps))]
        shown = [f"{step} ({count:,} times)" if count > 2 else step * count for step, count in runs]
        if (hidden := len(shown) - LONGEST_PATH) > 1:
            shown[LONGEST_PATH // 2 : -LONGEST_PATH // 2] = [f" ({hidden:,} more steps) "]
        return "".join(shown).strip(" :") or self.name(node)

    def _step(self, source: int, number: int) -> str:
        """How a path shows an edge."""
        edge = self.graph.edge(number)
        to = edge.to_node // NODE_WORDS
        if self.is_root(to):
            name = self.name(to)
            if name.startswith(FRAME):
                return f"{' in ' * (not self.is_root(source))}{name.removeprefix(FRAME)}: "
            return "" if name in (MAIN, GLOBALS, STACK) else f"{name}: "
        if edge.type == EdgeType.ELEMENT:
            return f"[{edge.name_or_index}]"
        label = self.graph.strings[edge.name_or_index]
        if self.is_root(source) or label.startswith("["):
            return label
        if edge.type == EdgeType.INTERNAL:
            return "" if self.name(source) == "(cell)" else f".({label})"
        return f".{label}"

    def place(self, node: int) -> Place:
        """A path in a form that lasts: a frame is the same one wherever it has got to."""
        holder, via = self.rows["holder"], self.rows["via"]
        return tuple(self._lasting(holder[to], via[to] - 1) for to in self.route(node))

    def _lasting(self, source: int, number: int) -> str:
        to = self.graph.edge(number).to_node // NODE_WORDS
        if self.is_root(to):
            return re.sub(r":\d+\)( compiled)?| and [\d,]+ later$", "", self.name(to))
        return self._step(source, number)

    def retained_at(self, place: Place) -> int:
        """What another snapshot's owner has here. Under recursion, a place leads to several."""
        nodes, first = {0}, self.rows["first_edge"]
        for step in place:
            nodes = {
                self.graph.edge(edge).to_node // NODE_WORDS
                for node in nodes
                for edge in range(first[node], first[node + 1])
                if self._lasting(node, edge) == step
            }
        return sum(map(self._own_share, nodes))
