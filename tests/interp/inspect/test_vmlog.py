"""The VM log, the collector's statistics, and the stack maps in a disassembly."""

import io
import re
import threading

import pytest

from interp import VM, GuestExit, JitOptions, UsageError
from interp.bytecode.disassembler import disassemble
from interp.inspect.session import Inspection
from interp.inspect.stack_maps import stack_map_notes
from interp.lowering import native
from interp.lox import compile_lox
from interp.machine import build
from interp.machine.machine import HeapOptions
from interp.native.gc.collector import collect
from interp.native.heap import events
from interp.native.heap.state import Heap
from interp.native.heap.timing import count_pause
from interp.native.heap.values import FAIL

CHURN = "for (var i = 0; i < 3000; i = i + 1) List(i % 100, i); List(10000, 0);"
SMALL = HeapOptions(nursery=64 << 10, largest_nursery=64 << 10, tlab=4 << 10)


POOL = """
fun churn(jobs) { for (var n in jobs) for (var i = 0; i < n; i = i + 1) List(20, i); }
var jobs = Channel(); var pool = [spawn(churn, jobs), spawn(churn, jobs)];
for (var i = 0; i < 8; i = i + 1) send(jobs, 2000);
close(jobs); for (var each in pool) wait(each);
"""
WORKERS = ["thread 1 (churn)", "thread 2 (churn)"]


def bare(records):
    return [re.sub("0x[0-9a-f]+", "ADDRESS", f"{it.operation} {it.text}") for it in records]


def collecting(vm):
    def minor():
        with vm._bridge:  # a host function is parked, once there are threads
            vm.machine.library[collect](vm.machine.thread, False)

    vm.register("collect", minor)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("gc", "gc.minor gc.major gc.plan gc.tenured"),
        ("tlab", "tlab.refill tlab.retire tlab.outside"),
        ("gc.major, tlab.refill", "gc.major tlab.refill"),
        ("all,-tlab,-gc,-roots.slot", "roots.scan roots.map roots.frame"),
    ],
)
def test_loggers_and_operations_can_be_chosen(selection, expected):
    with VM(heap=SMALL, jit=False) as vm:
        vm.set_log(selection)
        vm.run(CHURN)
        vm.collect()
        assert {each.operation for each in vm.read_log()} == set(expected.split())


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("gcc", r"'gcc': choose from all, gc \(gc.minor"),
        ("gc.nothing", "'gc.nothing'"),
        ("", "unknown logger"),
        ("-gc", "leaves nothing to log"),
    ],
)
def test_a_bad_choice_is_explained(selection, message):
    with VM() as vm, pytest.raises(ValueError, match=message):
        Inspection(vm.machine, vm_log=selection)


def test_the_ring_keeps_the_last_records_that_a_trace_shows():
    with VM(heap=SMALL) as vm:
        vm.set_log("gc,tlab", size=7, trace=(out := io.StringIO()))
        vm.run(CHURN)
        traced = out.getvalue().splitlines()
        lost = f"({len(traced) - 7:,} earlier records were overwritten)"
        assert [each.line(False) for each in vm.read_log()] == [lost, *traced[-7:]]
        assert vm.read_log() == []
        vm.set_log("none,gc.major", trace=False)
        vm.collect()
        vm.set_log("gc.major", size=100)  # which keeps what is unread
        vm.collect()
        assert [each.fields["number"] for each in vm.read_log()] == [1, 2]
        assert out.getvalue().splitlines() == traced


def test_a_records_fields_are_data():
    with VM() as vm:
        vm.set_log("gc.minor")
        vm.run("var kept = List(9, 0);")
        vm.collect()
        (record,) = vm.read_log()
        assert (record.thread, record.operation) == ("main", "gc.minor")
        assert record.fields == {
            "number": 1,
            "kept": 96,
            "used": 64 << 10,
            "time": record.fields["time"],
        }
        assert 0 < record.fields["time"] < record.time


