"""Guest threads and channels."""

import io
import os
import threading
import time

import pytest

from interp import (
    VM,
    Deadlock,
    GuestError,
    GuestExit,
    HeapOptions,
    Interrupted,
    JitOptions,
    LimitError,
    UsageError,
)
from runcores import Runcore
from tests.support import engines

TINY = HeapOptions(nursery=16 << 10, largest_nursery=16 << 10, tlab=1024)
BLOCKING = JitOptions(strict=True, blocking=True)
SPIN = "fun spin() { while (true) {} }\n"


def printed(source, lang=None, **options):
    with VM(stdout=(out := io.StringIO()), **{"jit": False, "timeout": 60} | options) as vm:
        vm.run(source, lang=lang)
        vm.join()
    return out.getvalue().splitlines()


def failure(source, kind=GuestError, **options):
    with pytest.raises(kind) as caught:
        printed(source, **options)
    return caught.value


# What is copied


def test_data_keeps_its_cycles_and_sharing_and_is_never_shared():
    source = """
    var ring = [1]; push(ring, ring);
    var key = [];
    fun change(a, m) { a[0] = 2; return [a[1] == a, m["x"] == a, m[m["key"]], a]; }
    var r = wait(spawn(change, ring, {"x": ring, "key": key, key: "found"}));
    print r; print ring[0];"""
    assert printed(source) == ["[true, true, found, [2, [...]]]", "1"]


def test_closures_take_copies_of_their_variables():
    source = """
    fun counter() { var n = 0; return [fun () { n += 1; }, fun () { return n; }]; }
    var pair = counter(); pair[0]();
    var back = wait(spawn(fun () { pair[0](); return pair; }));
    back[0](); print [pair[1](), back[1]()];"""
    assert printed(source) == ["[1, 3]"]


def test_a_long_chain_is_copied_without_recursion():
    source = """
    var chain = nil; for (var i = 0; i < 300000; i += 1) chain = [chain];
    fun depth(c) { var n = 0; for (; c; c = c[0]) n += 1; return n; }
    print wait(spawn(depth, chain));"""
    assert printed(source) == ["300000"]


def test_a_class_with_many_methods_is_copied_without_recursion():
    source = """
    .closure method this
    .end
    .sub wait_for f owner
        load_global wait; load_global spawn; load f; load owner; call 2; call 1; ret
    .end
    .locals owner i
        class Wide; store owner; push 0; store i
    again:
        load owner; load_global str; load i; call 1; to_symbol; closure method; set_method
        load i; push 1; add; dup; store i; push 6000; lt; jump_if_true again
        load_global wait_for; load_global type; load owner; call 2; print"""
    before = threading.stack_size(192 << 10)
    try:
        assert printed(source.replace("; ", "\n"), "asm") == ["class"]
    finally:
        threading.stack_size(before)


@pytest.mark.parametrize("operand", ["closure reader; coroutine", "closure reader"])
@pytest.mark.parametrize("times_held", [1, 2])
def test_a_pending_error_is_copied_without_the_values_that_caused_it(operand, times_held):
    hold_again = "store it; finally again; load it; throw; again:" * (times_held - 1)
    source = f"""
    .closure reader
        load_global uncopyable; ret
    .end
    .sub read pending
        load pending; push nil; caught; ret
    .end
    .locals it
        closure reader; coroutine; store_global uncopyable
        finally held; {operand}; neg; throw
    held:
        {hold_again}; store it
        load_global wait; load_global spawn; load_global read; load it; call 2; call 1; print"""
    assert printed(source.replace("; ", "\n"), "asm") == ["Operand must be a number."]


def test_an_error_that_ends_a_thread_still_says_what_the_values_were():
    error = failure("wait(spawn(fun (list) { return list[5]; }, [1, 2]));")
    assert "The list has 2 items." in error.__notes__


def test_strings_are_shared_and_each_thread_can_add_to_one():
    source = """
    var s = ""; for (var i = 0; i < 2000; i += 1) s += "0123456789";
    var rope = s + s;
    fun add(text, c) { for (var i = 0; i < 500; i += 1) text += c; return text; }
    var threads = [spawn(add, s, "a"), spawn(add, s, "b"), spawn(add, rope, "c")];
    var own = add(s, "m");
    fun is_pure(text) { return replace(text, "0123456789", "") == add("", text[len(text) - 1]); }
    for (var t in threads) print is_pure(wait(t));
    print is_pure(own);"""
    assert printed(source) == ["true"] * 4
    many = 'var s = "x"; for (var i = 0; i < 19; i += 1) s += s; var c = Channel(100);'
    many += "for (var i = 0; i < 100; i += 1) send(c, [s]); print len(receive(c)[0]);"
    assert printed(many, max_heap=2 << 20) == [str(1 << 19)]


