"""The native subset: what it computes, what it refuses, and its cache."""

import ctypes
import errno
import gc
import importlib.util
import mmap
import platform
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interp import VM, JitOptions
from interp.lowering import (
    U8,
    U32,
    Inline,
    Ptr,
    Struct,
    SubsetError,
    address,
    below,
    indirect,
    inline,
    libc,
    native,
)
from interp.lowering.engine import LOW
from interp.lowering.library import Library, contents, fingerprint, identity
from interp.lowering.module import Module
from interp.lowering.types import offset_of, size_of
from interp.machine import arena

WORDS = st.integers(-(2**63), 2**63 - 1)
ABSENT = None


class Record(Struct):
    tag: U8
    count: U32
    next: "Record"
    weight: float
    full: bool
    items: Inline[int]


@native
def arithmetic(a: int, b: int) -> int:
    return (a * b + (a ^ ~b) - (a >> 3 | b << 5) & -2) + max(a, b) - min(-(a >> 1), 7)


@native
def division(a: int, b: int) -> int:
    return a // b * 1000 + a % b


@native
def unsigned_less(a: int, b: int) -> bool:
    return below(a, b)


@inline
def bump(value: int, by: int = 2) -> int:
    return value + by


@native
def control(n: int) -> int:
    total, steps = 0, 1
    for index in range(n, 0, -3):
        if index % 2 == 0 and not 10 < index <= 20:
            continue
        total, steps = bump(steps), total + index
    while True:
        steps = steps // 2 if steps > 50 or n == 3 else bump(steps, -1)
        total += 1
        if steps < 5:
            break
    if ABSENT:
        return ABSENT.never_lowered()
    return total


@native
def floats(x: float, n: int) -> float:
    return -x / float(n) + float(int(x)) if x == x else 0.5


@native
def fill(record: Record, count: int) -> Record:
    record.tag, record.count, record.full = count + 256, count, count > 2
    record.weight *= 2.0
    for index in range(count):
        (record.items + index)[0] = index * index
    return record.next


@native
def pointers(n: int) -> int:
    return indirect(control, address(control))(n) + libc.strlen("four")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        functions = [arithmetic, division, unsigned_less, control, floats, fill, pointers]
        return Library("a test", lambda: functions)


@given(a=WORDS, b=WORDS)
def test_integers_are_pythons_wrapped_to_a_word(library, a, b):
    assert library[arithmetic](a, b) == ctypes.c_int64(arithmetic(a, b)).value
    assert library[unsigned_less](a, b) == (a % 2**64 < b % 2**64)


def test_division_truncates(library):
    assert [library[division](a, 2) for a in (7, -7)] == [3001, -3001]


def test_control_flow_and_floats_are_pythons(library):
    assert [library[control](n) for n in range(60)] == [control(n) for n in range(60)]
    for x in (2.75, -1e9, float("nan")):
        assert library[floats](x, 3) == floats(x, 3)


def test_function_pointers_and_libc(library):
    assert library[pointers](9) == control(9) + 4


def test_both_sides_see_one_struct(library):
    offsets = [offset_of(Record, name) for name in ("count", "next", "full", "items")]
    assert (offsets, size_of(Record)) == ([4, 8, 24, 32], 32)
    memory = ctypes.create_string_buffer(64)
    record = Record(ctypes.addressof(memory))
    record.weight, record.next = 1.25, record + 1
    assert library[fill](record, 3) == record + 1 > record
    assert (record.tag, record.count, record.full, record.weight) == (3, 3, True, 2.5)
    assert [record.items[index] for index in range(4)] == [0, 1, 4, 0]
    assert record.items + 1 == Ptr[int](address(record) + 40)


HEAD = """\
from types import SimpleNamespace
from interp.lowering import *
class Thing(Struct):
    movable = True
    size: int
    items: Inline[int]
@native(collects=True)
def collect() -> int: return 0
@native
def items_of(thing: Thing) -> Ptr[int]: return thing.items
module = SimpleNamespace(collect=collect)
"""


