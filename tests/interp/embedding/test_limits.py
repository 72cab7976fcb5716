"""Limits hold in both tiers and inside built-ins, can't be caught, and leave the VM usable."""

import io
import os
import signal
import threading

import pytest

from interp import VM, CompileError, Interrupted, LimitError
from interp.bytecode import source_files
from jit.options import JitOptions

JITS = [False, JitOptions(strict=True), JitOptions(strict=True, eager=True)]
tiers = pytest.mark.parametrize("jit", JITS, ids=["interpreted", "jit", "eager"])
SPIN = "while (true) try { while (true) {} } catch (e) {}"
HUGE = "var x = [1]; for (var i = 0; i < 60; i = i + 1) x = [x, x];"  # its text would never end


def stopped(vm, source):
    with pytest.raises(LimitError) as caught:
        vm.run(source)
    assert vm.call("len", [1, 2]) == 2
    return caught.value


def test_the_op_limit_stops_at_the_same_place_in_every_tier():
    source = "var n = 0; fun f() { n = n + 1; }\nwhile (true) try { f(); } catch (e) {}"
    places = set()
    for jit in JITS:
        with VM(jit=jit, max_ops=1_000_003) as vm:
            error = stopped(vm, source)
            places.add((error.limit, tuple(error.traceback), vm["n"], vm.ops))
    assert len(places) == 1 and places.pop()[0] == "max_ops"


@tiers
def test_each_call_gets_the_op_limit_afresh_but_nested_calls_share_it(jit):
    with VM(jit=jit, max_ops=2000) as vm:
        vm.run("fun work() { for (var i = 0; i < 100; i = i + 1) {} }")
        vm.register("twenty", lambda: [vm.call("work") for _ in range(20)])
        for _ in range(20):
            vm.call("work")
        error = stopped(vm, "try { twenty(); } catch (e) {}")
    assert [frame.name for frame in error.traceback] == ["work", "script"]


@tiers
@pytest.mark.parametrize(
    "source",
    [
        SPIN,
        "fun f(n) { if (n > 0) { f(n - 1); f(n - 1); } } f(99);",
        "fun less(a, b) { while (true) {} } sort([1, 2], less);",
        HUGE + "try { str(x); } catch (e) {}",
        "while (true) getc();",
    ],
)
def test_the_time_limit(jit, source):
    with VM(jit=jit, timeout=0.05) as vm:
        assert stopped(vm, source).limit == "timeout"


def test_a_host_function_cannot_swallow_the_time_limit():
    def swallow():
        with pytest.raises(LimitError):
            vm.run(SPIN)

    with VM(timeout=0.05) as vm:
        vm.register("swallow", swallow)
        assert stopped(vm, "swallow();").limit == "timeout"


@tiers
@pytest.mark.parametrize(
    "work",
    [
        "var x; while (true) x = [x];",
        'var s = "ab"; while (true) s = s + s;',
        "var m = Map(); while (true) m[len(m)] = 1;",
        "List(1000000000, 0);",
        HUGE + "str(x);",
        "readline();",
        "big();",
    ],
)
def test_the_heap_limit(jit, work):
    with VM(jit=jit, max_heap=1 << 20, stdin=b"x" * (2 << 20)) as vm:
        vm.register("big", lambda: "x" * (2 << 20))
        assert stopped(vm, f"try {{ {work} }} catch (e) {{}}").limit == "max_heap"
        vm.run("var again = List(50000, 0);")


def test_the_host_can_recover_a_heap_that_a_global_has_filled():
    with VM(max_heap=1 << 20) as vm:
        with pytest.raises(LimitError):
            vm.run("var x; while (true) x = [x];")
        vm["x"] = None
        assert vm.call("len", list(range(50_000))) == 50_000


def test_values_from_the_host_are_collected_though_no_guest_code_runs():
    with VM(max_heap=1 << 20) as vm:
        for n in range(100):
            vm["x"] = [str(n) * 100_000, "y" * 20_000]
        assert vm["x"][0] == "99" * 100_000
        with pytest.raises(LimitError):
            vm["x"] = "x" * (2 << 20)


@tiers
def test_another_thread_can_interrupt(jit):
    with VM(jit=jit) as vm:
        vm.interrupt()  # nothing is running, so this is forgotten
        timer = threading.Timer(0.05, vm.interrupt)
        vm.register("begin", timer.start)
        with pytest.raises(Interrupted):
            vm.run("begin();" + SPIN)
        timer.join()
        assert vm.call("len", "ab") == 2


@pytest.mark.parametrize("source", [SPIN, "while (true) getc();", "wait();"])
def test_ctrl_c_stops_an_embedded_run(source):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    try:
        with VM() as vm:
            vm["begin"], vm["wait"] = timer.start, threading.Event().wait
            with pytest.raises(KeyboardInterrupt):
                vm.run("begin();" + source)
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            assert vm.call("len", "ab") == 2
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("limit", [{"max_ops": -1}, {"timeout": 0}, {"max_heap": 0}])
def test_a_senseless_limit_is_refused(limit):
    with pytest.raises(ValueError, match=next(iter(limit))):
        VM(**limit)


def test_a_huge_source_is_refused_before_it_is_all_read(monkeypatch):
    monkeypatch.setattr(source_files, "MAX_SOURCE", 1 << 20)
    stream = io.BytesIO(b" " * (2 << 20))
    with pytest.raises(CompileError, match="limit of 1 MiB"):
        source_files.read_stream(stream, "huge.lox")
    assert stream.read()


def test_the_time_limit_ends_num_part_of_the_way_through():
    with VM(timeout=0.05) as vm:
        vm["text"], vm["finished"] = "1" * (16 << 20) + "x", False
        with pytest.raises(LimitError):
            vm.run("while (true) { finished = false; num(text); finished = true; }")
        assert vm["finished"] is False