def test_an_instance_comes_back_with_its_own_class():
    source = """
    .sub echo it
        load it
        ret
    .end
    class Point
    dup
    store_global Point
    new
    store_global p
    load_global wait
    load_global spawn
    load_global echo
    load_global p
    call 2
    call 1
    dup
    class_of
    load_global Point
    eq
    print
    load_global p
    eq
    print"""
    assert printed(source, lang="asm") == ["true", "false"]


def test_a_message_brings_the_classes_and_globals_that_its_receiver_lacks():
    source = """
    fun serve(c) { var total = 0; for (var m in c) total += m.price(); return total; }
    var c = Channel(0); var t = spawn(serve, c);
    var RATES = {"tax": 2};
    fun rate() { return RATES["tax"]; }
    class Item { init(n) { this.n = n; } price() { return this.n * rate(); } }
    class Gift < Item { price() { return super.price() + 1; } }
    send(c, Item(1)); RATES["tax"] = 1000; send(c, Gift(10)); close(c);
    print wait(t);"""
    assert printed(source) == ["23"]


def test_only_the_globals_that_a_thread_can_reach_are_copied():
    source = """
    var big = List(200000, 0); var small = [1];
    fun unused() { return big; }
    fun use(c) { receive(c); return small[0]; }
    var c = Channel(0); var threads = [];
    for (var i = 0; i < 8; i += 1) push(threads, spawn(use, c));
    close(c); print wait(threads[7]);"""
    assert printed(source, max_heap=3 << 20) == ["1"]
    error = failure(source.replace("small[0]", "unused()"), LimitError, max_heap=3 << 20)
    assert error.limit == "max_heap"


@pytest.mark.parametrize("jit", [False, BLOCKING], ids=["interpreted", "compiled"])
def test_a_worker_keeps_nothing_of_its_last_task(jit):
    source = """
    var step = [1];
    fun sum() { var s = 0; for (var i = 0; i < 5000; i += 1) s += step[0]; step[0] = 9; return s; }
    fun late() { var s = 0; for (var i = 0; i < 5000; i += 1) s += later; return s; }
    fun relay(c) { return wait(spawn(late)); }
    print [wait(spawn(sum)), wait(spawn(sum))];
    step = {0: 2}; print wait(spawn(sum));
    var c = Channel(0);
    var early = spawn(fun () { receive(c); try { relay(c); } catch (e) { return e; } });
    var later = 3; print wait(spawn(late));
    close(c); print wait(early); print wait(spawn(sum));"""
    expected = ["[5000, 5000]", "10000", "15000", "Undefined variable 'later'.", "10000"]
    assert printed(source, jit=jit, max_threads=2) == expected


def test_a_coroutine_stays_in_its_thread():
    prefix = "var c = Coroutine(clock); fun f(x) { return c; }"
    assert "needs the global 'c'" in failure(prefix + "spawn(f, 1);").message
    for use in "spawn(len, [c]);", "send(Channel(1), c);", "wait(spawn(Coroutine, clock));":
        assert failure(prefix + use).message == "A coroutine can't go to another thread."
    source = """
    fun f(out) { for (var x in Coroutine(fun () { yield(1); yield(2); })) send(out, x); }
    var out = Channel(2); wait(spawn(f, out)); print receive(out) + receive(out);"""
    assert printed(source) == ["3"]


# Channels


def test_a_sender_blocks_past_the_capacity():
    for capacity in 0, 3:
        source = f"var c = Channel({capacity}); var n = 0; while (true) {{ send(c, n); n += 1; }}"
        with VM() as vm:
            with pytest.raises(Deadlock):
                vm.run(source)
            assert vm["n"] == capacity


def test_closing_keeps_what_was_sent():
    source = """var c = Channel(3); send(c, 1); send(c, nil); send(c, 3); close(c); close(c);
    print receive(c); for (var x in c) print x; print receive(c);
    try { send(c, 4); } catch (e) { print e; }"""
    assert printed(source) == ["1", "nil", "3", "nil", "Can't send on a closed channel."]


@pytest.mark.parametrize(
    "call", ["spawn(1)", "wait(Channel())", "Channel(-1)", "send(1, 1)", "receive(nil)", "close(1)"]
)
def test_bad_arguments(call):
    assert failure(f"{call};").message.startswith(call.partition("(")[0] + "() expects ")


