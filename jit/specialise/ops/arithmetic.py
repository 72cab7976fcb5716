"""Specialises arithmetic and comparisons. Each function gives None to ask for the slow path."""

import operator
from collections.abc import Callable

from interp.bytecode import ops
from interp.native.heap import values
from interp.native.registry import OP_FUNCTIONS
from interp.native.state.log import RESULT
from interp.native.types import Type
from jit.ir import graph as ir
from jit.ir.graph import BOOL, DOUBLE, INT, LIMIT, WHOLE, WORD, WORD_RANGE, Node, mask
from jit.specialise.builder import Builder
from jit.specialise.conversions import (
    as_double,
    boxed,
    expected_types,
    integral,
    number,
    require,
    require_bounds,
    truth,
    within,
)
from jit.specialise.ops import strings
from jit.specialise.runtime_calls import call_runtime

BY_IDENTITY = ir.ANY & ~ir.NUMBERS & ~strings.STRING
ORDERS: dict[str, tuple[str, str, Callable[[int, int], bool]]] = {
    "lt": ("slt", "olt", operator.lt),
    "le": ("sle", "ole", operator.le),
    "gt": ("sgt", "ogt", operator.gt),
    "ge": ("sge", "oge", operator.ge),
    "eq": ("eq", "oeq", operator.eq),
}


def _two_numbers(b: Builder, left: Node, right: Node) -> tuple[Node, Node] | None:
    for position, node in enumerate((left, right)):
        kinds = expected_types(b, node, position)
        if not kinds or (kinds & ~ir.FLOATS and kinds & ~ir.INTS):
            return None
    x, y = number(b, left, 0), number(b, right, 1)
    return (x, y) if x and y else None


def _stays_whole(b: Builder) -> bool:
    return b.trusts("overflow") and not b.seen.types[RESULT] & mask(Type.DOUBLE)


def _result_bounds(b: Builder, name: str, x: Node, y: Node) -> tuple[int, int]:
    corners = [getattr(operator, name)(p, q) for p in b.bounds_of(x) for q in b.bounds_of(y)]
    return min(corners), max(corners)


def _refined(b: Builder, node: Node, bounds: tuple[int, int]) -> Node:
    """A node may be shared with paths that know less, so bounds from this one are only a fact."""
    bounds = (max(bounds[0], node.bounds[0]), min(bounds[1], node.bounds[1]))
    if bounds != node.bounds:
        b.state.facts["bounds", node] = bounds
    return node


def add_sub_mul(b: Builder, name: str, left: Node, right: Node) -> Node | None:
    if name == "add" and strings.require_two(b, left, right):
        return strings.join(b, left, right)
    if not (pair := _two_numbers(b, left, right)):
        return None
    x, y = pair
    in_words = x.rep == y.rep != DOUBLE and (x.rep == INT or _stays_whole(b))
    if in_words and name == "mul" and x.rep == WHOLE and "constant" not in (x.op, y.op):
        # Checking an unknown product costs more than converting it back does.
        in_words = within(_result_bounds(b, name, x, y), (-LIMIT, LIMIT))
    if not in_words:
        return b.pure("real", DOUBLE, as_double(b, x), as_double(b, y), data="f" + name)
    bounds = _result_bounds(b, name, x, y)
    blame = "overflow" if x.rep == WHOLE else "planned"
    if not within(bounds, WORD_RANGE):
        b.guard(b.negated(b.pure("overflows", BOOL, x, y, data=name)), blame, "no overflow")
    result = b.pure("integer", x.rep, x, y, data=name)
    if x.rep == WHOLE:
        b.state.facts["bounds", result] = bounds
        require_bounds(b, result, (-LIMIT, LIMIT), blame, "result below 2^53")
        lows = b.bounds_of(x)[0], b.bounds_of(y)[0]
        if name == "mul" and min(lows) < 0 and max(lows) <= 0:
            signs = b.compare("sge", b.pure("integer", WORD, x, y, data="or"), 0)
            b.guard(b.pure("either", BOOL, b.compare("ne", result, 0), signs), blame, "not -0")
        del b.state.facts["bounds", result]
    return _refined(b, result, bounds)


