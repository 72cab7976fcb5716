"""Specialises joining and comparing strings. A scanner's comparisons seldom need the runtime."""

from interp.native.ops.strings import join_two
from interp.native.types import Type
from jit.ir.graph import BOOL, WORD, Node, mask
from jit.specialise.builder import Builder
from jit.specialise.conversions import expected_types, require
from jit.specialise.runtime_calls import call_runtime

STRING = mask(Type.STRING)


def require_two(b: Builder, left: Node, right: Node) -> bool:
    """Guard that both are strings, if that is to be expected."""
    if not expected_types(b, left, 0) == expected_types(b, right, 1) == STRING:
        return False
    require(b, left, Type.STRING)
    require(b, right, Type.STRING)
    return True


def join(b: Builder, left: Node, right: Node) -> Node:
    return call_runtime(b, join_two, [left, right], gives=STRING, allocates=True)


def is_character(node: Node) -> bool:
    """Whether it is known to be a string of one byte."""
    return node.op == "table" or (isinstance(node.known, bytes) and len(node.known) == 1)


def equal(b: Builder, left: Node, right: Node) -> Node:
    same, alike = b.compare("eq", left, right), b.compare("eq", _length(b, left), _length(b, right))
    return b.pure("equal", BOOL, left, right, b.pure("both", BOOL, alike, b.negated(same)), same)


def rank(b: Builder, string: Node) -> Node:
    """What orders it against a character: twice its first byte, and 1 more if others follow."""
    if string.op == "table":
        return b.pure("integer", WORD, string.args[0], b.word(1), data="shl")
    if isinstance(string.known, bytes):
        return b.word(2 * string.known[0] + (len(string.known) > 1) if string.known else -1)
    length, first = _length(b, string), b.emit("load_byte", WORD, string, b.word(0))
    twice = b.emit("integer", WORD, first, first, data="add")
    longer = b.emit("select", WORD, b.compare("ugt", length, 1), b.word(1), b.word(0))
    found = b.emit("integer", WORD, twice, longer, data="add")
    return b.emit("select", WORD, b.compare("eq", length, 0), b.word(-1), found)


def _length(b: Builder, string: Node) -> Node:
    if isinstance(string.known, bytes):
        return b.word(len(string.known))
    return b.pure("extent", WORD, string, memory="constant")
