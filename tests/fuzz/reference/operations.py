"""The ops that only compute."""

import math
import operator
import re

from interp.bytecode.literals import Symbol
from tests.fuzz.reference import classes, coroutines
from tests.fuzz.reference.values import (
    TYPE_NAMES,
    Cell,
    Closure,
    List,
    Map,
    Pending,
    TooBig,
    a_list,
    a_map,
    bounded,
    fail,
    need,
    number,
    sized,
    string,
    truthy,
    whole,
)

MAX_BITS = 14_000  # of an integer, which Python must be willing to print

# Arithmetic


def checked(integer):
    return integer if -(2**63) <= integer < 2**63 else fail("Integer overflow.")


def big(integer):
    if integer.bit_length() > MAX_BITS:
        raise TooBig
    return integer


def double(x):
    try:
        return float(x)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def divide(a, b):
    return a / b if b else a * math.copysign(math.inf, b)


def rounded(direction):
    return lambda x: math.copysign(direction(x), x) if math.isfinite(x) else x


floor, ceil = rounded(math.floor), rounded(math.ceil)


def arithmetic(on_floats, on_ints, complaint="Operands must be numbers.", limit=checked):
    def apply(a, b):
        if on_ints and type(a) is int and type(b) is int:
            if b == 0 and on_ints in (operator.floordiv, operator.mod):
                fail("Division by zero.")
            return limit(on_ints(a, b))
        if on_ints is operator.add and limit is checked and string(a) and string(b):
            return bounded(a + b)
        return on_floats(double(a), double(b)) if number(a) and number(b) else fail(complaint)

    return apply


def unary(function):
    return lambda x: function(x) if number(x) else fail("Operand must be a number.")


