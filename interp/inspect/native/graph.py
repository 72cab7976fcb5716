"""A snapshot's nodes and edges, laid out as V8's format has them."""

from enum import IntEnum

from interp.lowering import U8, Ptr, Struct, inline, native, size_of


class NodeType(IntEnum):
    HIDDEN = 0
    ARRAY = 1  # part of the object that it is named after
    STRING = 2
    OBJECT = 3
    CODE = 4
    CLOSURE = 5
    REGEXP = 6
    NUMBER = 7
    NATIVE = 8
    SYNTHETIC = 9


class EdgeType(IntEnum):
    CONTEXT = 0  # a captured variable
    ELEMENT = 1  # its label is an index, and not the number of a string
    PROPERTY = 2
    INTERNAL = 3
    HIDDEN = 4
    SHORTCUT = 5
    WEAK = 6


class Node(Struct):
    """One that has no size stands for roots: a thread, its globals, or a frame."""

    type: NodeType
    name: int
    id: int
    self_size: int
    edge_count: int
    trace_node_id: int  # the number of the line that allocated it, or 0


class Edge(Struct):
    """Each node's edges follow those of the node before."""

    type: EdgeType
    name_or_index: int
    to_node: int  # in words from the first node


NODE_WORDS, EDGE_WORDS = size_of(Node) // 8, size_of(Edge) // 8
MOST_DIGITS = 19
LONGEST_TEXT = 100  # bytes of a string that stand for it


@inline
def put_digits(to: Ptr[U8], number: int) -> int:
    """Gives how many there are. The number isn't negative."""
    count, rest = 1, number
    while rest >= 10:
        count, rest = count + 1, rest // 10
    for at in range(count - 1, -1, -1):
        to[at], number = 48 + number % 10, number // 10
    return count


COMMA = ord(",")


@native
def print_words(words: Ptr[int], count: int, to: Ptr[U8]) -> int:
    """Each with a comma after it. Gives the length of the text."""
    length = 0
    for at in range(count):
        length += put_digits(to + length, words[at]) + 1
        to[length - 1] = COMMA
    return length
