"""Moves values between representations, guarding their types where they aren't known."""

from typing import Any

from interp.machine.words import encode_immediate
from interp.native.heap import values
from interp.native.heap.objects import Kind
from interp.native.heap.values import Tag
from interp.native.types import TYPE_NAMES, Type
from jit.ir import graph as ir
from jit.ir.graph import (
    ALLOCATION,
    BOOL,
    BOXED,
    DOUBLE,
    FLOATS,
    INT,
    INTS,
    LIMIT,
    WHOLE,
    WORD,
    Node,
    mask,
)
from jit.plan.planner import constant_type
from jit.records import GuardRecord
from jit.specialise.builder import Builder

TAGS: dict[int, int] = {
    Type.INTEGER: Tag.INT,
    Type.STRING: Tag.STRING,
    Type.LIST: Tag.LIST,
    Type.CLOSURE: Tag.CLOSURE,
    Type.INSTANCE: Tag.INSTANCE,
}
KINDS: dict[int, int] = {
    Type.MAP: Kind.MAP,
    Type.CLASS: Kind.CLASS,
    Type.BOUND: Kind.BOUND,
    Type.CELL: Kind.CELL,
    Type.WIDE: Kind.WIDE_INT,
}
SMALL = (-(2**47), 2**47 - 1)


def literal(b: Builder, value: Any) -> Node:
    kind = constant_type(value)
    if kind == Type.NIL:
        return b.nil
    if kind == Type.STRING:
        node = b.constant(BOXED, b.machine.constant(value), mask(kind))
        node.known = value
        return node
    if kind == Type.WHOLE:
        return b.constant(WHOLE, int(value))
    return b.constant(
        BOOL if kind == Type.BOOLEAN else DOUBLE if kind == Type.DOUBLE else INT, value
    )


def typed(node: Node, kinds: int) -> Node:
    node.types = kinds
    return node


def bounded(node: Node, low: int, high: int) -> Node:
    node.bounds = (max(low, node.bounds[0]), min(high, node.bounds[1]))
    return node


def within(bounds: tuple[int, int], limits: tuple[int, int]) -> bool:
    return limits[0] <= bounds[0] and bounds[1] <= limits[1]


def boxed(b: Builder, node: Node) -> Node:
    if node.rep == BOXED:
        return node
    if node.op == "constant" and (node.rep != INT or within(node.bounds, SMALL)):
        word = (
            values.from_small(node.data) if node.rep == INT else encode_immediate(float(node.data))
        )
        kinds = mask(Type.INTEGER) if node.rep == INT else node.types
        return b.constant(BOXED, values.from_bool(node.data) if node.rep == BOOL else word, kinds)
    if node.rep == BOOL:
        return typed(b.pure("tag_bool", BOXED, node), node.types)
    if node.rep != INT:
        return typed(b.pure("bits", BOXED, as_double(b, node)), FLOATS)
    if within(node.bounds, SMALL):
        return typed(b.pure("tag_int", BOXED, node), mask(Type.INTEGER))
    b.kill(ALLOCATION)
    return typed(b.emit("box_int", BOXED, node), INTS)


def as_double(b: Builder, node: Node) -> Node:
    """For a node that holds a number, or that is boxed and will be checked."""
    if node.op == "constant" and node.rep in (WHOLE, INT, WORD):
        return b.constant(DOUBLE, float(node.data))
    if node.rep == BOXED:
        return node.args[0] if node.op == "bits" else b.pure("from_bits", DOUBLE, node)
    return node if node.rep == DOUBLE else b.pure("to_double", DOUBLE, node)


def expected_types(b: Builder, node: Node, position: int) -> int:
    """The types to compile for: what is known, narrowed by what the step has seen, or else 0."""
    known = b.types_of(node)
    if known.bit_count() == 1 or known in (FLOATS, INTS):
        return known
    seen = b.seen.types[position] if b.trusts("type") else 0
    return known & (seen | FLOATS if seen & FLOATS else seen)


def is_known(b: Builder, node: Node, kinds: int) -> bool:
    if b.types_of(node) & ~kinds:
        return False
    if node.op != "constant":
        b.removed_guards.append(GuardRecord(b.place, ir.describe(kinds)))
    return True


def require(b: Builder, node: Node, kind: int, blame: str = "type") -> None:
    """Guard that a boxed value has one type."""
    if not is_known(b, node, mask(kind)):
        op, wanted = ("is_kind", KINDS[kind]) if kind in KINDS else ("has_tag", TAGS[kind])
        loop = b.guard(b.pure(op, BOOL, node, data=wanted), blame, TYPE_NAMES[kind], node)
        b.learn("types", node, mask(kind), loop)