def test_loggers_are_switched_while_the_guest_runs():
    with VM(jit=False) as vm:
        collecting(vm)
        vm.register("vm_log", vm.set_log)
        vm.register("resize", lambda: vm.set_log("gc", size=9))
        vm.run("""
            collect(); vm_log("gc"); collect();
            var before = vm_log("-gc.minor"); collect(); vm_log(before); collect();
            wait(spawn(vm_log, "none")); collect();
            var refusal; try { resize(); } catch (e) { refusal = e; }
        """)
        assert [each.fields["number"] for each in vm.read_log()] == [2, 4]
        assert "only the loggers can be changed" in vm["refusal"]
    with pytest.raises(UsageError, match="closed"):
        vm.set_log("gc")


def test_another_host_thread_can_turn_the_log_on():
    with VM(heap=SMALL, jit=False, timeout=60) as vm:
        switcher = threading.Thread(target=vm.set_log, args=["tlab.refill"])
        vm.register("start", switcher.start)
        vm.register("logged", lambda: len(vm.read_log()))
        vm.run("start(); var count = 0; while (count == 0) { List(300, 0); count = logged(); }")
        switcher.join()
        assert vm["count"] > 0


@pytest.mark.parametrize(
    "keywords", [{"size": 0}, {"size": 1 << 30}, {"skip_scans": -1}, {"trace": "log.txt"}]
)
def test_a_bad_setting_is_refused(keywords):
    with VM() as vm:
        with pytest.raises((ValueError, TypeError), match=r"must be|needs a text stream"):
            vm.set_log("gc", **keywords)
        assert vm.set_log("none") == "none"


def test_the_threads_records_are_merged_in_order():
    with VM(heap=SMALL, jit=False) as vm:
        vm.set_log("threads,safepoint,gc.minor,tlab.refill", trace=(out := io.StringIO()))
        vm.run(POOL)
        records, statistics = vm.read_log(), vm.heap_statistics()
    assert list(map(str, records)) == out.getvalue().splitlines()
    assert [it.time for it in records] == sorted(it.time for it in records)
    steps = [(it.thread, it.operation, it.text) for it in records]
    for name in WORKERS:
        assert (
            steps.index(("main", "threads.spawn", name))
            < steps.index((name, "threads.start", ""))
            < steps.index((name, "threads.end", "returned"))
        )
    assert ("main", "threads.block", "in send()") in steps
    names = [it.operation.partition(".")[2] for it in records]
    pauses = " ".join(
        it for it in names if it in ("request", "reach", "stopped", "minor", "resume")
    )
    assert re.fullmatch("(request (reach )*stopped minor resume ?)+", pauses)
    assert names.count("minor") == statistics.minor_collections > 10
    assert [each.name for each in statistics.threads] == ["main", *WORKERS]
    for thread in statistics.threads:
        own = [it for it in records if it.thread == thread.name]
        times = [it.fields["time"] for it in own if it.operation == "safepoint.reach"]
        assert (thread.stops, thread.max_stop_time) == (len(times), max(times, default=0))
        assert thread.total_stop_time == pytest.approx(sum(times))
        assert thread.tlab_refills == sum(it.operation == "tlab.refill" for it in own)
        assert (thread.blocked_time > 0) == any(it.operation == "threads.wake" for it in own)
    assert sum(it.allocated_bytes for it in statistics.threads) == statistics.allocated_bytes


def test_a_running_thread_is_timed_as_it_stops_for_another():
    with VM(jit=False, timeout=60) as vm:
        collecting(vm)
        vm.register("stopped", lambda: vm.heap_statistics().threads[1].held_time > 0)
        with pytest.raises(GuestExit):
            vm.run("fun f() { while (true) {} } spawn(f); while (!stopped()) collect(); exit(0);")
        main, spinner = vm.heap_statistics().threads
        assert (main.stops, main.held_time) == (0, 0)
        assert 0 < spinner.max_stop_time <= spinner.total_stop_time
        assert spinner.stops > 0 == spinner.blocked_time


