"""Inlines built-ins, or calls them directly."""

from interp.native.heap import values
from interp.native.registry import BUILTINS
from interp.native.types import Type
from jit.ir import graph as ir
from jit.ir.graph import BOOL, BOXED, DOUBLE, VOID, WHOLE, WORD, Node, mask
from jit.records import Inlining
from jit.specialise.builder import Builder
from jit.specialise.conversions import as_double, bounded, expected_types, integral, number, require
from jit.specialise.merging import join
from jit.specialise.ops.arithmetic import on_words, to_whole
from jit.specialise.ops.objects import character, extent_of, length_of, read, store_item
from jit.specialise.runtime_calls import call_runtime, changes_of

MATH = {"floor": "floor", "ceil": "ceil", "abs": "fabs", "sqrt": "sqrt"}
FIRST = 1  # a call step observes its callee, and then its first two arguments


def call_builtin(b: Builder, name: str, args: list[Node]) -> Node:
    result = _inline(b, name, args)
    b.inlinings.append(Inlining(b.place, name, None, "" if result else "called directly"))
    return result or _call(b, name, args)


def _call(b: Builder, name: str, args: list[Node]) -> Node:
    builtin = BUILTINS[name]
    missing = [b.word(values.UNDEFINED)] * (builtin.most - len(args))
    return call_runtime(
        b,
        builtin.function,
        args + missing,
        gives=builtin.gives,
        allocates=builtin.effects.allocates,
        changes=changes_of(builtin.effects),
        builtin=True,
    )


def _inline(b: Builder, name: str, args: list[Node]) -> Node | None:
    if name == "len":
        count = length_of(b, args[0], FIRST)
        return count and to_whole(b, count)
    if name in MATH:
        x = number(b, args[0], FIRST)
        if x and x.rep == WHOLE and name in ("floor", "ceil"):
            return x
        return x and b.pure("math", DOUBLE, as_double(b, x), data=MATH[name])
    if name in ("band", "bor", "bxor", "shl", "shr", "bnot"):
        x = integral(b, args[0], FIRST)
        y = b.word(-1) if name == "bnot" else integral(b, args[1], FIRST + 1)
        bits = x and y and on_words(b, "bxor" if name == "bnot" else name, x, y)
        return bits and to_whole(b, bits)
    if name in ("min", "max"):
        return _extreme(b, name, number(b, args[0], FIRST), number(b, args[1], FIRST + 1))
    if name == "ord" and args[0].op == "table":
        return to_whole(b, args[0].args[0])
    if name == "ord" and expected_types(b, args[0], FIRST) == mask(Type.STRING):
        require(b, args[0], Type.STRING)
        b.guard(b.compare("eq", extent_of(b, args[0], "constant"), 1), "planned", "", args[0])
        return to_whole(b, bounded(b.emit("load_byte", WORD, args[0], b.word(0)), 0, 255))
    if name == "chr" and (byte := integral(b, args[0], FIRST)):
        b.guard(b.compare("ult", byte, 256), "planned", "", byte)
        return character(b, bounded(b.emit("same", WORD, byte), 0, 255))
    if name in ("push", "pop") and expected_types(b, args[0], FIRST) == mask(Type.LIST):
        require(b, args[0], Type.LIST)
        return _push(b, *args) if name == "push" else _pop(b, *args)
    return None


def _extreme(b: Builder, name: str, x: Node | None, y: Node | None) -> Node | None:
    if not x or not y or (x.rep == ir.INT) != (y.rep == ir.INT):
        return None
    pair = (y, x) if name == "min" else (x, y)
    if DOUBLE not in (x.rep, y.rep):
        return b.pure("select", x.rep, b.compare("slt", *pair), y, x)
    test = b.pure("compare_doubles", BOOL, *(as_double(b, each) for each in pair), data="olt")
    return b.pure("select_double", DOUBLE, test, as_double(b, y), as_double(b, x))


def _push(b: Builder, items: Node, value: Node) -> Node:
    count, array = extent_of(b, items, "length"), read(b, items, 1, "array")
    b.checkpoint()
    fits, full = b.finish(
        "branch", b.compare("ult", count, extent_of(b, array, "constant")), ways=2
    )
    b.state = fits
    store_item(b, array, count, value)
    b.effect("set_extent", VOID, items, b.emit("integer", WORD, count, b.word(1), data="add"))
    b.kill("length")
    b.state = full
    _call(b, "push", [items, value])
    join(b, [fits, full], -1)
    return b.nil


def _pop(b: Builder, items: Node) -> Node:
    count, array = extent_of(b, items, "length"), read(b, items, 1, "array")
    b.guard(b.compare("ne", count, 0), "planned", "")
    last = b.emit("integer", WORD, count, b.word(1), data="sub")
    value = b.emit("load_item", BOXED, array, last)
    store_item(b, array, last, b.nil)
    b.effect("set_extent", VOID, items, last)
    b.kill("length")
    return value
