"""V8's `.heapsnapshot` format: JSON with a flat array of nodes, and one of their edges in order."""

import json
from array import array
from collections import Counter
from typing import TextIO

from profiler.support.wording import size as size_text

NODE_FIELDS = ["type", "name", "id", "self_size", "edge_count"]
NODE_TYPES = "hidden array string object code closure regexp number native synthetic".split()
NODE_TYPES += ["concatenated string", "sliced string", "symbol", "bigint"]
EDGE_TYPES = "context element property internal hidden shortcut weak".split()
META = {
    "node_fields": NODE_FIELDS,
    "node_types": [NODE_TYPES, "string", "number", "number", "number"],
    "edge_fields": ["type", "name_or_index", "to_node"],
    "edge_types": [EDGE_TYPES, "string_or_number", "node"],
    "location_fields": ["object_index", "script_id", "line", "column"],
}
CHUNK = 1 << 16


class SnapshotFile:
    """Add a node's edges, and then the node. The first node is the root."""

    def __init__(self) -> None:
        self._nodes, self._edges = array("q"), array("I")
        self._strings: dict[str, int] = {}
        self._node_count = self._edge_count = self._edges_taken = 0
        self.counts: Counter[str] = Counter()
        self.sizes: Counter[str] = Counter()

    def _string(self, text: str) -> int:
        return self._strings.setdefault(text, len(self._strings))

    def add_edge(self, kind: str, label: str | int, to_node: int) -> None:
        name = self._string(label) if isinstance(label, str) else label
        self._edges.extend((EDGE_TYPES.index(kind), name, to_node * len(NODE_FIELDS)))
        self._edge_count += 1

    def add_node(self, kind: str, name: str, size: int) -> None:
        identity, edges = 2 * self._node_count + 1, self._edge_count - self._edges_taken
        self._nodes.extend((NODE_TYPES.index(kind), self._string(name), identity, size, edges))
        self._node_count, self._edges_taken = self._node_count + 1, self._edge_count
        if size:
            group = name if kind == "object" else f"({kind})"
            self.counts[group] += 1
            self.sizes[group] += size

    def write(self, out: TextIO) -> None:
        counts = {"node_count": self._node_count, "edge_count": self._edge_count}
        out.write('{"snapshot":' + json.dumps({"meta": META, **counts, "trace_function_count": 0}))
        for name, numbers in (("nodes", self._nodes), ("edges", self._edges)):
            out.write(f',\n"{name}":[')
            for start in range(0, len(numbers), CHUNK):
                out.write("," * (start > 0) + ",".join(map(str, numbers[start : start + CHUNK])))
            out.write("]")
        out.write(',\n"locations":[],\n"strings":' + json.dumps(list(self._strings)) + "}\n")

    def summary(self, rows: int = 10) -> str:
        lines = [f"{self.counts.total():,} objects, {size_text(self.sizes.total())}"]
        for group, size in self.sizes.most_common(rows):
            lines.append(f"  {size_text(size):>10} {self.counts[group]:>12,}  {group}")
        return "\n".join(lines)
