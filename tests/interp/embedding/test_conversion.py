"""Copies between Python and the guest, and the short way that a plain call takes."""

import collections
import dataclasses
import decimal
import enum
import gc
import io
import math
import re
import signal
import sys
import threading
import time
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Optional

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interp import VM, GuestError, HeapOptions, Interrupted, LimitError, Symbol, UsageError

TINY = HeapOptions(nursery=32 << 10, largest_nursery=32 << 10, tlab=1024)
PRELUDE = """
fun same(x) { return x; }
fun first(x) { return x[0]; }
fun apply(f, x) { return f(x); }
fun square(x) { return x * x; }
"""


def open_vm(**options):
    vm = VM(**{"jit": False, "heap": TINY} | options)
    vm.run(PRELUDE)
    return vm


@pytest.fixture(scope="module")
def vm():
    with open_vm() as vm:
        yield vm


@dataclasses.dataclass
class Item:
    name: object
    rest: object = None


@attrs.define
class Order:
    items: list


class Level(enum.IntEnum):
    HIGH = 3


class Name(str):
    def __str__(self):
        return "not this"


texts = st.binary(max_size=12).map(lambda data: data.decode(errors="surrogateescape"))
leaves = st.none() | st.booleans() | st.floats() | texts | st.integers() | st.integers(2**62, 2**99)
keys = texts | st.integers()
data = st.recursive(leaves, lambda it: st.lists(it) | st.dictionaries(keys, it), max_leaves=12)


@settings(max_examples=40)
@given(data)
def test_plain_data_comes_back_the_same(vm, value):
    assert repr(vm.call("same", value)) == repr(value)
    assert repr(vm.call("apply", lambda it: it, value)) == repr(value)


def test_a_map_of_any_size_can_be_searched_and_grown(vm):
    vm.run('fun grow(m) { m["new"] = 0; var n = 0; for (var k in m) n += m[k]; return n; }')
    for size in range(70):
        assert vm.call("grow", {f"k{n}": n for n in range(size)}) == sum(range(size))


def test_one_string_in_many_slots_comes_back_once(vm):
    vm.run('var a = join(List(300, "a"), ""); a + "b"; var rope = a + "c" + a;')
    copies = vm.eval("List(3, rope)")
    assert copies[0] == "a" * 300 + "c" + "a" * 300 and copies[0] is copies[2]


def test_other_types_become_plain_data(vm):
    moved = collections.OrderedDict(a=1, b=2)
    moved.move_to_end("a")
    cases = [
        (Order([Item("tea", {3, 1, 2})]), {"items": [{"name": "tea", "rest": [1, 2, 3]}]}),
        (frozenset("ba"), ["a", "b"]),
        (types.MappingProxyType({Level.HIGH: range(2)}), {3: [0, 1]}),
        (collections.deque([Name("x"), collections.UserString("ab")]), ["x", "ab"]),
        (collections.namedtuple("Pair", "a b")(bytearray(b"a"), memoryview(b"b")), ["a", "b"]),
        (moved, {"b": 2, "a": 1}),
        ([Symbol("s")], [Symbol("s")]),
    ]
    for value, expected in cases:
        assert repr(vm.call("same", value)) == repr(expected)
    assert set(vm.call("same", {1, "a"})) == {1, "a"}


def test_records_keep_cycles_sharing_and_depth(vm):
    ring = chain = Item(0)
    for n in range(3000):
        chain = Item(n, chain)
    ring.rest = ring
    one, two, chain = vm.call("same", [ring, ring, chain])
    for _ in range(3000):
        chain = chain["rest"]
    assert one is two is one["rest"] is chain


def test_the_most_specific_hook_converts():
    hooks = {object: repr, enum.Enum: lambda it: it.name, decimal.Decimal: lambda it: {float(it)}}
    hooks[collections.abc.Set] = len
    with open_vm(convert=hooks) as vm:
        values = [1j, Level.HIGH, decimal.Decimal("2.5"), Item(1)]
        assert vm.call("same", values) == ["1j", "HIGH", 1, {"name": 1, "rest": None}]


def test_a_hook_may_call_the_guest_and_collect():
    def hook(number):
        vm.collect()
        return vm.call("same", [number.imag])

    with open_vm(convert={complex: hook}) as vm:
        assert vm.call("same", ["a" * 9, 1j, {"b": 2j}]) == ["a" * 9, [1], {"b": [2]}]