def div(b: Builder, name: str, left: Node, right: Node) -> Node | None:
    if not (pair := _two_numbers(b, left, right)):
        return None
    x, y = pair
    if name == "idiv" and x.rep == y.rep == INT:
        if not _positive_divisor(b, y):
            return None
        exact = b.emit("integer", WORD, x, y, data="sdiv")
        remainder = b.emit("integer", WORD, x, y, data="srem")
        down = b.emit("integer", WORD, remainder, b.word(63), data="ashr")
        return b.emit("integer", INT, exact, down, data="add")
    quotient = b.pure("real", DOUBLE, as_double(b, x), as_double(b, y), data="fdiv")
    return quotient if name == "div" else b.pure("math", DOUBLE, quotient, data="floor")


def _positive_divisor(b: Builder, y: Node, most: int = WORD_RANGE[1]) -> bool:
    if not within(b.bounds_of(y), (1, most)) and (y.op == "constant" or not b.trusts("divisor")):
        return False
    require_bounds(b, y, (1, most), "divisor", "positive divisor")
    return True


def mod(b: Builder, name: str, left: Node, right: Node) -> Node | None:
    kinds = expected_types(b, left, 0), expected_types(b, right, 1)
    rep = INT if not (kinds[0] | kinds[1]) & ~ir.INTS else WHOLE
    if not all(kinds) or (rep == WHOLE and (kinds[0] | kinds[1]) & ~ir.FLOATS):
        return None
    fractional = b.seen.types[RESULT] & mask(Type.DOUBLE)
    x, y = (None, None) if fractional else (integral(b, left, 0), integral(b, right, 1))
    if not (x and y and _positive_divisor(b, y, LIMIT if rep == WHOLE else WORD_RANGE[1])):
        return None
    if y.op == "constant" and y.data.bit_count() == 1:
        result = b.pure("integer", rep, x, b.word(y.data - 1), data="and")
    elif b.bounds_of(x)[0] >= 0:
        result = b.emit("integer", rep, x, y, data="urem")
    else:
        remainder = b.emit("integer", WORD, x, y, data="srem")
        sign = b.emit("integer", WORD, remainder, b.word(63), data="ashr")
        result = b.emit(
            "integer", rep, remainder, b.emit("integer", WORD, sign, y, data="and"), data="add"
        )
    return _refined(b, result, (0, b.bounds_of(y)[1] - 1))


def unary(b: Builder, name: str, operand: Node) -> Node | None:
    if name == "not":
        return b.negated(truth(b, operand))
    if name == "bnot":
        return bitwise(b, "bxor", operand, b.constant(INT, -1))
    x = number(b, operand, 0)
    if x is None or (name == "to_float" and x.rep != INT):
        return x
    if name == "to_float":
        return as_double(b, x)
    if name == "to_int":
        if x.rep != DOUBLE:
            return _refined(b, b.pure("same", INT, x), b.bounds_of(x))
        size = b.pure("math", DOUBLE, x, data="fabs")
        limit = b.constant(DOUBLE, 2.0**63)
        b.guard(b.pure("compare_doubles", BOOL, size, limit, data="olt"), "planned", "")
        return b.pure("truncate", INT, x)
    if x.rep == INT:
        return add_sub_mul(b, "sub", b.constant(INT, 0), x)
    return b.pure("negate", DOUBLE, as_double(b, x))


def bitwise(b: Builder, name: str, left: Node, right: Node) -> Node | None:
    x, y = integral(b, left, 0), integral(b, right, 1)
    return x and y and on_words(b, name, x, y)


def on_words(b: Builder, name: str, x: Node, y: Node) -> Node | None:
    (x_low, x_high), (y_low, y_high), bounds = b.bounds_of(x), b.bounds_of(y), WORD_RANGE
    if "sh" in name:
        if not within((y_low, y_high), (0, 63)) and (y.op == "constant" or not b.trusts("shift")):
            return None
        require_bounds(b, y, (0, 63), "shift", "shift below 64")
        if name == "shl" and 0 <= y_low == y_high <= 63:
            bounds = (x_low << y_low, x_high << y_low)
        elif name == "shr" or (name == "ushr" and x_low >= 0):
            bounds = (min(x_low, 0), max(x_high, 0) >> min(max(y_low, 0), 63))
        elif name == "ushr" and y_low > 0:
            bounds = (0, (1 << 64 - min(y_low, 63)) - 1)
    elif name == "band" and max(x_low, y_low) >= 0:
        bounds = (0, min(high for low, high in ((x_low, x_high), (y_low, y_high)) if low >= 0))
    elif not name.startswith("wrap"):
        size = 1 << max(-x_low - 1, x_high, -y_low - 1, y_high, 0).bit_length()
        bounds = (0 if min(x_low, y_low) >= 0 else -size, size - 1)
    spelling = {"shr": "ashr", "ushr": "lshr"}.get(name, name.removeprefix("wrap_").lstrip("b"))
    result = b.pure("integer", INT, x, y, data=spelling)
    return _refined(b, result, bounds) if within(bounds, WORD_RANGE) else result


