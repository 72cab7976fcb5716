"""Coroutines, in every tier. The fuzzer compares many more with the reference interpreter."""

import io

import pytest

from interp import VM, GuestError, HeapOptions, JitOptions, LimitError
from interp.native.calls.switching import MAX_RUNNING
from interp.native.heap.state import MAX_DEPTH
from tests.support import engines

MODES = ["no-jit", "blocking", "stress", "subprof"]
every_mode = pytest.mark.parametrize("mode", MODES)


def outcome(source, mode, max_ops=None):
    return engines.run(engines.compile_text(source, "test.lox"), mode, max_ops)


def printed(source, mode="no-jit"):
    result = outcome(source, mode)
    assert result.error is None
    return result.output.decode().splitlines()


def test_values_go_both_ways():
    source = """
    fun f(first) { print [first, status(c)]; print yield(1); print yield(); return "last"; }
    var c = Coroutine(f);
    print status(c); print resume(c, "a"); print status(c);
    print resume(c, "b"); print resume(c); print status(c);"""
    expected = ["new", "[a, running]", "1", "suspended", "b", "nil", "nil", "last", "done"]
    assert printed(source) == expected


def test_any_function_will_do():
    source = """
    class A { none() { return 1; } one(x) { return x; } }
    for (var f in [A().none, A().one, fun () { return 3; }, sqrt, clock == nil or yield])
      print resume(Coroutine(f), 16);"""
    assert printed(source) == ["1", "16", "3", "4", "16"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Coroutine(1);", "A coroutine needs a function."),
        ("resume(nil);", "Operand must be a coroutine."),
        ("yield(1);", "Can only yield inside a coroutine."),
        ("var c = Coroutine(clock); resume(c); resume(c);", "a coroutine that is done."),
        ("var c = Coroutine(fun () { resume(c); }); resume(c);", "a coroutine that is running."),
        ("resume(Coroutine(fun () { sort([1, 2], fun (a, b) { yield(); }); }));", "yield across"),
    ],
)
def test_misuse(source, message):
    assert message.encode() in outcome(source, "no-jit").error


def test_a_yield_across_the_host_is_refused_and_the_coroutine_goes_on():
    with VM(stdout=(out := io.StringIO())) as vm:
        vm.register("host", lambda function: function())
        vm.run("""
        var c = Coroutine(fun () { try { host(yield); } catch (e) { yield(e); } return 2; });
        print resume(c); print resume(c);""")
    assert out.getvalue() == "Can't yield across a call from a built-in or from the host.\n2\n"


@every_mode
def test_an_error_has_the_frames_of_both(mode):
    source = """fun deep(n) { if (n == 0) { yield(); return -nil; }
      try { return deep(n - 1); } finally { print n; } }
    var c = Coroutine(deep); resume(c, 2);
    fun outer() { try { resume(c); } finally { print status(c); } }
    outer();"""
    result = outcome(source, mode)
    assert (result.output, result.error) == (b"1\n2\ndone\n", b"Operand must be a number.")
    assert result.trace == [("deep", 1), ("deep", 2), ("deep", 2), ("outer", 4), ("script", 5)]


@every_mode
def test_frozen_frames_count_towards_the_depth(mode):
    source = """
    var depth = 0;
    fun down() { depth += 1; if (depth % 50000 == 0) yield(); down(); }
    try { for (var x in Coroutine(down)) {} } catch (e) { print e; }
    print depth;"""
    others = 3  # the script, and the native frames of `for` and of `resume`
    assert printed(source, mode) == ["Stack overflow.", str(MAX_DEPTH - others)]


@every_mode
def test_a_chain_of_resumes_has_a_limit(mode):
    source = """
    var count = 0;
    fun nest() { count += 1; resume(Coroutine(nest)); }
    try { nest(); } catch (e) { print e; }
    print count;"""
    assert printed(source, mode) == ["Stack overflow.", str(MAX_RUNNING + 1)]