# Errors and limits


def test_wait_throws_the_error_with_both_tracebacks():
    source = """fun inner() { throw {"code": 7}; }
    fun task() { inner(); }
    var t = spawn(task);
    try { wait(t); } catch (e) { print e["code"]; }
    fun again() { wait(t); }
    again();"""
    error = failure(source)
    assert error.value == {"code": 7}
    frames = [(each.name, each.line) for each in error.traceback]
    assert frames == [("inner", 1), ("task", 2), ("again", 5), ("script", 6)]


def test_errors_that_nothing_waited_for_are_reported():
    error = failure("fun bad(n) { throw n; } spawn(bad, 1); spawn(bad, 2);")
    assert (error.value, error.traceback[0].name) == (1, "bad")
    assert "ended thread 1 (bad)" in error.__notes__[0]
    assert error.__notes__[1].startswith("Nothing waited for thread 2 (bad), which failed:\n2\n")


def test_a_deadlock_shows_each_stack_and_is_not_caught():
    source = """var c = Channel(0);
    fun inner() { receive(c); }
    fun first() { inner(); }
    fun second(t) { wait(t); }
    try { send(Channel(0), spawn(second, spawn(first))); } catch (e) {}"""
    assert str(failure(source, Deadlock)).splitlines() == [
        "Deadlock: every thread is blocked.",
        "Thread 1 (first), in receive():",
        "[line 2] in inner()",
        "[line 3] in first()",
        "Thread 2 (second), in wait():",
        "[line 4] in second()",
        "The main thread, in send():",
        "[line 5] in script",
    ]
    left_behind = failure("fun idle(c) { receive(c); } spawn(idle, Channel());", Deadlock)
    assert "Thread 1 (idle), in receive():" in str(left_behind)


@pytest.mark.parametrize("main", ["", "spin();", "wait(t);"], ids=["ended", "runs", "blocked"])
@pytest.mark.parametrize(("limit", "value"), [("timeout", 0.1), ("max_ops", 1_000_000)])
def test_a_limit_stops_every_thread(main, limit, value):
    with VM(jit=BLOCKING, **{limit: value}) as vm:
        with pytest.raises(LimitError) as caught:
            vm.run(SPIN + "spawn(receive, Channel()); spawn(spin); var t = spawn(spin);" + main)
        assert caught.value.limit == limit
        assert limit == "timeout" or 0.97 * value < vm.ops < value + 100
        vm.join()
        assert vm.call("wait", vm.call("spawn", vm["len"], "abc")) == 3


class Slow(Runcore):
    """Holds up each worker, as a busy machine might, before its task or after."""

    def __init__(self, **delays):
        self.delays = delays

    def for_thread(self):
        follower = Runcore()
        for hook, delays in self.delays.items():
            setattr(follower, hook, delays.pop(0))
        return follower


@pytest.mark.parametrize("timeout", [None, 0.3])
def test_a_failed_call_waits_for_its_threads_whatever_else_ends_meanwhile(timeout, monkeypatch):
    monkeypatch.setattr("interp.embedding.threads.PATIENCE", 60 * 10**9)
    has_exited, ended = threading.Event(), []
    stops = [
        lambda: (has_exited.set(), time.sleep(0.1)),
        lambda: (time.sleep(0.5), ended.append("spin")),
    ]
    with VM(jit=False, runcore=Slow(stop=stops)) as vm:
        vm["has_exited"] = has_exited.wait
        vm.run(SPIN + "fun fail() { spawn(exit, 3); spawn(spin); has_exited(); throw 1; }")
        vm.timeout = timeout
        with pytest.raises((GuestError, GuestExit, LimitError)):
            vm.call("fail")
        assert ended == ["spin"]
        assert vm.call("len", "abc") == 3


def test_a_thread_that_is_stopped_before_it_starts_never_runs(monkeypatch):
    may_start, ran = threading.Event(), []
    with VM(jit=False, runcore=Slow(start=[may_start.wait])) as vm:
        vm["note"] = ran.append
        monkeypatch.setattr("interp.embedding.threads.PATIENCE", 1)
        with pytest.raises(GuestError) as caught:
            vm.run("spawn(note, 1); throw 1;")
        assert "Thread 1 (append) was stopped, but has yet to end" in caught.value.__notes__[0]
        monkeypatch.setattr("interp.embedding.threads.PATIENCE", 60 * 10**9)
        may_start.set()
        vm.join()
    assert ran == []


