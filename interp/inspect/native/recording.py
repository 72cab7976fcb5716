"""What a walk of the heap writes with: numbers for objects, and its nodes, edges and strings.

Nothing here fails. Once memory has run out, the walk is marked as failed, and ends early.
"""

from enum import IntEnum

from interp.inspect.native.graph import (
    LONGEST_TEXT,
    MOST_DIGITS,
    NODE_WORDS,
    Edge,
    EdgeType,
    Node,
    NodeType,
    put_digits,
)
from interp.lowering import (
    U8,
    U32,
    Embedded,
    Ptr,
    Struct,
    Value,
    address,
    below,
    inline,
    libc,
    native,
    size_of,
)
from interp.native.heap.memory import has_room
from interp.native.heap.state import Buffer, Heap
from interp.native.heap.values import PAYLOAD, is_pointer
from interp.native.ops.ropes import left_of, right_of
from interp.native.ops.strings import flat_bytes, is_rope, length_of
from interp.native.ops.word_maps import enter, look_up
from interp.native.state.group import Group, WordMap

END, NOT_TEXT = 0, 0xFF  # the one ends each string, so the other stands for it in a guest's text
OPEN, CLOSE, QUOTE, DOT = b"[]'."


class Subject(IntEnum):
    """What a word stands for, in the queue or in a question."""

    OBJECT = 0
    PART = 1  # of an object, from another line than the rest
    FRAME = 2  # its header
    TOP_FRAME = 3
    FROZEN_FRAME = 4  # the address of its step, in a coroutine's array
    CAPTURES = 5  # a Code
    CLASS_NAME = 6
    KEY = 7  # of a map


class Entry(Struct):
    subject: Subject
    word: int
    name: int  # a part's name, or the first of the strings that a question is to fill


class Numbers(Struct):
    """A number for each object, which is 0 until it is set."""

    cells: Ptr[U32]  # for each word of the old space, and then of the nursery
    others: Embedded[WordMap]


class Walk(Struct):
    heap: Heap
    group: Group
    failed: bool
    nodes: Embedded[Buffer]
    edges: Embedded[Buffer]
    texts: Embedded[Buffer]
    queue: Embedded[Buffer]  # an Entry for each node but the host's, in the order of their numbers
    questions: Embedded[Buffer]  # an Entry for each row of strings that only the host can fill
    strays: Embedded[Buffer]  # the arrays in compiled frames
    steps: Embedded[Buffer]  # those that have allocated
    known: Embedded[WordMap]  # one more than the number of a string, by what it names
    numbers: Embedded[Numbers]  # of nodes
    origins: Embedded[Numbers]  # one more than an index in `steps`
    lines: Ptr[U32]  # for each of those, the number of its line. It is null if there are none.
    node_count: int  # with those that are queued
    text_count: int
    edges_taken: int  # bytes of those whose node has been added
    next_id: int
    visited: int  # entries of the queue
    spare: Ptr[U8]  # where a record goes if there is no room for it


@inline
def grown(walk: Walk, buffer: Buffer, size: int) -> int:
    """The address of so many more bytes."""
    if not has_room(buffer, size):
        walk.failed = True
        return address(walk.spare)
    buffer.used += size
    return buffer.data + buffer.used - size


@inline
def remember(walk: Walk, table: WordMap, key: int, word: int) -> None:
    if not enter(table, key, word):
        walk.failed = True


@inline
def cell_of(heap: Heap, at: int) -> int:
    """Or else -1, for an object that never moves."""
    old_size = heap.old_top - heap.old
    if below(at - heap.old, old_size):
        return at - heap.old >> 3
    if below(at - heap.young_start, heap.young_top - heap.young_start):
        return old_size + at - heap.young_start >> 3
    return -1


@inline
def number_of(walk: Walk, numbers: Numbers, at: int) -> int:
    cell = cell_of(walk.heap, at)
    return numbers.cells[cell] if cell >= 0 else look_up(numbers.others, at)


@inline
def set_number(walk: Walk, numbers: Numbers, at: int, number: int) -> None:
    cell = cell_of(walk.heap, at)
    if cell >= 0:
        numbers.cells[cell] = number
    else:
        remember(walk, numbers.others, at, number)