def to_int(x):
    return int(x) if type(x) is int or whole(x // 1) else fail("%1 doesn't fit in an integer.", x)


def big_int(x):
    if string(x):
        if not re.fullmatch(rb"-?[0-9]+", x):
            fail("Can't read '%1' as an integer.", x)
        if len(x) > MAX_BITS // 4:
            raise TooBig
    elif not number(x):
        fail("Operand must be a number or a string.")
    return to_int(x) if type(x) is float and not math.isfinite(x) else int(x)


def bitwise(function, shifts=False):
    def apply(a, b):
        if not (whole(a) and whole(b)):
            fail("Operands must be whole numbers that fit in 64 bits.")
        if shifts and b < 0:
            fail("Negative shift count.")
        return (function(int(a), min(int(b), 64) if shifts else int(b)) + 2**63) % 2**64 - 2**63

    return apply


def at_any_size(function, shifts=False):
    def apply(a, b):
        if not all(type(x) is int or whole(x) for x in (a, b)):
            fail("Operands must be whole numbers that fit in 64 bits.")
        if shifts and b < 0:
            fail("Negative shift count.")
        return big(function(int(a), min(int(b), MAX_BITS + 1) if shifts else int(b)))

    return apply


def bnot(x):
    return ~int(x) if whole(x) else fail("Operand must be a whole number that fits in 64 bits.")


def equal(a, b):
    return a == b and (type(a) is bool) == (type(b) is bool)


def ordering(holds):
    def apply(a, b):
        comparable = number(a) and number(b) or string(a) and string(b)
        return holds(a, b) if comparable else fail("Operands must be numbers.")

    return apply


# Containers. A Map takes `key_of(key)` to the pair of key and value.


def key_of(key):
    if key != key:
        fail("A map key can't be nan.")
    return (key,) if type(key) is bool else key


def position(container, key):
    kind = b"List" if a_list(container) else b"String"
    if not whole(key):
        fail("%1 index must be a whole number.", kind)
    return (
        int(key) if 0 <= key < len(container) else fail("%1 index %2 is out of range.", kind, key)
    )


def get_index(container, key):
    if a_map(container):
        return container.get(key_of(key), (key, None))[1]
    if not sized(container):
        fail("Only lists, maps and strings can be indexed.")
    at = position(container, key)
    return container[at] if a_list(container) else container[at : at + 1]


def set_index(container, key, value):
    if a_map(container):
        first = container.get(key_of(key), (key + 0 if number(key) else key,))[0]  # -0 + 0 is 0
        container[key_of(key)] = first, value
    elif a_list(container):
        container[position(container, key)] = value
    else:
        fail("Only the items of lists and maps can be set.")


def length(x):
    return len(x) if sized(x) else fail("Only lists, maps and strings have a length.")


def cell(value):
    return need(Cell, value, "Operand must be a cell.")


# Types and pending values


def type_name(value):
    """As `is_type` and the rules know it."""
    return {int: "integer", float: "double"}.get(type(value)) or TYPE_NAMES[type(value)]


def arity(closure):
    sub = need(Closure, closure, "Operand must be a closure.").sub
    return sub.arity - sub.has_rest


def to_symbol(text):
    if type(text) is Symbol:
        return text
    try:
        return Symbol(need(bytes, text, "Operand must be a string.").decode())
    except UnicodeDecodeError:
        fail("A symbol's name must be UTF-8.")


def hash_of(value):
    """Not the VM's number, so a program may only compare it with that of an equal value."""
    return hash((type(value) is bool, value if value == value else "nan")) % 2**32


def caught(pending, tag):
    if type(pending) is not Pending or not equal(pending.tag, tag):
        fail("Operand must be a pending value with that tag.")
    return pending.value


# The ops that need only their operand, if they have one, and their inputs.
SIMPLE = {
    "closure": lambda sub, *captures: Closure(sub, captures),
    "new_cell": Cell,
    "load_cell": lambda box: cell(box).value,
    "store_cell": lambda value, box: setattr(cell(box), "value", value),
    "add": arithmetic(operator.add, operator.add, "Operands must be two numbers or two strings."),
    "sub": arithmetic(operator.sub, operator.sub),
    "mul": arithmetic(operator.mul, operator.mul),
    "div": arithmetic(divide, None),
    "idiv": arithmetic(lambda a, b: floor(divide(a, b)), operator.floordiv),
    "mod": arithmetic(lambda a, b: a % b if b else math.nan, operator.mod, limit=big),
    "big_add": arithmetic(operator.add, operator.add, limit=big),
    "big_sub": arithmetic(operator.sub, operator.sub, limit=big),
    "big_mul": arithmetic(operator.mul, operator.mul, limit=big),
    "big_idiv": arithmetic(lambda a, b: floor(divide(a, b)), operator.floordiv, limit=big),
    "big_shl": at_any_size(operator.lshift, shifts=True),
    "big_int": big_int,
    "neg": unary(lambda x: checked(-x) if type(x) is int else -x),
    "to_int": unary(to_int),
    "to_float": unary(double),
    "wrap_add": bitwise(operator.add),
    "wrap_sub": bitwise(operator.sub),
    "wrap_mul": bitwise(operator.mul),
    "band": at_any_size(operator.and_),
    "bor": at_any_size(operator.or_),
    "bxor": at_any_size(operator.xor),
    "bnot": lambda x: ~x if type(x) is int else bnot(x),
    "shl": bitwise(operator.lshift, shifts=True),
    "shr": at_any_size(operator.rshift, shifts=True),
    "ushr": bitwise(lambda bits, count: bits % 2**64 >> count, shifts=True),
    "eq": equal,
    "ne": lambda a, b: not equal(a, b),
    **{name: ordering(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "not": lambda value: not truthy(value),
    "list": lambda count, *items: List(items),
    "map": Map,
    "get_index": get_index,
    "set_index": set_index,
    "length": length,
    "is_type": lambda name, value: name in (type_name(value), TYPE_NAMES[type(value)]),
    "arity": arity,
    "hash": hash_of,
    "to_symbol": to_symbol,
    "caught": caught,
    "coroutine": coroutines.coroutine,
    "status": coroutines.status,
    **classes.OPS,
}
