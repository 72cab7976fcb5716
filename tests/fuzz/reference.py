"""A plain interpreter of Programs, which shares no code with the VM, to compare the VM with.

An op that fails is counted. Falling off the end of a sub is not an op. The op limit fires at the
first call or back edge that is executed at or past the count, that op included.
"""

import gc
import io
import math
import operator
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from interp.bytecode.program import Sub

MAX_DEPTH = 200_000
MAX_NESTING = 200
MAX_SIZE = 1_000_000  # of a string or a list
MAX_BITS = 14_000  # of an integer, which Python must be willing to print
OP_LIMIT = "(op limit)"
CALLS = ("call", "tail_call", "invoke", "invoke_super")


class Outcome(NamedTuple):
    output: bytes
    error: bytes | str | None  # what was thrown and not caught, OP_LIMIT, or `(exit N)`
    trace: list[tuple[str, int]]  # subs and lines, innermost first
    ops: int | None
    stderr: bytes = b""


class TooBig(Exception):
    """The program needs more memory than a test should use."""


class Stop(Exception):
    """Ends the program, whatever `try` is open."""

    def __init__(self, value):
        self.value, self.trace = value, []


class Throw(Stop):
    pass


def fail(message, *values):
    raise Throw(message.encode() % tuple(show(value, brief=True) for value in values))


# Values. The rest are None, bool, int, float and bytes.


class List(list):
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


class Map(dict):
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


@dataclass(eq=False)
class Cell:
    value: Any


@dataclass(eq=False)
class Closure:
    sub: Sub
    captures: list


@dataclass(eq=False)
class Class:
    name: str
    methods: dict = field(default_factory=dict)


@dataclass(eq=False)
class Instance:
    owner: Class
    fields: dict = field(default_factory=dict)


@dataclass(eq=False)
class Bound:
    receiver: Any
    method: Closure


@dataclass(eq=False)
class Builtin:
    name: str
    function: Any
    expects: str
    tests: tuple  # one for each argument
    optional: int = 0


TYPE_NAMES = {
    **{type(None): "nil", bool: "boolean", int: "number", float: "number", bytes: "string"},
    **{List: "list", Map: "map", Cell: "cell", Class: "class", Instance: "instance"},
    **dict.fromkeys((Closure, Bound, Builtin), "function"),
}


def of_type(*types):
    return lambda value: type(value) in types


number, string, a_list, a_map = of_type(int, float), of_type(bytes), of_type(List), of_type(Map)
sized = of_type(bytes, List, Map)


def anything(value):
    return True


def whole(value):
    return number(value) and -(2**63) <= value < 2**63 and value == int(value)


def truthy(value):
    return value is not None and value is not False


def bounded(value):
    if len(value) > MAX_SIZE:
        raise TooBig
    return value


def show_double(x):
    mantissa, _, exponent = repr(x).partition("e")
    if exponent and 0 < int(exponent) < 21:
        return mantissa.replace(".", "").ljust(int(exponent) + 1 + (x < 0), "0")
    return repr(x).removesuffix(".0")