def lower(tmp_path, source):
    path = tmp_path / "sample.py"
    path.write_text(HEAD + source + "\n")
    spec = importlib.util.spec_from_file_location("sample", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return Module(()).lower([module.f])


def function(body, marks="(collects=True)"):
    head = f"@native{marks}\ndef f(n: int, v: Value, t: Thing, roots: Ptr[Value]) -> int:"
    return "\n    ".join([head, *body.split("\n")])


def assert_refused(tmp_path, source, reason):
    """At the line that is marked `#!`."""
    line = (HEAD + source).partition("#!")[0].count("\n") + 1
    with pytest.raises(SubsetError) as refusal:
        lower(tmp_path, source)
    assert str(refusal.value).startswith(f"{tmp_path / 'sample.py'}:{line}: ")
    assert reason in str(refusal.value)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("x = [n]  #!", "outside the native subset"),
        ("assert n  #!", "Assert statement is outside"),
        ("return n is n  #!", "outside the native subset"),
        ("return n + 1.0  #!", "no Add for"),
        ("return n / 2  #!", "no Div for"),
        ("n = 1\nn = 1.0  #!", "expected <class 'int'>"),
        ("return abs(n)  #!", "`abs` is not a native function"),
        ("return missing  #!", "'missing' is not defined"),
        ("return 1 // 0  #!", "by zero"),
        ("n = 0\nt.colour += 1  #!", "has no field `colour`"),
        ("n = x  #!\nx = 1", "`x` is read before it is set"),
        ("a, b = n, n, n  #!", "differ in length"),
        ("return collect(n)  #!", "takes 0 arguments"),
        ("for x in roots:  #!\n    pass", "runs over a `range`"),
        ("for x in range(0, 9, n):  #!\n    pass", "is a constant"),
    ],
)
def test_what_is_outside_the_subset_is_refused_with_its_line(tmp_path, body, reason):
    assert_refused(tmp_path, function(body), reason)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("@native  #!\ndef f(n: list) -> None: pass", "is not a native type"),
        ("@native  #!\ndef f(n: int): pass", "the result needs a type"),
        ("@native\ndef f(n: int) -> int:  #!\n    if n: return 1", "can end without returning"),
        (function("return collect()  #!", ""), "must be marked `collects`"),
    ],
)
def test_a_bad_signature_is_refused(tmp_path, source, reason):
    assert_refused(tmp_path, source, reason)


@pytest.mark.parametrize(
    "body",
    [
        "collect()\nreturn v  #!",
        "collect()\nreturn t.size  #!",
        "t.size = collect()  #!",
        "return roots[0] + collect()  #!",
        "if n:\n    collect()\nreturn v  #!",
        "while n:\n    n = t.size  #!\n    collect()",
        "while n:\n    n = t.size  #!\n    module.collect()",
        "inside = t.items\ncollect()\nreturn inside[0]  #!",
        "inside = items_of(t) + 1\ncollect()\nreturn inside[0]  #!",
    ],
)
def test_a_reference_held_across_a_collection_is_refused(tmp_path, body):
    assert_refused(tmp_path, function(body), "across a call that may collect")


@pytest.mark.parametrize(
    "body",
    [
        "roots[0] = v\ncollect()\nv = roots[0]\nreturn v",
        "size = t.size\nreturn size + collect()",
        "if n:\n    return collect()\nreturn v",
    ],
)
def test_a_reference_that_is_reloaded_or_done_with_is_accepted(tmp_path, body):
    assert '@"sample.collect"()' in lower(tmp_path, function(body))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "interp"


def test_a_cached_library_is_not_built_again(cache):
    Library("once", lambda: [control])
    assert Library("once", pytest.fail)[control](9) == control(9)
    assert [file.name for file in cache.iterdir()] == ["once"]


def test_code_lasts_as_long_as_its_callable_and_can_be_freed_from_a_cycle(cache):
    cycle = [Library("inlined_call", lambda: [control])[control]]
    cycle.append(cycle)
    engine = weakref.ref(cycle[0].engine)
    gc.collect()
    assert cycle[0](9) == control(9)
    del cycle
    gc.collect()
    assert engine() is None


def test_the_fingerprint_follows_the_sources(tmp_path):
    source = tmp_path / "a.py"
    source.write_text("one")
    first = fingerprint([source])
    assert first == fingerprint([source]) != fingerprint([source], "another fact")
    source.write_text("two")
    assert fingerprint([source]) != first


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("/_version.py", b"0.", b"1.", True),
        ("/cpuinfo", b"\nflags", b"\nflags more", True),
        ("/cpuinfo", b"\nmodel", b"\nmodel 2", True),
        ("/cpuinfo", b"\ncpu MHz", b"\ncpu MHz 1", False),
    ],
)
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the lines are those of x86-64")
def test_the_fingerprint_follows_llvm_and_the_cpu(monkeypatch, file, old, new, matters):
    def edited(path, *most):
        return contents(path, *most).replace(old, new if path.endswith(file) else old)

    before = identity()
    monkeypatch.setattr("interp.lowering.library.contents", edited)
    assert (identity.__wrapped__() != before) == matters


def test_the_arena_gives_zeroed_memory_even_when_low_addresses_run_out(monkeypatch):
    def without_low(file, size, flags, real=mmap.mmap):
        if flags & LOW:
            raise OSError(errno.ENOMEM, "")
        return real(file, size, flags)

    memory = arena.Arena()
    small = [memory.allocate(size) for size in (1, 8, 20)]
    assert [at - small[0] for at in small] == [0, 8, 16] and (small[0] < 2**31 or not LOW)
    monkeypatch.setattr(mmap, "mmap", without_low)
    assert not any(ctypes.string_at(memory.allocate(3 * arena.CHUNK), 3 * arena.CHUNK))
    with VM(jit=JitOptions(eager=True)) as vm:
        vm.run("fun fib(n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }")
        assert vm.call("fib", 15) == 610 and vm.jit.compilations