def test_a_busy_thread_overwrites_only_its_own_records():
    with VM(heap=SMALL, jit=False) as vm:
        vm.set_log("threads.spawn,threads.end,tlab.refill", size=5)
        vm.run(f"fun churn() {{ {CHURN} }} fun fail() {{ throw 1; }} wait(spawn(churn));")
        records = [it for it in vm.read_log() if it.operation != "tlab.refill"]
        assert [it.operation for it in records] == ["threads.spawn", "lost", "threads.end"]
        assert re.fullmatch(r"\(\d+ earlier records of thread 1 \(churn\) were .*", str(records[1]))
        vm.run("try { wait(spawn(fail)); } catch (e) {}")
        assert ("thread 2 (fail)", "threw") in [(it.thread, it.text) for it in vm.read_log()]


def test_rings_can_be_read_while_their_threads_write():
    with VM(heap=SMALL._replace(tlab=0), jit=False) as vm:
        seen = []
        vm.set_log("tlab.outside,threads.end", size=4)

        def read():
            seen.extend(vm.read_log())
            return any(it.operation == "threads.end" for it in seen[-20:])

        vm.register("read", read)
        vm.run(
            "fun f() { for (var i = 0; i < 50000; i = i + 1) [i]; } spawn(f); while (!read()) {}"
        )
        own = [it for it in seen if it.thread == "thread 1 (f)"]
        count = sum(it.fields["count"] if it.operation == "lost" else 1 for it in own)
        assert count == vm.heap_statistics().threads[1].slow_path_causes["tlab_off"] + 1
        assert [it.time for it in own] == sorted(it.time for it in own)


def test_gc_stats_has_a_row_for_each_thread(monkeypatch):
    monkeypatch.setattr("interp.inspect.gcstats.MOST_ROWS", 3)
    with VM(jit=False) as vm:
        inspection = Inspection(vm.machine, gc_stats=True)
        vm.run("fun f(n) { List(n, 0); } for (var n in [10, 1000, 20, 2000]) wait(spawn(f, n));")
        rows = [re.split("  +", it.strip()) for it in inspection.report().splitlines()[-5:]]
    assert [row[0] for row in rows] == [
        "thread",
        "main",
        "thread 2 (f)",
        "thread 4 (f)",
        "2 others",
    ]
    assert [row[2] for row in rows[2:]] == ["1", "1", "2"]


@pytest.mark.parametrize("mode", ["trace", "dump"])
def test_records_come_at_once_or_in_the_report(mode, capsys):
    with VM() as vm:
        inspection = Inspection(vm.machine, vm_log="gc.major", dumps=mode == "dump")
        vm.collect()
        seen = {"trace": capsys.readouterr().err, "dump": inspection.report()}
        assert "gc.major #1 0 B of 0 B survived" in seen.pop(mode)
        assert list(seen.values()) == [""]


def test_a_scan_shows_its_bounds_its_map_and_each_live_slot():
    with VM(jit=False) as vm:
        vm.set_log("roots")
        collecting(vm)
        vm.run(
            "fun f(a, dead, n) {\ncollect();\nreturn a[n]; }\nf(List(1, 0), Map(), 0);", file="p"
        )
        assert bare(vm.read_log())[:7] == [
            "roots.scan #1 for a minor collection: slots 0 to 8, at ADDRESS",
            "roots.map from stack slot 0: 00010100",
            "roots.frame native code, from stack slot 8",
            "roots.frame f (p:2), from stack slot 3",
            "roots.slot   0: list ADDRESS  # a",
            "roots.slot   2: not a pointer, 0.0  # n",
            "roots.frame script (p:4), from stack slot 1",
        ]