def test_an_error_names_the_first_twenty_stuck_threads_and_counts_the_rest(monkeypatch):
    all_inside, may_end = threading.Barrier(24), threading.Event()
    with VM(jit=False) as vm:
        vm["meet"] = all_inside.wait
        vm["stick"] = lambda: (all_inside.wait(), may_end.wait())
        monkeypatch.setattr("interp.embedding.threads.PATIENCE", 1)
        with pytest.raises(GuestError) as caught:
            vm.run("for (var i = 0; i < 23; i += 1) spawn(stick); meet(); throw 1;")
        may_end.set()
    *named, rest = caught.value.__notes__
    assert ["has yet to end" in note for note in named] == [True] * 20
    assert rest == "... and 3 more threads"


def test_a_deadlock_says_where_each_receiver_of_one_channel_is():
    source = "var c = Channel(); spawn(receive, c); spawn(receive, c); receive(c);"
    for _ in range(5):
        assert failure(source, Deadlock).message.count("in receive()") == 3


def test_the_garbage_of_other_threads_is_no_reason_to_run_out_of_memory():
    source = """
    fun churn() { var n = 0; for (var i = 0; i < 400; i += 1) n += List(30000, 1)[7]; return n; }
    var threads = []; for (var i = 0; i < 8; i += 1) push(threads, spawn(churn));
    for (var each in threads) print wait(each);"""
    assert printed(source, max_heap=3 << 20) == ["400"] * 8


def test_op_counts_are_the_sum_over_the_threads():
    def ops(call):
        with VM(max_ops=10**9, jit=BLOCKING) as vm:
            vm.run("fun f(n) { for (var i = 0; i < n; i += 1) {} }" + call)
            return vm.ops

    own = ops("f(9000); f(9000);") - ops("f(0); f(0);")
    assert ops("spawn(f, 9000); spawn(f, 9000);") - ops("spawn(f, 0); spawn(f, 0);") == own


def test_an_interrupt_stops_every_thread():
    with VM() as vm:
        vm.register("stop", vm.interrupt)
        with pytest.raises(Interrupted):
            vm.run(SPIN + "spawn(spin); wait(spawn(fun () { stop(); spin(); }));")
        vm.join()


def test_an_exit_or_a_failed_main_thread_stops_the_others():
    assert failure(SPIN + "spawn(spin); spawn(exit, 3); spin();", GuestExit).code == 3
    assert failure(SPIN + "spawn(spin); throw 1;").value == 1


def test_the_number_of_threads_is_limited():
    assert failure("spawn(clock);", max_threads=0).message == "Threads are turned off."
    source = """var c = Channel(); var t = spawn(receive, c);
    try { spawn(clock); } catch (e) { print e; }
    close(c); wait(t); for (var i = 0; i < 200; i += 1) wait(spawn(clock));"""
    expected = "Too many threads: at most 1 can be unfinished at once."
    assert printed(source, max_threads=1) == [expected]
    with pytest.raises(ValueError, match="max_threads"):
        VM(max_threads=-1)


# Input, output and the host


def test_lines_stay_whole_and_in_causal_order():
    source = """
    fun say(c) {
      for (var i = 0; i < 3000; i += 1) { write(c); write("-------------------"); print c; }
    }
    print "first";
    for (var t in [spawn(say, "a"), spawn(say, "b"), spawn(say, "c")]) wait(t);
    print "last";"""
    first, *lines, last = printed(source)
    assert (first, last) == ("first", "last")
    assert sorted(lines) == [c + "-" * 19 + c for c in "abc" for _ in range(3000)]


def test_each_line_of_input_goes_to_one_thread():
    source = """
    fun sum() { var s = 0; for (var l = readline(); l; l = readline()) s += len(l); return s; }
    var total = len(readline()); var threads = [spawn(sum), spawn(sum)];
    print total + sum() + wait(threads[0]) + wait(threads[1]);"""
    assert printed(source, stdin="seven!!\n" * 3000) == ["21000"]


def test_blocked_threads_serve_later_calls():
    with VM(max_ops=100_000) as vm:
        vm.run("""var jobs = Channel(); var results = Channel();
        spawn(fun () { for (var f in jobs) send(results, f()); });
        fun ask(f) { send(jobs, f); return receive(results); }""")
        vm.run("var N = 5; fun later() { return N; }")
        assert vm.call("ask", vm["later"]) == 5
        with pytest.raises(GuestError):
            vm.run(SPIN + "spawn(spin); throw 1;")
        assert vm.call("ask", lambda: "from Python") == "from Python"
    assert not [each for each in threading.enumerate() if each.name == "interp-worker"]