def test_a_hook_that_closes_the_vm_ends_the_call():
    vm = open_vm(convert={complex: lambda _: vm.close()})
    for argument in (1j, 1):
        with pytest.raises(UsageError, match="closed"):
            vm.call("same", argument)


@pytest.mark.parametrize("hooks", [[1], {int: str}, {complex: 1}, {"complex": str}])
def test_bad_hooks_are_refused(hooks):
    with pytest.raises((TypeError, ValueError), match="^convert"):
        VM(convert=hooks)


def test_what_never_ends_is_refused():
    class Endless(collections.UserList):
        def __iter__(self):
            return iter([Endless()] * 100)

    with open_vm(convert={complex: lambda it: it + 1}, max_heap=1 << 18) as vm:
        with pytest.raises(TypeError, match="never gives plain data"):
            vm.call("same", 1j)
        for value in range(10**15), Endless(), ["x" * 1000] * 1000:
            with pytest.raises(LimitError, match="Out of memory"):
                vm.call("same", value)
        assert vm.call("same", [[1]]) == [[1]]


@pytest.mark.parametrize(
    ("bad", "error"),
    [(1j, TypeError), ({math.nan: 1}, ValueError), ("\ud800", UnicodeEncodeError)],
)
def test_an_error_has_the_path_to_the_value(vm, bad, error):
    value = {"fine": [1], "order": Order([Item("a"), Item(bad)])}
    path = "['order'].items[1].name"
    with pytest.raises(error, match=re.escape("arguments[1]" + path)):
        vm.call("apply", None, value)
    with pytest.raises(error, match=re.escape("config" + path)):
        vm["config"] = value
    with pytest.raises(GuestError, match=re.escape("result" + path)):
        vm.call("apply", lambda _: value, 0)


def test_paths_to_a_key_to_a_deep_value_and_to_a_hooks_error(vm):
    with pytest.raises(TypeError, match=r"complex, at arguments\[0\]\[0\]\.keys\(\)$"):
        vm.call("same", [{1j: 1}])
    deep = 1j
    for _ in range(1020):
        deep = [deep]
    with pytest.raises(TypeError, match=r"\[0\] \(and 1,000 more steps\) \[0\]"):
        vm.call("same", deep)
    with open_vm(convert={complex: float}) as other, pytest.raises(TypeError) as caught:
        other["x"] = {"a": [1j]}
    assert caught.value.__notes__ == ["This was in converting x['a'][0] for the guest."]


def test_numbers_arrive_as_doubles_on_request(vm):
    with pytest.raises(GuestError, match="overflow"):
        vm.call("square", 2**40)
    with open_vm(doubles=True) as vm:
        assert vm.call("square", 2**40) == 2.0**80
        exact = [0, -1, 2**53, -(2**63), 2**63, 3 << 900, Level.HIGH]
        assert repr(vm.call("same", [*exact, True])) == repr([*map(float, exact), True])
        assert repr(vm.call("apply", lambda _: {1: 2}, 0)) == "{1.0: 2.0}"
        for inexact in 2**53 + 1, -(2**63) + 1, 2**64 + 1, 2**1024:
            with pytest.raises(ValueError, match=r"no double is exactly .*arguments\[0\]\[0\]"):
                vm.call("same", [inexact])


def test_annotated_parameters_get_ints_on_request(vm):
    def show(
        a: int,
        b: "Optional[int]",  # noqa: UP045
        c: int | float,
        d: dict[int, list[Annotated[int, ""]]],
        e: "Unknown",  # noqa: F821
        *rest: int,
    ):
        return repr((a, b, c, d, e, rest))

    class Shelf:
        def at(self, index: int):
            return "abc"[index]

    call = "show(1, 2, 3, {4: [5]}, 6, 7, 8)"
    vm.register("show", show)
    assert vm.eval(call) == "(1.0, 2.0, 3.0, {4.0: [5.0]}, 6.0, (7.0, 8.0))"
    with open_vm(annotations=True) as vm:
        vm.register("show", show)
        vm["at"], vm["most"] = Shelf().at, max
        assert vm.eval(call) == "(1, 2, 3.0, {4: [5]}, 6.0, (7, 8))"
        assert vm.eval('[at(1), most(1, 2), show("a", nil, 0.5, nil, nil)]')[:2] == ["b", 2]
        with pytest.raises(GuestError, match="'index' takes whole numbers, not 1.5"):
            vm.eval("at(1.5)")


Tree = int | list["Tree"] | dict[str, "Tree"]