def to_whole(b: Builder, integer: Node) -> Node:
    """An integer as the double that Lox's built-ins give."""
    bounds = b.bounds_of(integer)
    if not within(bounds, (-LIMIT, LIMIT)):
        if not _stays_whole(b):
            return as_double(b, integer)
        require_bounds(b, integer, (-LIMIT, LIMIT), "overflow", "result below 2^53")
    return _refined(b, b.pure("same", WHOLE, integer), bounds)


def compare(b: Builder, name: str, left: Node, right: Node) -> Node:
    if name == "ne":
        return b.negated(compare(b, "eq", left, right))
    if name == "eq" and (test := _identity(b, left, right)):
        return test
    pair = _two_numbers(b, left, right)
    words, doubles, holds = ORDERS[name]
    if pair and DOUBLE not in (pair[0].rep, pair[1].rep):
        (x_low, x_high), (y_low, y_high) = map(b.bounds_of, pair)
        extremes = holds(x_low, y_high), holds(x_high, y_low)
        if extremes[0] == extremes[1] and (name != "eq" or x_low == x_high and y_low == y_high):
            return b.constant(BOOL, extremes[0])
        return b.compare(words, *pair)
    if pair and all(x.rep != INT or within(b.bounds_of(x), (-LIMIT, LIMIT)) for x in pair):
        return b.pure("compare_doubles", BOOL, *(as_double(b, x) for x in pair), data=doubles)
    if name == "eq" and strings.require_two(b, left, right):
        return strings.equal(b, left, right)
    if name == "eq":
        return b.pure("equal", BOOL, boxed(b, left), boxed(b, right))
    if any(map(strings.is_character, (left, right))) and strings.require_two(b, left, right):
        return b.compare(words, strings.rank(b, left), strings.rank(b, right))
    result = call_runtime(
        b, OP_FUNCTIONS[ops.OPS[name]].function, [left, right], gives=mask(Type.BOOLEAN)
    )
    return b.compare("eq", result, values.TRUE)


def _identity(b: Builder, left: Node, right: Node) -> Node | None:
    x, y = (
        kinds | ir.NUMBERS * bool(kinds & ir.NUMBERS) for kinds in map(b.types_of, (left, right))
    )
    if not x & y or (left is right and not x & ir.NUMBERS):
        return b.constant(BOOL, bool(x & y))
    if "virtual" in (left.op, right.op):  # nothing else can refer to it
        return b.constant(BOOL, False)
    if not x & y & ~BY_IDENTITY:
        return b.compare("eq", boxed(b, left), boxed(b, right))
    # There is only one of each one-byte string.
    if any(map(strings.is_character, (left, right))):
        return b.compare("eq", boxed(b, left), boxed(b, right))
    for position, node in enumerate((left, right)):
        if expected_types(b, node, position) == mask(Type.INSTANCE):
            require(b, node, Type.INSTANCE)
            return b.compare("eq", boxed(b, left), boxed(b, right))
    return None


def learn_from_branch(b: Builder, test: Node, outcome: bool) -> None:
    if test.op == "not":
        return learn_from_branch(b, test.args[0], not outcome)
    for node in test.args:  # what is done under a test of them isn't safe before it
        b.pin(node)
    if test.op != "compare" or test.data not in ("slt", "sle", "sgt", "sge"):
        return None
    small, large = test.args if (test.data in ("slt", "sle")) == outcome else test.args[::-1]
    gap = int((test.data in ("slt", "sgt")) == outcome)
    (low, high), (least, most) = b.bounds_of(small), b.bounds_of(large)
    if low + gap <= most:
        b.state.facts["bounds", small] = (low, min(high, most - gap))
        b.state.facts["bounds", large] = (max(least, low + gap), most)
    return None
