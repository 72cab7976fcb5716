"""The built-ins."""

import math
from functools import partial

from tests.fuzz.reference import coroutines, threads
from tests.fuzz.reference.operations import SIMPLE, bitwise, bnot, ceil, double, floor, key_of
from tests.fuzz.reference.values import (
    TYPE_NAMES,
    Builtin,
    Coroutine,
    List,
    Map,
    Stop,
    TooBig,
    a_channel,
    a_function,
    a_list,
    a_map,
    a_thread,
    anything,
    bounded,
    fail,
    need,
    number,
    show,
    sized,
    string,
    whole,
)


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
        table.pop(key_of(key))[1] if key_of(key) in table else fail("The map has no key %1.", key)
    )


def parse(text):
    try:
        return float(text)
    except ValueError:
        return None


def loop_items(value):
    if type(value) is Coroutine or a_channel(value):
        return List()
    if a_map(value):
        return List(key for key, _ in value.values())
    text = need(
        bytes, value, "Only lists, maps, strings, coroutines and channels can be looped over."
    )
    parts = List(c.encode(errors="surrogateescape") for c in text.decode(errors="surrogateescape"))
    return text if len(parts) == len(text) else parts


def more(run, items, source):
    if not a_channel(source):
        return coroutines.refill(run, items, source)
    taken = threads.take(run, source)
    items[:] = taken or items
    return bool(taken)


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
        "(more)": (partial(more, run), "", (anything, anything)),
        "Coroutine": (coroutines.coroutine, "", (anything,)),
        "status": (coroutines.status, "", (anything,)),
        "resume": (partial(coroutines.resume, run), "", (anything, anything), 1),
        "yield": (partial(coroutines.suspend, run), "", (anything,), 1),
        "spawn": (
            partial(threads.spawn, run),
            *("a function, and then its arguments", (a_function, *[anything] * 254), 254),
        ),
        "wait": (partial(threads.wait, run), "a thread", (a_thread,)),
        "Channel": (
            partial(threads.new_channel, run),
            *("a capacity that is a whole number, and not negative", (between(0, math.inf),), 1),
        ),
        "send": (partial(threads.send, run), "a channel and a value", (a_channel, anything)),
        "receive": (partial(threads.receive, run), "a channel", (a_channel,)),
        "close": (threads.close, "a channel", (a_channel,)),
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
        "read_all": (run.input.read, "", ()),
        "write_error": (write(run.stderr, b""), "", (anything,)),
        "write": (write(run.output, b""), "", (anything,)),
        "print_error": (write(run.stderr, b"\n"), "", (anything,)),
    }
    return {name: Builtin(name, *entry) for name, entry in table.items()}