@pytest.mark.parametrize("jit", [False, JitOptions(eager=True, inlining=False)])
def test_scans_can_be_skipped_and_a_map_agrees_with_its_slots(jit):
    with VM(jit=jit) as vm:
        collecting(vm)
        vm.collect()
        vm.set_log("roots", skip_scans=1)
        vm.run("""
            fun f(n) { var mine = [n]; if (n > 0) f(n - 1); else collect(); return mine; }
            collect(); f(70);
        """)
        scan, *records = vm.read_log()
        assert scan.fields["number"] == vm.heap_statistics().stack_scans == 4
    bits, live = "", []
    for each in records:
        if each.operation == "roots.map":
            assert each.fields["first"] == scan.fields["first"] + len(bits)
            bits += each.fields["bits"]
        elif each.operation == "roots.frame":
            base = each.fields["base"] - scan.fields["first"]
        else:
            live.append(base + each.fields["slot"])
    assert len(bits) == scan.fields["end"] - scan.fields["first"] > 64
    assert sorted(live) == [at for at, bit in enumerate(bits) if bit == "1"]
    assert sum(each.fields.get("name") == "mine" for each in records) == 71
    assert any(each.fields.get("place", "").endswith("compiled") for each in records) == bool(jit)


def test_reference_arguments_stay_valid_until_they_are_overwritten():
    with VM(heap=SMALL, jit=False) as vm:
        machine, tc, name = vm.machine, vm.machine.thread, vm.machine.constant(b"f")
        vm.set_log("jit", size=2)
        vm.run('var came = "young " + str(12);')
        machine.library[events.log_deopt](tc, name, 3, machine.globals["came"].value, 0)
        machine.library[events.log_deopt](tc, name, 4, FAIL, 0)
        vm.run("came = nil;" + CHURN)
        vm.collect()
        vm.run(CHURN)
        assert bare(vm.read_log()) == [
            "jit.deopt f at op 3, on 'young 12'",
            "jit.deopt f at op 4, on no value",
        ]
        machine.library[events.log_install](tc, name, 0, 0)
        machine.library[events.log_invalidate](tc, name, 0, 0)
        assert bare(vm.read_log()) == ["jit.install f at op 0", "jit.invalidate f at op 0"]
        vm.collect()
        assert vm.heap_statistics().tenured_bytes == 0


def test_statistics_count_bytes_exactly():
    with VM(heap=SMALL, jit=False) as vm:
        inspection = Inspection(vm.machine, gc_stats=True)
        vm.run("var kept = List(9, 0); for (var i = 0; i < 5000; i = i + 1) List(9, i);")
        statistics = vm.heap_statistics()
        assert statistics.allocated_bytes == 5001 * (16 + 80)
        assert 96 <= statistics.promoted_bytes <= 96 * (1 + statistics.minor_collections)
        assert statistics.slow_paths >= statistics.tlab_refills > 5001 * 96 / 4096
        assert 0 < statistics.median_pause <= statistics.p99_pause <= statistics.max_pause
        assert 0 < statistics.prepare_time < statistics.total_pause
        assert (
            f"collections     {statistics.minor_collections} minor, 0 major" in inspection.report()
        )


def test_percentiles_come_from_the_histogram():
    @native
    def pause(heap: Heap, nanoseconds: int) -> None:
        count_pause(heap, nanoseconds)

    library = build.extension("a test of pauses", pause)
    with VM() as vm:
        assert vm.heap_statistics().median_pause == 0
        for milliseconds in range(1, 201):
            library[pause](vm.machine.thread.heap, milliseconds * 1_000_000)
        statistics = vm.heap_statistics()
        assert statistics.median_pause == pytest.approx(0.100, rel=0.02)
        assert statistics.p99_pause == pytest.approx(0.198, rel=0.02)
        assert statistics.max_pause == 0.2


def test_a_disassembly_can_show_the_maps():
    program = compile_lox("fun f(a, b) { g(a); return b; }", "p.lox")
    lines = [
        " ".join(line.split())
        for line in disassemble(program, stack_map_notes(program)).split("\n")
    ]
    assert "load_global g # live: a, b" in lines
    assert "call 1 # live: b, (stack 0), (stack 1)" in lines
    assert "ret # live: b" in lines
    assert "load a" in lines
