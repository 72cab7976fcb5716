"""V8's `.heapsnapshot` format: JSON with a flat array of nodes, and one of their edges in order."""

import ctypes
import json
from array import array
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from interp.inspect.extension import library
from interp.inspect.native.graph import (
    EDGE_WORDS,
    MOST_DIGITS,
    NODE_WORDS,
    Edge,
    EdgeType,
    Node,
    NodeType,
    print_words,
)
from interp.lowering import U8, Ptr

NODE_FIELDS, EDGE_FIELDS = list(Node.__annotations__), list(Edge.__annotations__)
NODE_TYPES = [each.name.lower() for each in NodeType]
NODE_TYPES += ["concatenated string", "sliced string", "symbol", "bigint"]
META = {
    "node_fields": NODE_FIELDS,
    "node_types": [NODE_TYPES, "string", "number", "number", "number", "number"],
    "edge_fields": EDGE_FIELDS,
    "edge_types": [[each.name.lower() for each in EdgeType], "string_or_number", "node"],
    "trace_function_info_fields": "function_id name script_name script_id line column".split(),
    "trace_node_fields": ["id", "function_info_index", "count", "size", "children"],
    "location_fields": ["object_index", "script_id", "line", "column"],
}
CHUNK = 1 << 16
FIRST_LINE = 2  # its number. The root of V8's tree of allocations has 1.


class Line(NamedTuple):
    sub: str
    file: str
    line: int


class Graph:
    """The first node is the root. `nodes` and `edges` are ctypes arrays of words."""

    def __init__(
        self,
        title: str,
        nodes: Any,
        edges: Any,
        strings: Callable[[], list[str]],
        lines: list[Line],
    ) -> None:
        self.title, self.nodes, self.edges, self._strings = title, nodes, edges, strings
        self.lines = lines  # that allocated, if the run kept track of them
        self.node_count, self.edge_count = len(nodes) // NODE_WORDS, len(edges) // EDGE_WORDS

    @cached_property
    def strings(self) -> list[str]:
        return self._strings()

    def total_size(self) -> int:
        return sum(self.nodes[NODE_FIELDS.index("self_size") :: NODE_WORDS])

    def node(self, number: int) -> Node:
        return Node(ctypes.addressof(self.nodes)) + number

    def edge(self, number: int) -> Edge:
        return Edge(ctypes.addressof(self.edges)) + number


def encode(graph: Graph, by_line: dict[Line, tuple[int, int]]) -> bytes:
    """`by_line` has the count and the bytes of each line's objects."""
    strings, functions, traces = graph.strings[:], list[int](), list[Any]()
    for number, line in enumerate([Line("(root)", "", 0), *graph.lines] if graph.lines else []):
        functions += number, len(strings), len(strings) + 1, 0, line.line, 0
        traces += number + 1, number, *by_line.get(line, (0, 0)), []
        strings += line.sub, line.file
    head = {
        "title": graph.title,
        "meta": META,
        "node_count": graph.node_count,
        "edge_count": graph.edge_count,
        "trace_function_count": len(strings) - len(graph.strings) >> 1,
    }
    tail = {  # in the order in which DevTools looks for them
        "trace_function_infos": functions,
        "trace_tree": traces and [*traces[:4], traces[5:]],
        "locations": [],
        "strings": strings,
    }
    parts = [b'{"snapshot":', _json(head), b',\n"nodes":[', *_numbers(graph.nodes)]
    parts += b'],\n"edges":[', *_numbers(graph.edges), b"],\n", _json(tail)[1:], b"\n"
    return b"".join(parts)


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _numbers(words: Any) -> Iterator[bytes]:
    text = ctypes.create_string_buffer(CHUNK * (MOST_DIGITS + 1))
    for start in range(0, len(words), CHUNK):
        first, count = Ptr[int](ctypes.addressof(words) + 8 * start), min(CHUNK, len(words) - start)
        length = library()[print_words](first, count, Ptr[U8](ctypes.addressof(text)))
        yield ctypes.string_at(text, length - (start + count == len(words)))


def decode(data: bytes) -> Graph:
    """Raises ValueError unless every number is in range, since native code will trust them."""
    try:
        file = json.loads(data)
        head, strings = file["snapshot"], file["strings"]
        nodes = _rows(file["nodes"], head["meta"]["node_fields"], NODE_FIELDS)
        edges = _rows(file["edges"], head["meta"]["edge_fields"], EDGE_FIELDS)
        _require(type(strings) is list and set(map(type, strings)) <= {str}, "a string isn't text")
        width, infos = len(head["meta"]["node_fields"]), file.get("trace_function_infos", [])
        lines = [
            Line(strings[infos[at + 1]], strings[infos[at + 2]], int(infos[at + 4]))
            for at in range(6, len(infos), 6)
        ]
    except json.JSONDecodeError as error:
        raise ValueError(f"it isn't JSON, at line {error.lineno}, column {error.colno}") from None
    except (LookupError, TypeError, OverflowError, UnicodeError, RecursionError):
        raise ValueError("it isn't laid out as one") from None
    types, names, _, sizes, counts, traces = (nodes[at::NODE_WORDS] for at in range(NODE_WORDS))
    kinds, labels, targets = (edges[at::EDGE_WORDS] for at in range(EDGE_WORDS))
    _require(len(types) > 0 and sum(counts) == len(kinds), "its nodes and edges don't match")
    _require(max(types) < len(NodeType) and max(kinds, default=0) < len(EdgeType), "unknown types")
    _require(max(names) < len(strings), "a name is missing")
    named = (label for kind, label in zip(kinds, labels, strict=True) if kind != EdgeType.ELEMENT)
    _require(max(named, default=0) < len(strings), "a label is missing")
    _require(max(traces) < FIRST_LINE + len(lines) and 1 not in traces, "a line is missing")
    _require(max(targets, default=0) < len(types) * width, "an edge leads nowhere")
    _require(sum(sizes) < 2**63, "its sizes are too large")
    if width != NODE_WORDS:
        edges[2::EDGE_WORDS] = array("Q", (each // width * NODE_WORDS for each in targets))
    rows = ((ctypes.c_int64 * len(each)).from_buffer(each) for each in (nodes, edges))
    return Graph(str(head.get("title", "")), next(rows), next(rows), lambda: strings, lines)


def _rows(numbers: list[int], fields: list[str], wanted: list[str]) -> "array[int]":
    """The first release wrote no `trace_node_id`."""
    words = array("Q", numbers)
    _require(fields in (wanted, wanted[:5]), "it has other fields than this program writes")
    _require(len(words) % len(fields) == 0, "an array is cut short")
    if fields == wanted:
        return words
    rows = array("Q", bytes(8 * len(wanted) * (len(words) // len(fields))))
    for at in range(len(fields)):
        rows[at :: len(wanted)] = words[at :: len(fields)]
    return rows


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
