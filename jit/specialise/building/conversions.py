"""Moves values between representations, guarding their types where they aren't known."""

from functools import reduce

from interp.bytecode.literals import Constant, Symbol
from interp.lowering.processors import IS_ARM
from interp.machine.words import encode_immediate
from interp.native.heap.objects import OWN_TAGS
from interp.native.heap.values import FALSE, SMALL_LIMIT, Tag
from interp.native.types import (
    BOOLEANS,
    FLOATS,
    INTS,
    STRINGS,
    TYPE_NAMES,
    TYPE_OF_KIND,
    WHOLE_LIMIT,
    Type,
    TypeSet,
    mask,
)
from jit.ir import ops as ir
from jit.ir.graph import BOOL, BOXED, DOUBLE, INT, WHOLE, WHOLE_RANGE, Bounds, Node, Rep
from jit.ir.refs import RefKind
from jit.plan.planner import constant_type, describe_types
from jit.records import Bet, Reason
from jit.specialise.building.builder import Builder
from jit.specialise.building.guards import guard, note_needless

SMALL = (-SMALL_LIMIT, SMALL_LIMIT - 1)
TYPE_TESTS = {Type.NIL: ir.IS_NIL, Type.BOOLEAN: ir.IS_BOOLEAN, Type.SYMBOL: ir.IS_SYMBOL}
TYPE_TESTS |= {Type.INTEGER: ir.HAS_TAG[Tag.INT]} | {
    type: ir.HAS_TAG[OWN_TAGS[kind]] if kind in OWN_TAGS else ir.IS_KIND[kind]
    for kind, type in TYPE_OF_KIND.items()
}
TYPE_TESTS |= {Type[variety.name]: test for variety, test in ir.IS_VARIETY.items()}
FALSY = mask(Type.NIL, Type.BOOLEAN)
SMALLS, BIGS = mask(Type.INTEGER), mask(Type.BIG)


def literal(b: Builder, value: Constant) -> Node:
    if value is None:
        return b.nil
    if isinstance(value, bytes):
        return b.address(RefKind.STRING, value, STRINGS)
    if constant_type(value) is Type.BIG:
        return b.address(RefKind.BIG, value, BIGS)
    if isinstance(value, Symbol):
        return b.address(RefKind.SYMBOL, value.name, mask(Type.SYMBOL))
    if constant_type(value) is Type.WHOLE:
        return b.constant(WHOLE, int(value))
    return b.constant(
        BOOL if type(value) is bool else DOUBLE if type(value) is float else INT, value
    )


def typed(node: Node, types: TypeSet) -> Node:
    node.types = types
    return node


def bounded(node: Node, low: int, high: int) -> Node:
    node.bounds = (max(low, node.bounds[0]), min(high, node.bounds[1]))
    return node


def within(bounds: Bounds, limits: Bounds) -> bool:
    return limits[0] <= bounds[0] and bounds[1] <= limits[1]