GENERATORS = """
var scale = 1;
fun emit(x) { yield([x * scale]); }
fun walk(d) { if (d == 0) emit(1); else { walk(d - 1); walk(d - 1); } }
fun count() { for (var i = 0; i < 900; i += 1) if (i % 3 != 1) emit(i); }
var total = 0;
for (var f in [count, fun () { walk(9); }])
  for (var x in Coroutine(f)) { total += x[0]; if (x[0] == 600) scale = 2; }
print total;
"""


def test_the_tiers_agree_on_counts_while_a_global_changes_under_a_suspended_frame():
    results = [outcome(GENERATORS, mode, 10**9) for mode in MODES]
    total = sum(i * (1 + (i > 600)) for i in range(900) if i % 3 != 1) + 2 * 512
    assert results[0].output == b"%d\n" % total
    assert all(each == results[0] for each in results)


def test_a_hot_generator_stays_compiled():
    with VM(jit=JitOptions(strict=True, blocking=True)) as vm:
        vm.run("""fun emit(x) { yield(x); }
        fun numbers() { for (var i = 0; i < 100000; i += 1) emit(i); }
        for (var x in Coroutine(numbers)) {}""")
        entries = [each.entry for each in vm.jit.compilations if each.entry.step]
        thawed = {str(each.sub): each.native.info.heat for each in entries if not each.is_loop}
        assert set(thawed) == {"emit", "numbers"} and max(thawed.values()) < 3000
        assert sum(each.count for each in vm.jit.deopts()) <= 3  # as the loops end


def test_suspended_coroutines_count_against_the_heap_until_they_are_dropped():
    source = """
    fun hold(n) { var items = List(100, n); yield(); return items; }
    fun make(keeps) {
      var kept = [];
      for (var i = 0; i < 20000; i += 1) {
        var c = Coroutine(hold); resume(c, i);
        if (keeps) push(kept, c);
      }
      return true;
    }"""
    with VM(max_heap=2 << 20) as vm:
        vm.run(source)
        assert vm.call("make", False)
        with pytest.raises(LimitError):
            vm.call("make", True)


def test_a_dead_slot_keeps_nothing_alive():
    with VM(max_heap=2 << 20, jit=False) as vm:
        vm.run("""
        fun hold() { var items = List(1000, 0); yield(len(items)); }
        var kept = [];
        for (var i = 0; i < 2000; i += 1) { push(kept, Coroutine(hold)); resume(kept[i]); }""")
        vm.collect()
        assert vm.heap_statistics().tenured_bytes < 2000 * 200


def test_minor_collections_leave_a_suspended_stack_alone():
    with VM(heap=HeapOptions(64 << 20, 64 << 10, 64 << 10), jit=False) as vm:
        vm.run("""
        fun deep(n) { if (n == 0) yield(); else deep(n - 1); return n; }
        var c = Coroutine(deep); resume(c, 10000);
        fun churn() { for (var i = 0; i < 100000; i += 1) [i]; }""")
        before = vm.heap_statistics()
        vm.call("churn")
        after = vm.heap_statistics()
        collections = after.minor_collections - before.minor_collections
        assert collections > 10
        assert after.frames_prepared - before.frames_prepared <= 3 * collections
        assert vm.call("resume", vm["c"]) == 10000


def test_a_halt_ends_the_coroutine():
    with VM(max_ops=10_000) as vm:
        vm.run("var c = Coroutine(fun () { yield(); while (true) {} }); resume(c);")
        with pytest.raises(LimitError):
            vm.call("resume", vm["c"])
        assert vm.call("status", vm["c"]) == "done"
        with pytest.raises(GuestError, match="only yield inside"):
            vm.call("yield")


def test_the_names_can_be_used_for_other_things():
    source = "var status = 1; fun yield(x) { return x + status; } var wait = 2; print yield(wait);"
    assert printed(source) == ["3"]