@pytest.mark.parametrize(
    ("hint", "given", "expected"),
    [
        (list[int] | list[float], "[1.5, 2]", [1.5, 2.0]),
        (list[int] | float, "[2]", [2]),
        (int | Any, "1.5", 1.5),
        (int | str, "2", 2),
        ("int | Unknown[str]", "2", 2),
        ("list[int | Unknown] | None", "[2, nil]", [2, None]),
        ("Tree", '[1, {"a": [2]}]', [1, {"a": [2]}]),
        ("no such thing", "2", 2.0),
    ],
)
def test_what_an_annotation_asks_for(hint, given, expected):
    def show(it):
        return repr(it)

    show.__annotations__ = {"it": hint}
    with open_vm(annotations=True) as vm:
        vm["show"] = show
        assert vm.eval(f"show({given})") == repr(expected)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_lazy_annotations_may_name_what_only_a_type_checker_knows():
    scope = {}
    exec("type Id = int\ndef f(a: Id, b: int | Missing) -> Missing: return repr((a, b))", scope)
    with open_vm(annotations=True) as vm:
        vm["f"] = scope["f"]
        assert vm.eval("f(1, 2)") == "(1, 2)"


def test_a_time_limit_ends_a_conversion_between_two_hooks():
    def slow(number):
        hooked.append(time.sleep(0.01))
        return 0

    hooked = []
    with open_vm(convert={complex: slow}) as vm:
        vm["numbers"] = lambda: [complex(n) for n in range(10_000)]
        with vm.limits(timeout=0.05), pytest.raises(LimitError):
            vm.eval("numbers()")
        assert len(hooked) < 10_000
        vm.interrupt()
        vm["one"] = 1j  # which is no call, so the interrupt goes on waiting for one
        with pytest.raises(Interrupted):
            vm.eval("same(one)")


def test_strings_that_share_their_bytes_are_copied_within_the_limits():
    with open_vm(max_heap=8 << 20) as vm:
        vm.run("""var s = "x"; for (var i = 0; i < 20; i += 1) s += s;
        fun ends(n) {
          var all = [];
          for (var i = 0; i < n; i += 1) push(all, substr(s, i, len(s)));
          return all;
        }""")
        assert len(vm.call("ends", 20)) == 20
        with pytest.raises(LimitError, match="Out of memory"):
            vm.call("ends", 1500)


def test_a_values_text_is_whole_or_an_error():
    with open_vm(max_heap=1 << 20) as vm:
        vm.run("var small = [1, 2]; var huge; for (var i = 0; i < 40; i += 1) huge = [huge, huge];")
        vm.interrupt()
        assert str(vm.handle("small")) == "[1, 2]" and vm.clear_interrupt()
        with pytest.raises(LimitError, match="Out of memory"):
            str(vm.handle("huge"))


def test_no_reference_is_kept_or_lost():
    with open_vm() as vm, open_vm() as other:
        vm.register("host", lambda it: it)
        vm.run("fun relay(x) { return host(x); } var odd = {true: [1], 1: [2], [3]: same};")
        text, big, handle = "é" * 9 + "\udcff", 7**80, vm["same"]
        inner = {text: big, "f": 1.5, "h": handle, "n": None, "r": Item(True)}
        good, bad = [inner, (inner, b"x")], [[text, 1j], [inner, "\ud800"], [other["same"]]]

        def work():
            vm.call("relay", good), vm.call("same", big), vm.call(handle, text), vm["odd"]
            for each in bad:
                with pytest.raises((TypeError, ValueError, UsageError)):
                    vm.call("same", each)

        def census():
            gc.collect()
            things = text, big, handle, handle._cell, inner, good, *bad, vm._bridge, False
            return [*map(sys.getrefcount, (*things, handle._converter))], sys.getrefcount(None)

        work()
        (before, nones), blocks = census(), sys.getallocatedblocks()
        for _ in range(300):
            work()
        after, later_nones = census()
        assert after == before and abs(later_nones - nones) < 100
        assert sys.getallocatedblocks() - blocks < 150


def test_a_copy_that_fails_half_way_frees_what_it_made(vm, monkeypatch):
    vm.run('var wide = [List(20000, 0.5), {"a": "b" + "c", "f": same}];')
    monkeypatch.setattr(vm._bridge.converter, "root", lambda value: 1 / 0)
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)
    tracemalloc.start()
    with pytest.raises(ZeroDivisionError):
        vm["wide"]
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 50_000 and peak > 400_000 and gc.isenabled()


