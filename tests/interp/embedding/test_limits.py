"""Limits hold in both tiers and inside built-ins, can't be caught, and leave the VM usable."""

import io
import os
import pickle
import signal
import sys
import threading

import pytest

from interp import VM, CompileError, Error, GuestError, Interrupted, LimitError, UsageError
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
        timer = threading.Timer(0.05, vm.interrupt)
        vm.register("begin", timer.start)
        with pytest.raises(Interrupted):
            vm.run("begin();" + SPIN)
        timer.join()
        assert vm.call("len", "ab") == 2


def test_an_interrupt_between_calls_stops_the_next_one_unless_it_is_cleared():
    with VM() as vm:
        vm.run("var ran = false; fun f() { ran = true; }")
        vm.interrupt()
        with pytest.raises(Interrupted):
            vm.call("f")
        assert vm["ran"] is False and not vm.clear_interrupt()
        vm.interrupt()
        assert vm.clear_interrupt()
        vm.call("f")
        assert vm["ran"] is True


@tiers
@pytest.mark.parametrize("work", ["s == t", "s < t", "m[t]", "find(s, z)"])
def test_an_interrupt_stops_a_long_row_of_returns(jit, work):
    source = f"""
        var s = "x"; for (var i = 0; i < 24; i = i + 1) s = s + s;
        var t = substr(s + "y", 0, -1); var z = "z"; var m = Map(); m[s] = 1;
        find(s, z); find(t, z); var left = 0;
        fun f(n) {{ if (n == 0) return bottom(); f(n - 1); left = n; return {work}; }}
    """
    with VM(jit=jit) as vm:
        vm["bottom"] = bool
        vm.run(source + "f(3); f(3); f(3);")
        vm["bottom"] = threading.Timer(0.02, vm.interrupt).start
        with pytest.raises(Interrupted):
            vm.call("f", 20_000.0)
        assert vm["left"] < 20_000


@pytest.mark.parametrize("work", ["List(400000000, nil)", "join(parts, gap)"])
def test_the_time_limit_ends_a_built_in_that_fills_much_memory(work):
    with VM(max_heap=4 << 30) as vm:
        vm.run('var parts = List(1000000, ""); var gap = join(List(2000, "x"), ""); var made;')
        vm.timeout = 0.02
        assert stopped(vm, f"made = {work};").limit == "timeout" and vm["made"] is None
        vm.collect()


@tiers
def test_limits_can_be_changed_and_set_for_one_call(jit):
    def limit_met(*call):
        with pytest.raises(LimitError) as caught:
            vm.call(*call)
        return caught.value.message

    with VM(jit=jit, max_ops=sys.maxsize, max_heap=1 << 20) as vm:
        vm.run("fun count(n) { var x; for (var i = 0; i < n; i = i + 1) x = [x]; return n; }")
        vm.run("fun spin() { while (true) {} }")
        assert limit_met("count", 1e6) == "Out of memory."
        vm.max_heap, vm.max_ops = 64 << 20, None
        assert vm.call("count", 1e6) == 1e6
        for limit, call, message in [
            ({"max_ops": 1000}, ("count", 1e6), "Op limit of 1000 reached."),
            ({"timeout": 0.02}, ("spin",), "Time limit of 0.02 s reached."),
            ({"max_heap": 1 << 20}, ("count", 1e6), "Out of memory."),
        ]:
            with vm.limits(**limit):
                assert limit_met(*call) == message
            assert (vm.max_ops, vm.timeout, vm.max_heap) == (None, None, 64 << 20)
            assert vm.call("count", 1e6) == 1e6
        vm.timeout = 1000
        vm.call("count", 1)
        vm.timeout = 0.01  # sooner than the watchdog means to look
        assert limit_met("spin") == "Time limit of 0.01 s reached."


def test_a_limit_that_could_not_hold_is_refused():
    with VM(max_heap=1 << 20) as vm:
        vm["relax"] = lambda: setattr(vm, "timeout", 5)
        with pytest.raises(GuestError, match="only between calls"):
            vm.call("relax")
        with (
            pytest.raises(UsageError, match="make it with max_ops"),
            vm.limits(timeout=1, max_ops=9),
        ):
            pass
        with pytest.raises(TypeError, match="no limit named time"), vm.limits(time=1):
            pass
        with pytest.raises(ValueError, match="can't be raised past"):
            vm.max_heap = 5 << 30
        with pytest.raises(ValueError, match="timeout"):
            vm.timeout = 0
        assert (vm.timeout, vm.max_heap) == (None, 1 << 20)


def test_lowering_the_thread_limit_holds_though_there_are_idle_workers():
    with VM(jit=False) as vm:
        vm.run(
            "fun two() { spawn(receive, c); spawn(receive, c); close(c); } var c = Channel();two();"
        )
        vm.max_threads = 1
        with pytest.raises(GuestError, match="at most 1 "):
            vm.run("c = Channel(); two();")


def test_every_error_survives_pickling():
    sources = [
        "class E {} throw E();",
        "throw [1, clock];",
        "throw [1];",
        "nil + 1;",
        "while (true) {}",
        "exit(3);",
        "receive(Channel());",
        "stop();",
        "var = ;",
    ]
    errors = [UsageError("misused")]
    with VM(max_ops=1000) as vm:
        vm["stop"] = vm.interrupt
        for source in sources:
            with pytest.raises(Error) as caught:
                vm.run(source)
            errors.append(caught.value)
    copies = [pickle.loads(pickle.dumps(each)) for each in errors]
    for error, copy in zip(errors, copies, strict=True):
        assert (type(copy), str(copy)) == (type(error), str(error))
        for name in "limit", "code", "traceback", "diagnostics", "__notes__":
            assert getattr(copy, name, None) == getattr(error, name, None)
    assert [each.value for each in copies[1:4]] == ["E instance", errors[2].message, [1.0]]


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