def show(value, around=(), brief=False):
    match value:
        case bytes():
            return value
        case List() | Map() if brief or value in around:
            return b"[...]" if a_list(value) else b"{...}"
        case List():
            return bounded(b"[%s]" % b", ".join(show(item, (*around, value)) for item in value))
        case Map():
            pairs = (tuple(show(x, (*around, value)) for x in pair) for pair in value.values())
            return bounded(b"{%s}" % b", ".join(b"%s: %s" % pair for pair in pairs))
        case None:
            text = "nil"
        case bool() | int():
            text = str(value).lower()
        case float():
            text = show_double(value)
        case Closure(sub) | Bound(_, Closure(sub)):
            text = f"<fn {sub.name}>"
        case Class(name):
            text = name
        case Instance(owner):
            text = f"{owner.name} instance"
        case _:
            text = "<cell>" if type(value) is Cell else "<native fn>"
    return text.encode()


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
    return int(x) if type(x) is int or whole(x // 1) else fail("%s doesn't fit in an integer.", x)


def big_int(x):
    if string(x):
        if not re.fullmatch(rb"-?[0-9]+", x):
            fail("Can't read '%s' as an integer.", x)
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


# Containers and objects. A Map takes `key_of(key)` to the pair of key and value.


def key_of(key):
    if key != key:
        fail("A map key can't be nan.")
    return (key,) if type(key) is bool else key


def position(container, key):
    kind = "List" if a_list(container) else "String"
    if not whole(key):
        fail(kind + " index must be a whole number.")
    return int(key) if 0 <= key < len(container) else fail(kind + " index %s is out of range.", key)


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


def need(kind, value, complaint):
    return value if type(value) is kind else fail(complaint)


def cell(value):
    return need(Cell, value, "Operand must be a cell.")


def inherit(owner, parent):
    methods = need(Class, parent, "Superclass must be a class.").methods
    need(Class, owner, "Only classes can inherit.").methods.update(methods)


def add_method(name, owner, closure):
    if type(owner) is not Class or type(closure) is not Closure or not closure.sub.arity:
        fail("A method needs a class, and a closure that takes a receiver.")
    owner.methods[name] = closure


def bind(name, receiver, owner):
    method = need(Class, owner, "Superclass must be a class.").methods.get(name)
    return Bound(receiver, method) if method else fail("Undefined property '%s'.", name.encode())


def get_field(name, instance):
    fields = need(Instance, instance, "Only instances have properties.").fields
    return fields[name] if name in fields else bind(name, instance, instance.owner)


def set_field(name, instance, value):
    need(Instance, instance, "Only instances have fields.").fields[name] = value


# The ops that need only their operand, if they have one, and their inputs.
SIMPLE = {
    "push": lambda constant: constant,
    "pop": lambda value: None,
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
    "class": Class,
    "inherit": inherit,
    "method": add_method,
    "get_field": get_field,
    "set_field": set_field,
    "get_super": bind,
}


# Built-ins


def ieee(function):
    """Where Python raises an error, C gives a NaN or an infinity."""

    def apply(*numbers):
        x, *others = map(double, numbers)
        try:
            return function(x, *others)
        except (ValueError, OverflowError) as error:
            if type(error) is ValueError and x != 0:
                return math.nan
            if function is math.log:
                return -math.inf
            return math.copysign(math.inf, x) if others and others[0] % 2 == 1 else math.inf

    return apply


def filled(count, fill):
    return List([fill] * len(bounded(range(max(int(count), 0)))))


def is_count(value):
    if type(value) is float and 2**63 <= value < math.inf:
        raise TooBig
    return whole(value)


def remove(table, key):
    return (
        table.pop(key_of(key))[1] if key_of(key) in table else fail("The map has no key %s.", key)
    )


def parse(text):
    try:
        return float(text)
    except ValueError:
        return None


def loop_items(value):
    if a_map(value):
        return List(key for key, _ in value.values())
    text = need(bytes, value, "Only lists, maps and strings can be looped over.")
    parts = List(c.encode(errors="surrogateescape") for c in text.decode(errors="surrogateescape"))
    return text if len(parts) == len(text) else parts


def leave(code):
    raise Stop(f"(exit {int(code)})")


def between(low, high):
    return lambda value: whole(value) and low <= value <= high


def builtins(run):
    def write(stream, ending):
        return lambda value: stream.extend(show(value) + ending)

    def readline():
        line = run.input.readline()
        return line.removesuffix(b"\n").removesuffix(b"\r") if line else None

    def as_double(function):
        return lambda *arguments: float(function(*arguments))

    one, two = ("a number", (number,)), ("two numbers", (number, number))
    table = {
        "List": (filled, "a whole number and a value", (is_count, anything)),
        "len": (as_double(len), "a list, a map or a string", (sized,)),
        "push": (list.append, "a list and a value", (a_list, anything)),
        "pop": (list.pop, "a list that isn't empty", (lambda x: a_list(x) and x,)),
        "slice": (
            lambda items, start, end: List(items[int(start) : int(end)]),
            *("a list and two whole numbers", (a_list, whole, whole)),
        ),
        "sort": (run.sort, "a list and perhaps a function", (a_list, anything), 1),
        "Map": (Map, "", ()),
        "has": (lambda table, key: key_of(key) in table, "a map and a key", (a_map, anything)),
        "remove": (remove, "a map and a key", (a_map, anything)),
        "keys": (lambda table: List(key for key, _ in table.values()), "a map", (a_map,)),
        "(items)": (loop_items, "", (anything,)),
        "str": (show, "", (anything,)),
        "num": (parse, "a string", (string,)),
        "fixed": (
            lambda x, digits: b"%.*f" % (int(digits), double(x)),
            *("a number and a count of digits from 0 to 1100", (number, between(0, 1100))),
        ),
        "chr": (lambda x: bytes([int(x)]), "a whole number from 0 to 255", (between(0, 255),)),
        "ord": (as_double(ord), "a string of one byte", (lambda x: string(x) and len(x) == 1,)),
        "substr": (
            lambda text, start, end: text[int(start) : int(end)],
            *("a string and two whole numbers", (string, whole, whole)),
        ),
        "find": (
            lambda text, part, start=0: float(text.find(part, int(start))),
            *("two strings and perhaps a whole number", (string, string, whole), 1),
        ),
        "split": (
            lambda text, separator: List(text.split(separator)),
            *("a string and a separator that isn't empty", (string, lambda x: string(x) and x)),
        ),
        "join": (
            lambda parts, separator: bounded(separator.join(parts)),
            "a list of strings and a separator",
            (lambda parts: a_list(parts) and all(map(string, parts)), string),
        ),
        **{name: (ieee(getattr(math, name)), *one) for name in "sqrt exp log sin cos".split()},
        **{"floor": (ieee(floor), *one), "ceil": (ieee(ceil), *one), "abs": (ieee(abs), *one)},
        **{"pow": (ieee(math.pow), *two), "atan2": (ieee(math.atan2), *two)},
        **{"min": (min, *two), "max": (max, *two)},
        **{
            name: (as_double(bitwise(SIMPLE[name], "sh" in name)), "", (anything, anything))
            for name in ("band", "bor", "bxor", "shl", "shr")
        },
        "bnot": (as_double(bnot), "", (anything,)),
        "type": (lambda value: TYPE_NAMES[type(value)].encode(), "", (anything,)),
        "clock": (lambda: float(run.ops), "", ()),
        "args": (List, "", ()),
        "exit": (leave, "a whole number", (whole,)),
        "getc": (lambda: float((run.input.read(1) or [-1])[0]), "", ()),
        "readline": (readline, "", ()),
        "write": (write(run.output, b""), "", (anything,)),
        "print_error": (write(run.stderr, b"\n"), "", (anything,)),
    }
    return {name: Builtin(name, *entry) for name, entry in table.items()}


def check_count(fewest, most, given):
    if not fewest <= given <= most:
        fail(f"Expected {fewest if given < fewest else most} arguments but got {given}.")


class Frame:
    __slots__ = ("at", "captures", "code", "locals", "next", "stack", "sub", "tries")

    def __init__(self, closure, arguments, receivers=0):
        sub = self.sub = closure.sub
        check_count(sub.arity - receivers, sub.arity - receivers, len(arguments) - receivers)
        self.code, self.captures, self.stack, self.tries = sub.code, closure.captures, [], []
        self.locals = arguments + [None] * (len(sub.locals) - sub.arity)
        self.at = self.next = 0


class Run:
    def __init__(self, program, max_ops=math.inf, input=b""):
        self.max_ops, self.ops, self.input = max_ops, 0, io.BytesIO(input)
        self.output, self.stderr = bytearray(), bytearray()
        self.frames, self.nesting = [], 0
        self.globals = builtins(self)
        self.globals |= {sub.name: Closure(sub, []) for sub in program.subs if sub.is_global}

    def begin(self, callee, arguments):
        """Give the frame that a call needs, or else its result."""
        match callee:
            case Closure():
                return Frame(callee, arguments)
            case Bound(receiver, method):
                return Frame(method, [receiver, *arguments], 1)
            case Class(_, {"init": init}):
                return Frame(init, [Instance(callee), *arguments], 1)
            case Class():
                check_count(0, 0, len(arguments))
                return Instance(callee)
            case Builtin(name, function, expects, tests, optional):
                check_count(len(tests) - optional, len(tests), len(arguments))
                if not all(test(value) for test, value in zip(tests, arguments, strict=False)):
                    fail(f"{name}() expects {expects}.")
                return function(*arguments)
        fail("Can only call functions and classes.")

    def call(self, callee, *arguments):
        """Run a call to its end."""
        self.check_depth()
        floor, begun = len(self.frames), self.begin(callee, list(arguments))
        if type(begun) is not Frame:
            return begun
        self.frames.append(begun)
        while True:
            try:
                return self.execute(floor)
            except Stop as stop:
                self.unwind(stop, floor)

    def unwind(self, stop, floor):
        while len(self.frames) > floor:
            frame = self.frames[-1]
            if frame.tries and type(stop) is Throw:
                start, depth = frame.tries.pop()
                frame.stack[depth:] = [stop.value]
                frame.next = frame.code[start].operand
                if frame.next > frame.at or self.ops < self.max_ops:
                    return
                stop, frame.at = Stop(OP_LIMIT), start  # going back to a handler is a back edge
            stop.trace.append((frame.sub.name, frame.code[frame.at].line))
            self.frames.pop()
        raise stop

    def check_depth(self):
        if len(self.frames) + self.nesting >= MAX_DEPTH:
            fail("Stack overflow.")

    def check_limit(self):
        if self.ops >= self.max_ops:
            raise Stop(OP_LIMIT)

    def execute(self, floor):
        frames = self.frames
        while True:
            frame = frames[-1]
            if frame.next == len(frame.code):
                frame.stack.append(None)
            elif not self.step(frame):
                continue
            result = frames.pop().stack[-1]
            if len(frames) == floor:
                return result
            frames[-1].stack.append(result)

    def step(self, frame):
        """Run one op. True if the frame has ended, with its result on top of its stack."""
        instruction, stack = frame.code[frame.next], frame.stack
        op, operand, name = instruction.op, instruction.operand, instruction.op.name
        frame.at = frame.next
        frame.next += 1
        self.ops += 1
        if name == "load":
            stack.append(frame.locals[operand])
        elif name == "store":
            frame.locals[operand] = stack.pop()
        elif name in SIMPLE or name in CALLS:
            cut = len(stack) - (instruction.pops if op.repeats else op.pops)
            inputs, stack[cut:] = stack[cut:], ()
            if name in CALLS:
                return self.make_call(frame, name, operand, inputs)
            result = SIMPLE[name](operand, *inputs) if op.operand.value else SIMPLE[name](*inputs)
            if op.pushes:
                stack.append(result)
        elif name.endswith("_global"):
            if name != "store_global" and operand not in self.globals:
                fail("Undefined variable '%s'.", operand.encode())
            if name == "load_global":
                stack.append(self.globals[operand])
            else:
                self.globals[operand] = stack.pop()
        elif name.startswith("jump"):
            if name == "jump" or truthy(stack.pop()) == (name == "jump_if_true"):
                if operand <= frame.at:
                    self.check_limit()
                frame.next = operand
        elif name == "load_capture":
            stack.append(frame.captures[operand])
        elif name in ("dup", "over"):
            stack.append(stack[-1 if name == "dup" else -2])
        elif name == "swap":
            stack[-2:] = stack[-1], stack[-2]
        elif name == "try":
            frame.tries.append((frame.at, len(stack)))
        elif name == "end_try":
            frame.tries.pop()
        elif name == "throw":
            raise Throw(stack.pop())
        elif name == "print":
            self.output += show(stack.pop()) + b"\n"
            bounded(self.output)
        else:
            assert name == "ret", name
        return name == "ret"

    def make_call(self, frame, name, operand, inputs):
        self.check_limit()
        self.check_depth()
        callee, *arguments = inputs
        if name == "invoke":
            callee = get_field(operand[0], need(Instance, callee, "Only instances have methods."))
        elif name == "invoke_super":
            callee = bind(operand[0], callee, arguments.pop())
        begun = self.begin(callee, arguments)
        if type(begun) is not Frame:
            frame.stack.append(begun)
            return name == "tail_call"
        if name == "tail_call":
            self.frames.pop()
        self.frames.append(begun)
        return False

    def sort(self, items, *less):
        """A bottom-up merge sort. A guest can see the order of the comparisons."""

        def merge(left, right):
            merged = []
            while left and right:
                pair = right[0], left[0]
                first = self.call(*less, *pair) if less else SIMPLE["lt"](*pair)
                merged.append((right if truthy(first) else left).pop(0))
            return merged + left + right

        if self.nesting >= MAX_NESTING:
            fail("Stack overflow.")
        self.nesting += 1
        try:
            runs = [[item] for item in items] or [[]]
            while len(runs) > 1:
                runs = [merge(a, b) for a, b in zip(runs[::2], [*runs[1::2], []], strict=False)]
            items[:] = runs[0]
        finally:
            self.nesting -= 1


def run(program, max_ops=None, input=b""):
    state, error, trace = Run(program, math.inf if max_ops is None else max_ops, input), None, []
    gc.disable()  # it would scan a deep stack again and again
    try:
        state.call(Closure(program.subs[0], []))
    except Throw as throw:
        error, trace = show(throw.value), throw.trace
    except Stop as stop:
        error, trace = stop.value, stop.trace if stop.value == OP_LIMIT else []
    except RecursionError:
        raise TooBig from None
    finally:
        gc.enable()
    return Outcome(bytes(state.output), error, trace, state.ops, bytes(state.stderr))
