"""Joining, comparing and indexing strings. A scanner's comparisons seldom need the runtime."""

from typing import cast

from interp.native.ops.strings import join_two
from interp.native.registry import ALLOCATES
from interp.native.types import STRINGS, Type
from jit.ir import ops as ir
from jit.ir.graph import Node
from jit.ir.memory import IMMUTABLE
from jit.ir.refs import RefKind
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import bounded, expected_types, require, typed
from jit.specialise.building.guards import guard
from jit.specialise.building.objects import extent_of
from jit.specialise.building.runtime_calls import call_runtime


def require_two(b: Builder, left: Node, right: Node) -> bool:
    """Guard that both are strings, if that is to be expected."""
    if not expected_types(b, left, 0) == expected_types(b, right, 1) == STRINGS:
        return False
    require(b, left, Type.STRING)
    require(b, right, Type.STRING)
    return True


def join(b: Builder, left: Node, right: Node) -> Node:
    return call_runtime(b, join_two, ALLOCATES, [left, right], STRINGS)


def text_of(node: Node) -> bytes | None:
    """If it is a constant string."""
    is_string = isinstance(node.op, ir.Address) and node.op.ref.kind is RefKind.STRING
    return cast(ir.Address, node.op).ref.target if is_string else None


def is_character(node: Node) -> bool:
    """Whether it is known to be a string of one byte."""
    return node.op is ir.CHARACTER or len(text_of(node) or b"") == 1


def are_interned(left: Node, right: Node) -> bool:
    """Whether equal would mean identical. There is only one of each one-byte string."""
    return is_character(left) or is_character(right) or None not in (text_of(left), text_of(right))


def character(b: Builder, byte: Node) -> Node:
    return typed(
        b.pure(ir.CHARACTER, b.address(RefKind.CHARACTERS), bounded(byte, 0, 255)), STRINGS
    )


def byte_at(b: Builder, string: Node, index: Node) -> Node:
    """Even a call that is never made costs registers and compile time, so bet against a rope."""
    if not b.may_bet(Bet.NO_ROPE):
        return b.pure(ir.LOAD_ANY_BYTE, string, index)
    guard(b, is_flat := b.pure(ir.IS_FLAT, string), Bet.NO_ROPE, "a string in one piece")
    return b.pure(ir.LOAD_BYTE, string, b.pure(ir.CHECKED, index, is_flat))


def equal(b: Builder, left: Node, right: Node) -> Node:
    same, alike = (
        b.compare(ir.EQ, left, right),
        b.compare(ir.EQ, _length(b, left), _length(b, right)),
    )
    return b.pure(ir.EQUAL_IF, left, right, b.pure(ir.BOTH, alike, b.negated(same)), same)


def rank(b: Builder, string: Node) -> Node:
    """What orders it against a character: twice its first byte, and 1 more if others follow."""
    if string.op is ir.CHARACTER:
        return b.pure(ir.SHL, string.args[1], b.word(1))
    if (text := text_of(string)) is not None:
        return b.word(2 * text[0] + (len(text) > 1) if text else -1)
    length, first = _length(b, string), byte_at(b, string, b.word(0))
    longer = b.emit(ir.SELECT, b.compare(ir.UGT, length, 1), b.word(1), b.word(0))
    found = b.emit(ir.ADD, b.emit(ir.ADD, first, first), longer)
    return b.emit(ir.SELECT, b.compare(ir.EQ, length, 0), b.word(-1), found)


def _length(b: Builder, string: Node) -> Node:
    text = text_of(string)
    return extent_of(b, string, IMMUTABLE) if text is None else b.word(len(text))
