"""Profiles of a process that goes on: pauses, resets, and the host's own frames."""

import ctypes
import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import runcores
from interp import VM, UsageError
from profiler.formats import folded
from profiler.terms import Tier
from runcores.profiling.record import sampler
from tests.support.runs import report_of, sub_row

SERVER = """fun fib(n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); }
fun handle(n) { return fib(n); }
fun serve() { for (var n = 1; n < 9; n = n + 1) { accept(n); handle(n); } }"""
every_method = pytest.mark.parametrize("ticks", ["sampled", "exact"])
sampled_only = pytest.mark.skipif(not sampler.SUPPORTED, reason="there is no timer for a thread")


def server(ticks="sampled", name="subprof"):
    vm = VM(runcore=runcores.find(name)(ticks=ticks), jit=False)
    vm.run(SERVER)
    return vm


def counts(report):
    calls = {(*call.key, call.calls, call.ops, call.outer_ops) for call in report.calls}
    return [row.ops for row in report.ops], calls, folded.render(report, "ops")


@every_method
def test_a_profile_can_cover_just_some_requests(ticks):
    with server(ticks) as vm, server(ticks) as other:
        vm.runcore.pause()
        vm.runcore.reset()
        assert report_of(vm).total_ops == report_of(vm).total_ticks == 0
        for n in range(12):
            if n in (5, 9):
                vm.runcore.resume()
            vm.call("handle", n)
            vm.runcore.pause()
        other.runcore.reset()
        other.call("handle", 5), other.call("handle", 9)
        report = report_of(vm)
        assert counts(report) == counts(report_of(other))
        assert (sub_row(report, "fib").hits, sub_row(report, "script").ops) == (15 + 109, 0)
        assert sub_row(report, "handle").total_ticks == report.total_ticks
        assert f"{report.total_ops:,} ops" in vm.runcore.report("finished", None)


@every_method
def test_a_host_function_can_take_the_profile_of_one_turn_of_the_guests_loop(ticks):
    reports = {}

    def accept(n):
        reports[n - 1] = report_of(vm)
        vm.runcore.reset()

    with server(ticks) as vm:
        vm.register("accept", accept)
        vm.call("serve")
    for n, calls in (4, 9), (7, 41):
        serve = sub_row(reports[n], "serve")
        assert (serve.hits, sub_row(reports[n], "fib").hits) == (0, calls)
        assert (serve.total_ops, serve.total_ticks) == (
            reports[n].total_ops,
            reports[n].total_ticks,
        )


def test_a_profile_is_not_taken_from_under_a_running_guest():
    with server() as vm, ThreadPoolExecutor(1) as pool:
        vm.register("accept", lambda n: str(pool.submit(vm.runcore.profile).exception()))
        assert "between calls" in vm.call("accept", 1)
    with pytest.raises(UsageError, match="open"):
        vm.runcore.reset()


@pytest.mark.parametrize(("name", "ticks"), [("sample", "sampled"), ("subprof", "exact")])
def test_host_functions_are_frames_under_their_callbacks(name, ticks):
    with server(ticks, name) as vm:
        vm.register("transact", lambda body: body())
        vm.register("query", lambda: time.sleep(0.005))
        vm.run("fun body() { query(); }\nfun main() { transact(body); }")
        vm.call("main")
        report = report_of(vm)
    assert "\nmain;transact;body;query " in "\n" + folded.render(report, "time")
    query = sub_row(report, "query")
    assert query.time == query.ticks[Tier.BUILTIN] <= sub_row(report, "transact").total_ticks


@every_method
def test_conversion_is_a_frame_and_not_a_call(ticks):
    wanted = {"(conversion to the guest)", "(conversion to the host)"}
    wanted |= {f"relay;{name}" for name in wanted}
    with server(ticks) as vm:
        vm.register("echo", lambda items: items)
        vm.run("fun relay(items) { return echo(items); }")
        vm.runcore.reset()
        for turns in range(1, 200):
            vm.call("relay", ["a"] * 100_000)
            report = report_of(vm)
            if wanted <= {
                it.rpartition(" ")[0] for it in folded.render(report, "time").split("\n")
            }:
                assert sum(call.calls for call in report.calls) == 2 * turns
                return
    pytest.fail("some conversion was never seen")


@sampled_only
def test_the_sampler_does_not_interrupt_a_host_function():
    def wait():
        return ctypes.CDLL(None).poll(None, 0, 5)

    with VM(runcore="sample", jit=False, stdout=io.BytesIO()) as vm:
        vm.register("wait", wait)
        vm.register("around", lambda body: [body(), wait(), vm.runcore.reset(), wait()])
        vm.run("fun body() { return wait(); } var results = around(body);")
        assert vm["results"] == [0, 0, None, 0]


@every_method
def test_each_thread_has_its_own_profile_even_while_it_is_blocked(ticks):
    with server(ticks) as vm:
        vm.register("audit", lambda n: n)
        vm.run("""var jobs = Channel(); var results = Channel();
        fun work() { for (var n in jobs) send(results, handle(audit(n))); }
        fun ask(n) { send(jobs, n); return receive(results) + fib(2); }
        spawn(work);""")
        vm.call("ask", 4)
        assert sub_row(report_of(vm), "fib").hits == 9 + 3
        vm.runcore.reset()
        vm.call("ask", 7)
        report = report_of(vm)
        assert "thread 1 (work)" in vm.runcore.report("finished", None)
    (_, main), (_, worker) = report.threads
    assert [sub_row(each, "fib").hits for each in (report, main, worker)] == [44, 3, 41]
    assert sub_row(worker, "audit").hits == 1 and "audit" not in main.names.values()
    assert sub_row(worker, "work").total_ops == worker.total_ops