def require_double(b: Builder, node: Node, blame: str = "") -> Node:
    double = as_double(b, node)
    if not is_known(b, node, FLOATS):
        if not blame and b.trusts("nan"):  # quicker, as all other values are NaNs to the hardware
            test, blame = b.pure("compare_doubles", BOOL, double, double, data="ord"), "nan"
        else:
            test = b.pure("is_float", BOOL, node)
        b.learn("types", node, FLOATS, b.guard(test, blame or "type", "double", node))
    return double


def require_int(b: Builder, node: Node, wide: bool, blame: str = "type") -> Node:
    if node.rep == INT:
        return node
    if b.types_of(node) != mask(Type.INTEGER) and (wide or b.types_of(node) == INTS):
        if not is_known(b, node, INTS):
            small = b.pure("has_tag", BOOL, node, data=Tag.INT)
            test = b.pure("either", BOOL, small, b.pure("is_kind", BOOL, node, data=Kind.WIDE_INT))
            b.learn("types", node, INTS, b.guard(test, blame, "integer", node))
        return b.pure("unbox_int", INT, node)
    require(b, node, Type.INTEGER, blame)
    return bounded(b.pure("untag_int", INT, node), *SMALL)


def require_bounds(b: Builder, node: Node, limits: tuple[int, int], blame: str, name: str) -> None:
    (low, high), (least, most) = b.bounds_of(node), limits
    if limits == (-LIMIT, LIMIT) and (low < least or high > most):
        # One multiplication, with no 64-bit constant to keep in a register
        too_big = b.pure("overflows", BOOL, node, b.word(2**63 // LIMIT), data="mul")
        b.guard(b.negated(too_big), blame, name, node)
    elif low < least and high > most:
        shifted = b.pure("integer", WORD, node, b.word(-least), data="add")
        b.guard(b.compare("ule", shifted, most - least), blame, name, node)
    elif low < least or high > most:
        test = b.compare("sge", node, least) if low < least else b.compare("sle", node, most)
        b.guard(test, blame, name, node)


def require_whole(b: Builder, node: Node, blame: str) -> Node:
    """One comparison of bits refuses fractions, -0, NaN and all that isn't a double."""
    if node.rep == WHOLE:
        return node
    integer = b.pure("truncate", WORD, as_double(b, node))
    back = b.pure("bits", BOXED, b.pure("to_double", DOUBLE, integer))
    b.guard(b.compare("eq", typed(back, FLOATS), boxed(b, node)), blame, "whole double", node)
    require_bounds(b, integer, (-LIMIT, LIMIT), blame, "double below 2^53")
    return b.pure("same", WHOLE, integer)


def number(b: Builder, node: Node, position: int) -> Node | None:
    """The node as a DOUBLE, a WHOLE or an INT, or None if that isn't to be expected."""
    if node.rep != BOXED:
        return None if node.rep == BOOL else node
    kinds = expected_types(b, node, position)
    if kinds and not kinds & ~FLOATS:
        return require_double(b, node)
    return (
        require_int(b, node, kinds != mask(Type.INTEGER)) if kinds and not kinds & ~INTS else None
    )


def integral(b: Builder, node: Node, position: int) -> Node | None:
    """An index or a bit pattern: an integer, or a double that equals one."""
    kinds = expected_types(b, node, position)
    if node.rep in (WHOLE, INT) or (kinds and not kinds & ~INTS):
        return number(b, node, position)
    if not kinds or kinds & ~FLOATS or not b.trusts("fraction"):
        return None
    double = as_double(b, node)
    integer = b.pure("truncate", WORD, double)
    test = b.pure("compare_doubles", BOOL, as_double(b, integer), double, data="oeq")
    loop = b.guard(test, "fraction", "whole number", node)
    b.pin(integer, loop)
    if node.rep == BOXED:
        b.learn("types", node, FLOATS, loop)
    return integer


def truth(b: Builder, node: Node) -> Node:
    kinds = b.types_of(node)
    if node.rep == BOOL:
        return node
    if not kinds & mask(Type.NIL, Type.BOOLEAN) or kinds == mask(Type.NIL):
        return b.constant(BOOL, kinds != mask(Type.NIL))
    return b.compare("ult", node, values.FALSE)


def convert(b: Builder, node: Node, rep: str, blame: str = "") -> Node:
    """Give a node another representation. That needs a guard only if its own isn't narrower."""
    if node.rep == rep or rep == BOXED:
        return node if node.rep == rep else boxed(b, node)
    if node.rep == WHOLE and rep == DOUBLE:
        return as_double(b, node)
    if rep == WHOLE:
        return require_whole(b, node if node.rep == DOUBLE else boxed(b, node), blame)
    node = boxed(b, node)
    return require_int(b, node, True, blame) if rep == INT else require_double(b, node, blame)