@inline
def line_of(walk: Walk, thing: Value) -> int:
    return walk.lines[number_of(walk, walk.origins, thing & PAYLOAD)] if walk.lines else 0


# Nodes and edges. A node's edges are added first.


@inline
def enqueue(walk: Walk, subject: Subject, word: int, name: int = 0) -> int:
    """Gives the number that its node will have."""
    entry = Entry(grown(walk, walk.queue, size_of(Entry)))
    entry.subject, entry.word, entry.name = subject, word, name
    walk.node_count += 1
    return walk.node_count - 1


@native
def link(walk: Walk, kind: EdgeType, label: int, node: int) -> None:
    edge = Edge(grown(walk, walk.edges, size_of(Edge)))
    edge.type, edge.name_or_index, edge.to_node = kind, label, node * NODE_WORDS


@native
def refer(walk: Walk, kind: EdgeType, label: int, value: Value) -> None:
    if is_pointer(value):
        number = number_of(walk, walk.numbers, value & PAYLOAD)
        if not number:
            number = enqueue(walk, Subject.OBJECT, value)
            set_number(walk, walk.numbers, value & PAYLOAD, number)
        link(walk, kind, label, number)


@native
def add_node(walk: Walk, kind: NodeType, name: int, size: int, line: int) -> None:
    node = Node(grown(walk, walk.nodes, size_of(Node)))
    node.type, node.name, node.self_size, node.trace_node_id = kind, name, size, line
    node.id, node.edge_count = walk.next_id, (walk.edges.used - walk.edges_taken) // size_of(Edge)
    walk.next_id, walk.edges_taken = walk.next_id + 2 & 0x7FFF_FFFF, walk.edges.used


# Strings


@inline
def put_byte(walk: Walk, byte: int) -> None:
    Ptr[U8](grown(walk, walk.texts, 1))[0] = byte


@inline
def put_number(walk: Walk, number: int) -> None:
    if has_room(walk.texts, MOST_DIGITS):
        walk.texts.used += put_digits(Ptr[U8](walk.texts.data + walk.texts.used), number)
    else:
        walk.failed = True


@native
def put_clipped(walk: Walk, string: Value) -> None:
    at, count = 0, min(length_of(string), LONGEST_TEXT)
    to = Ptr[U8](grown(walk, walk.texts, count))
    while at < count:
        piece, start = string, at
        while is_rope(piece):  # this may be a Branch, which `place_of` doesn't take
            head = length_of(left_of(piece))
            piece = left_of(piece) if start < head else right_of(piece)
            start -= 0 if start < head else head
        run, data = min(length_of(piece) - start, count - at), flat_bytes(piece) + start
        for index in range(run):
            to[at + index] = NOT_TEXT if data[index] == END else data[index]
        at += run
    for _ in range(3 if length_of(string) > count else 0):
        put_byte(walk, DOT)


@native
def end_text(walk: Walk) -> int:
    """Gives its number."""
    put_byte(walk, END)
    walk.text_count += 1
    return walk.text_count - 1


@native
def named(walk: Walk, name: Value) -> int:
    """Names are interned, so each is written once."""
    if not look_up(walk.known, name):
        put_clipped(walk, name)
        remember(walk, walk.known, name, end_text(walk) + 1)
    return look_up(walk.known, name) - 1


@native
def worded(walk: Walk, words: str) -> int:
    if not look_up(walk.known, address(words)):
        length = libc.strlen(words)
        libc.memmove(grown(walk, walk.texts, length), address(words), length)
        remember(walk, walk.known, address(words), end_text(walk) + 1)
    return look_up(walk.known, address(words)) - 1


@native
def asked(walk: Walk, subject: Subject, word: int, key: int, count: int) -> int:
    """The first of so many strings that the host will fill. A key other than 0 shares them."""
    first = look_up(walk.known, key) - 1 if key else -1
    if first < 0:
        question, first = Entry(grown(walk, walk.questions, size_of(Entry))), walk.text_count
        question.subject, question.word, question.name = subject, word, first
        if key:
            remember(walk, walk.known, key, first + 1)
        for _ in range(count):
            end_text(walk)
    return first