def boxed(b: Builder, node: Node, may_leave: bool = True) -> Node:
    """Unless the step is past going back to, it `may_leave` to keep an integer off the heap."""
    if node.rep is BOXED:
        return node
    if node.value is not None and (node.rep is not INT or within(node.bounds, SMALL)):
        word = encode_immediate(float(node.value) if node.rep is WHOLE else node.value)
        return b.constant(BOXED, word, SMALLS if node.rep is INT else node.types)
    if node.rep is BOOL:
        return typed(b.pure(ir.TAG_BOOL, node), BOOLEANS)
    if node.rep is not INT:
        return typed(b.pure(ir.BITS, as_double(b, node)), FLOATS)
    small = typed(b.pure(ir.TAG_INT, node), SMALLS)
    if not within(b.bounds_of(node), SMALL):
        has_been_wide = any(types >> Type.WIDE & 1 for types in b.at.seen.types)
        if has_been_wide or node.op.floats or not (may_leave and b.may_bet(Bet.SMALL)):
            return typed(b.emit(ir.BOX_INT, node), INTS)
        fits = b.negated(b.pure(ir.MUL_OVERFLOWS, node, b.word(2**63 // SMALL_LIMIT)))
        guard(b, fits, Bet.SMALL, "integer below 2^47", hoists=False)
    return small


def as_double(b: Builder, node: Node) -> Node:
    """For a node that holds a number, or that is boxed and will be checked."""
    if node.value is not None and node.rep in ir.INTEGER:
        return b.constant(DOUBLE, float(node.value))
    if node.rep is BOXED:
        return node.args[0] if node.op is ir.BITS else b.pure(ir.FROM_BITS, node)
    return node if node.rep is DOUBLE else b.pure(ir.TO_DOUBLE, node)


def expected_types(b: Builder, node: Node, position: int) -> TypeSet:
    """The types to compile for: what is known, narrowed by what the step has seen, or else 0."""
    known = b.types_of(node)
    if known.bit_count() == 1 or known == FLOATS or known == INTS:
        return known
    seen = b.at.seen.types[position] if b.may_bet(Bet.TYPE) else 0
    return known & (seen | FLOATS if seen & FLOATS else seen)


def is_known(b: Builder, node: Node, types: TypeSet) -> bool:
    if b.types_of(node) & ~types:
        return False
    if not node.op.floats:
        note_needless(b, describe_types(types))
    return True


def type_test(b: Builder, node: Node, types: TypeSet) -> Node:
    """Whether a boxed value has one of these. The two types of double count as one."""
    tests = [b.pure(ir.IS_FLOAT, node)] if types & FLOATS else []
    tests += (b.pure(test, node) for type, test in TYPE_TESTS.items() if types >> type & 1)
    return reduce(lambda some, other: b.pure(ir.EITHER, some, other), tests)


def require(b: Builder, node: Node, type: Type, reason: Reason = Bet.TYPE) -> None:
    """Guard that a boxed value has one type."""
    if not is_known(b, node, 1 << type):
        guard(b, type_test(b, node, 1 << type), reason, TYPE_NAMES[type], node, 1 << type)


def expect(b: Builder, node: Node, position: int, type: Type) -> bool:
    """Guard that a step's input has one type, if that is to be expected."""
    if expected_types(b, node, position) != 1 << type:
        return False
    require(b, node, type)
    return True


def require_double(b: Builder, node: Node, reason: Reason | None = None) -> Node:
    double = as_double(b, node)
    if not is_known(b, node, FLOATS):
        if reason is None and b.may_bet(
            Bet.NOT_NAN
        ):  # quicker, as all else is a NaN to the hardware
            guard(b, b.pure(ir.ORD, double, double), Bet.NOT_NAN, "double", node, FLOATS)
        else:
            guard(b, b.pure(ir.IS_FLOAT, node), reason or Bet.TYPE, "double", node, FLOATS)
    return double


def require_int(b: Builder, node: Node, wide: bool, reason: Reason = Bet.TYPE) -> Node:
    if node.rep is INT:
        return node
    if node.op in (ir.TAG_INT, ir.BOX_INT):
        return node.args[0]
    if b.types_of(node) != SMALLS and (wide or b.types_of(node) == INTS):
        if not is_known(b, node, INTS):
            tests = (b.pure(TYPE_TESTS[type], node) for type in (Type.INTEGER, Type.WIDE))
            guard(b, b.pure(ir.EITHER, next(tests), next(tests)), reason, "integer", node, INTS)
        return b.pure(ir.UNBOX_INT, node)
    require(b, node, Type.INTEGER, reason)
    return bounded(b.pure(ir.UNTAG_INT, node), *SMALL)


def require_bounds(b: Builder, node: Node, limits: Bounds, reason: Reason, name: str) -> None:
    (low, high), (least, most) = b.bounds_of(node), limits
    if least <= low and high <= most:
        return
    if limits == WHOLE_RANGE:  # one multiplication, with no 64-bit constant to keep in a register
        test = b.negated(b.pure(ir.MUL_OVERFLOWS, node, b.word(2**63 // WHOLE_LIMIT)))
    elif low < least and high > most:
        test = b.compare(ir.ULE, b.pure(ir.ADD, node, b.word(-least)), most - least)
    else:
        test = b.compare(ir.SGE, node, least) if low < least else b.compare(ir.SLE, node, most)
    guard(b, test, reason, name, node)


def require_whole(b: Builder, node: Node, reason: Reason) -> Node:
    """One comparison of bits refuses fractions, -0, NaN and all that isn't a double."""
    if node.rep is WHOLE:
        return node
    integer = b.pure(ir.TRUNCATE, as_double(b, node))
    back = typed(b.pure(ir.BITS, b.pure(ir.TO_DOUBLE, integer)), FLOATS)
    guard(b, b.compare(ir.EQ, back, boxed(b, node)), reason, "whole double", node)
    require_bounds(b, integer, WHOLE_RANGE, reason, "double below 2^53")
    return b.pure(ir.SAME, integer, rep=WHOLE)


def number(b: Builder, node: Node, position: int) -> Node | None:
    """The node as a DOUBLE, a WHOLE or an INT, or None if that isn't to be expected."""
    if node.rep is not BOXED:
        return None if node.rep is BOOL else node
    types = expected_types(b, node, position)
    if types and not types & ~FLOATS:
        return require_double(b, node)
    return require_int(b, node, types != SMALLS) if types and not types & ~INTS else None


def integral(b: Builder, node: Node, position: int) -> Node | None:
    """An index or a bit pattern: an integer, or a double that equals one."""
    types = expected_types(b, node, position)
    if node.rep in (WHOLE, INT) or (types and not types & ~INTS):
        return number(b, node, position)
    if not types or types & ~FLOATS or not b.may_bet(Bet.NO_FRACTION):
        return None
    double = as_double(b, node)
    integer = b.pure(ir.TRUNCATE, double)
    test = b.pure(ir.OEQ, as_double(b, integer), double)
    if IS_ARM:  # there 2^63 becomes the largest word, which rounds back to 2^63
        test = b.pure(ir.BOTH, test, b.compare(ir.NE, integer, 2**63 - 1))
    guard(b, test, Bet.NO_FRACTION, "whole number", node, FLOATS)
    return b.pure(ir.CHECKED, integer, test)


def truth(b: Builder, node: Node) -> Node:
    types = b.types_of(node)
    if node.rep is BOOL:
        return node
    if not types & FALSY or types == 1 << Type.NIL:
        return b.constant(BOOL, not types & FALSY)
    return node.args[0] if node.op is ir.TAG_BOOL else b.compare(ir.ULT, node, FALSE)


def convert(b: Builder, node: Node, rep: Rep, reason: Reason = Bet.TYPE) -> Node:
    """Give a node another representation. That needs a guard only if its own isn't narrower."""
    if node.rep is rep or rep is BOXED:
        return node if node.rep is rep else boxed(b, node)
    if node.rep is WHOLE and rep is DOUBLE:
        return as_double(b, node)
    if rep is WHOLE:
        return require_whole(b, node if node.rep is DOUBLE else boxed(b, node), reason)
    node = boxed(b, node)
    return require_int(b, node, True, reason) if rep is INT else require_double(b, node, reason)