def test_a_thread_in_the_host_holds_up_no_collection():
    entered, done = threading.Event(), threading.Event()

    def linger(items, function):
        entered.set()
        assert done.wait(60)
        return function(items)

    with VM(heap=TINY) as vm:
        vm.register("linger", linger, copy=False)
        vm.register("entered", lambda: entered.wait(60))
        vm.register("done", done.set)
        vm.run("""
        fun task() { var own = [1, 2]; return linger([3], fun (x) { return [own, x]; }); }
        var t = spawn(task);
        entered(); for (var i = 0; i < 50000; i += 1) [i]; done();
        var result = wait(t);""")
        assert vm["result"] == [[1, 2], [3]] and vm.heap_statistics().minor_collections > 10


def test_only_the_main_thread_may_use_the_vm():
    with VM(heap=TINY) as vm:
        vm.register("back", lambda: vm.call("len", "x"))
        with pytest.raises(GuestError, match=UsageError.__name__):
            vm.run("back(); wait(spawn(back));")


@pytest.mark.parametrize("use", [lambda handle: handle(), str])
def test_a_handle_stays_with_the_thread_that_got_it(use):
    kept = []
    with VM(jit=False) as vm:
        vm.register("keep", kept.append)
        vm.run("var g = 1; fun f() { return g; } wait(spawn(keep, f));")
        with pytest.raises(UsageError, match="only on that thread"):
            use(kept[0])


def test_many_hot_threads_take_few_files(monkeypatch):
    monkeypatch.setattr("jit.driver.shelf.MOST_HELPERS", 2)
    before = len(os.listdir("/dev/fd"))
    with VM(jit=JitOptions(strict=True)) as vm:
        vm.run("""fun hot(c) { for (var i = 0; i < 9000; i += 1) {} receive(c); }
        var c = Channel(); for (var i = 0; i < 10; i += 1) spawn(hot, c);""")
        assert len(os.listdir("/dev/fd")) - before < 10
        assert any(each.jit.compilations for each in vm._bridge.threads.workers)


def test_threads_share_what_one_has_compiled():
    with VM(jit=BLOCKING) as vm:
        vm.run("""fun hot(c) { receive(c); var s = 0; for (var i = 0; i < 9000; i += 1) s += i; }
        var c = Channel(); var threads = [spawn(hot, c), spawn(hot, c), spawn(hot, c)];
        close(c); for (var t in threads) wait(t);""")
        units = [it for each in vm._bridge.threads.workers for it in each.jit.compilations]
        assert sorted(each.cached for each in units) == [False, True, True]


STRESS = """
class Node { init(left, right) { this.left = left; this.right = right; }
  size() { return 1 + (this.left and this.left.size() + this.right.size() or 0); } }
fun tree(d) { return d == 0 and Node(nil, nil) or Node(tree(d - 1), tree(d - 1)); }
fun stage(input, output) {
  var kept = {};
  for (var m in input) { kept[m[0] % 7] = m; send(output, [m[0], m[1], m[2] + "x"]); }
  return len(kept);
}
fun source(output, count) {
  fun make() { for (var i = 0; i < count; i += 1) yield([i, tree(i % 4), ""]); }
  for (var t in Coroutine(make)) send(output, t);
}
fun run(count) {
  var a = Channel(2); var b = Channel(0); var c = Channel(5); var total = 0;
  for (var i = 0; i < 2; i += 1) {
    spawn(source, a, count); spawn(stage, a, b); spawn(stage, b, c);
  }
  for (var i = 0; i < 2 * count; i += 1) {
    var m = receive(c); total += m[0] + m[1].size() + len(m[2]);
  }
  close(a); close(b);
  return total;
}"""


@pytest.mark.parametrize(
    ("mode", "count"), [("no-jit", 1500), ("eager", 1500), ("gcdebug-no-jit", 12)]
)
def test_more_threads_than_cores_with_a_tiny_nursery(mode, count):
    runcore, jit = engines.MODES[mode]
    with VM(runcore=runcore, jit=engines.JITS[jit], heap=TINY, timeout=120) as vm:
        vm.run(STRESS)
        assert vm.call("run", count) == 2 * sum(i + 2 ** (i % 4 + 1) + 1 for i in range(count))
        vm.join()
