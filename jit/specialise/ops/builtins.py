"""Inlines built-ins, or calls them directly."""

from functools import partial

from interp.bytecode import ops
from interp.native.heap.values import UNDEFINED
from interp.native.registry import BUILTINS, Writes
from interp.native.types import STRINGS, Type
from jit.ir import ops as ir
from jit.ir.graph import DOUBLE, INT, WHOLE, Node
from jit.ir.memory import IMMUTABLE, LENGTHS, LIST_ARRAY
from jit.ir.refs import RefKind
from jit.records import Bet, Inlining
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import (
    as_double,
    bounded,
    expect,
    integral,
    literal,
    number,
)
from jit.specialise.building.guards import bet_on_no_error, checked, checkpoint
from jit.specialise.building.merging import join
from jit.specialise.building.objects import INLINE_WORDS, extent_of, new_list, read, write_item
from jit.specialise.building.runtime_calls import call_runtime
from jit.specialise.ops.arithmetic import on_words, to_whole
from jit.specialise.ops.indexing import length_of
from jit.specialise.ops.strings import character
from jit.specialise.ops.table import BUILTIN_FORMS, inlines

FIRST, SECOND = 1, 2  # a call step observes its callee, and then its first two arguments


def call_builtin(b: Builder, name: str, args: list[Node]) -> Node | None:
    """One that may change anything is a real call, which this code may not outlive."""
    declared = BUILTINS[name]
    if (
        Writes.ANYTHING in declared.effects.writes
        or not declared.fewest <= len(args) <= declared.most
    ):
        return None
    result = BUILTIN_FORMS[name](b, *args) if name in BUILTIN_FORMS else None
    b.decisions.inlinings.append(
        Inlining(b.at.place, name, None, "" if result else "called directly")
    )
    return result or _call(b, name, args)


def _call(b: Builder, name: str, args: list[Node]) -> Node:
    function, effects, gives, _, most, _ = BUILTINS[name]
    missing = [b.word(UNDEFINED)] * (most - len(args))
    return call_runtime(b, function, effects, args + missing, gives, is_builtin=True)


@inlines("len")
def length(b: Builder, container: Node) -> Node | None:
    count = length_of(b, container, FIRST)
    return count and to_whole(b, count)


def _math(op: ir.Unary, b: Builder, operand: Node) -> Node | None:
    x = number(b, operand, FIRST)
    if x and x.rep is WHOLE and op in (ir.FLOOR, ir.CEIL):
        return x
    return x and b.pure(op, as_double(b, x))


def _bitwise(op: ops.Op, b: Builder, left: Node, right: Node | None = None) -> Node | None:
    x, y = integral(b, left, FIRST), integral(b, right, SECOND) if right else b.word(-1)
    bits = x and y and on_words(b, op, x, y)
    return bits and to_whole(b, bits)


def _extreme(is_least: bool, b: Builder, left: Node, right: Node) -> Node | None:
    x, y = number(b, left, FIRST), number(b, right, SECOND)
    if not x or not y or (x.rep is INT) != (y.rep is INT):
        return None
    low, high = (y, x) if is_least else (x, y)
    if DOUBLE not in (x.rep, y.rep):
        return b.pure(ir.SELECT, b.compare(ir.SLT, low, high), y, x, rep=x.rep)
    test = b.pure(ir.OLT, as_double(b, low), as_double(b, high))
    return b.pure(ir.FSELECT, test, as_double(b, y), as_double(b, x))


for _name, _math_op in {
    "floor": ir.FLOOR,
    "ceil": ir.CEIL,
    "abs": ir.FABS,
    "sqrt": ir.SQRT,
}.items():
    inlines(_name)(partial(_math, _math_op))
for _op in ops.BAND, ops.BOR, ops.BXOR, ops.SHL, ops.SHR:
    inlines(_op.name)(partial(_bitwise, _op))
inlines("bnot")(partial(_bitwise, ops.BXOR))
inlines("min")(partial(_extreme, True))
inlines("max")(partial(_extreme, False))


@inlines("ord")
def ordinal(b: Builder, text: Node) -> Node | None:
    if text.op is ir.CHARACTER:
        return to_whole(b, text.args[1])
    if not expect(b, text, FIRST, Type.STRING) or not bet_on_no_error(
        b, b.compare(ir.EQ, extent_of(b, text, IMMUTABLE), 1)
    ):
        return None
    return to_whole(b, bounded(b.emit(ir.LOAD_BYTE, text, b.word(0)), 0, 255))


@inlines("chr")
def from_byte(b: Builder, value: Node) -> Node | None:
    byte = integral(b, value, FIRST) if b.may_bet(Bet.IN_RANGE) else None
    return byte and character(
        b, checked(b, byte, b.compare(ir.ULT, byte, 256), Bet.IN_RANGE, "a byte")
    )


@inlines("str")
def to_text(b: Builder, value: Node) -> Node | None:
    if isinstance(value.op, ir.Address) and value.op.ref.kind is RefKind.SYMBOL:
        return literal(b, value.op.ref.target.encode())
    return value if b.types_of(value) == STRINGS else None


@inlines("List")
def filled_list(b: Builder, count: Node, fill: Node) -> Node | None:
    is_short = count.rep in (WHOLE, INT) and count.op.floats and 0 <= count.value <= INLINE_WORDS
    return new_list(b, [fill] * count.value) if is_short else None


@inlines("push")
def push(b: Builder, items: Node, value: Node) -> Node | None:
    if not expect(b, items, FIRST, Type.LIST):
        return None
    count, array = extent_of(b, items, LENGTHS), read(b, items, LIST_ARRAY)
    checkpoint(b)
    fits, full = b.branch(b.compare(ir.ULT, count, extent_of(b, array, IMMUTABLE)))
    b.state = fits
    write_item(b, array, count, value)
    b.emit(ir.SetExtent(LENGTHS), items, b.emit(ir.ADD, count, b.word(1)))
    b.state = full
    _call(b, "push", [items, value])
    join(b, [fits, b.state])
    return b.nil


@inlines("pop")
def pop(b: Builder, items: Node) -> Node | None:
    if not expect(b, items, FIRST, Type.LIST):
        return None
    count, array = extent_of(b, items, LENGTHS), read(b, items, LIST_ARRAY)
    if not bet_on_no_error(b, b.compare(ir.NE, count, 0)):
        return None
    last = b.emit(ir.SUB, count, b.word(1))
    value = b.emit(ir.LOAD_ITEM, array, last)
    write_item(b, array, last, b.nil)
    b.emit(ir.SetExtent(LENGTHS), items, last)
    return value