def test_guest_threads_convert_while_others_collect():
    turn = threading.Lock()

    def hook(number):
        with turn:  # its holder may be waiting for a collection, which mustn't wait for this
            return [number.imag]

    def host(f, items):
        with turn:
            return [f(items), 1j, {"k": "v" * 50}]

    with open_vm(convert={complex: hook}, timeout=60) as vm:
        vm.register("host", host)
        vm.run("""
        fun work(n) {
          var sum = 0;
          for (var i = 0; i < 150; i += 1) {
            var got = host(fun (x) { List(900, 0); return x; }, [n, {"a": List(40, i)}]);
            sum += got[0][0] + got[0][1]["a"][39] + got[1][0];
          }
          return sum;
        }
        fun both(a, b) { return [work(0), wait(a), wait(b)]; }
        """)
        assert vm.eval("both(spawn(work, 1), spawn(work, 2))") == [
            150 * (n + 1) + sum(range(150)) for n in range(3)
        ]
        assert vm.heap_statistics().minor_collections > 20


# The short way


def quickly(vm, name, *arguments):
    """Makes sure that the call takes it."""
    vm._cell(name), vm.call("same", 0)
    result = vm._bridge.call_quickly(name, arguments)
    assert result is not vm._bridge
    return result


def test_a_quick_call_ends_as_any_other():
    with open_vm(stdout=(out := io.StringIO())) as vm:
        vm.register("stop", vm.interrupt)
        vm.run("fun say(x) { print x; return [x]; } fun spin() { stop(); while (true) {} }")
        vm.run("fun apart(x) { return wait(spawn(say, x)); }")
        assert quickly(vm, "same", {"a": [1]}) == {"a": [1]}
        assert quickly(vm, "say", "hi") == ["hi"] and out.getvalue() == "hi\n"
        with pytest.raises(GuestError, match=r"out of range.\n\[line 3\] in first"):
            quickly(vm, "first", [])
        with pytest.raises(Interrupted):
            quickly(vm, "spin")
        assert quickly(vm, "apart", 1) == [1] == vm.call("apart", 1)
        assert out.getvalue() == "hi\n1\n1\n"


def test_a_quick_call_claims_the_vm_and_can_be_interrupted():
    def meddle():
        while not vm._bridge.row:
            pass
        try:
            vm.call("same", 1)
        finally:
            vm.interrupt()

    with open_vm() as vm, ThreadPoolExecutor(1) as pool:
        vm.run("fun spin() { while (true) {} }")
        vm._cell("spin"), vm.call("same", 0)
        meddling = pool.submit(meddle)
        with pytest.raises(Interrupted):
            vm._bridge.call_quickly("spin", ())
        assert "in use on another thread" in str(meddling.exception())


def test_a_quick_call_heeds_a_signal_an_earlier_interrupt_and_a_new_limit():
    before = signal.signal(signal.SIGVTALRM, lambda *_: 1 / 0)
    with open_vm() as vm:
        vm.run("fun spin() { while (true) {} }")
        try:
            with pytest.raises(ZeroDivisionError):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
                quickly(vm, "spin")
        finally:
            signal.signal(signal.SIGVTALRM, before)
        quickly(vm, "same", 1), vm.interrupt()
        with pytest.raises(Interrupted):
            vm.call("spin")
        quickly(vm, "same", 1)
        vm.timeout = 0.02
        with pytest.raises(LimitError):
            vm.call("spin")


def test_what_changes_between_quick_calls_is_seen():
    vm = open_vm()
    assert quickly(vm, "square", 3) == 9
    vm.run("fun square(x) { return 0; }")
    assert [vm.call("square", 3), vm.call("square", 3)] == [0, 0]
    del vm["square"]
    vm.call("same", 0)
    with pytest.raises(KeyError):
        vm.call("square", 3)
    with pytest.raises(TypeError, match="at most 255"):
        vm.call("same", *range(256))
    vm.close()
    with pytest.raises(UsageError, match="closed"):
        vm.call("same", 0)


@pytest.mark.parametrize("limit", [{"max_ops": 1000}, {"timeout": 0.02}])
def test_limits_hold_for_every_call(limit):
    with VM(jit=False, **limit) as vm:
        vm.load("fun spin() { while (true) {} }")()
        for _ in range(3):
            with pytest.raises(LimitError):
                vm.call("spin")
