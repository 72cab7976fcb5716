"""The VM log, the collector's statistics, and the stack maps in a disassembly."""

import re

import pytest

from interp import VM
from interp.bytecode.disassembler import disassemble
from interp.inspect.session import Inspection
from interp.inspect.stack_maps import stack_map_notes
from interp.inspect.vmlog import VMLog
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


def bare(lines):
    return [re.sub("0x[0-9a-f]+", "ADDRESS", line.partition("] ")[2]) for line in lines]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("gc", "gc.minor gc.major gc.tenured"),
        ("tlab", "tlab.refill tlab.retire tlab.outside"),
        ("gc.major, tlab.refill", "gc.major tlab.refill"),
        ("all,-tlab,-gc,-roots.slot", "roots.frame"),
    ],
)
def test_loggers_and_operations_can_be_chosen(selection, expected):
    with VM(heap=SMALL, jit=False) as vm:
        log = VMLog(vm.machine, selection)
        vm.run(CHURN)
        vm.collect()
        assert {line.split()[0] for line in bare(log.dump())} == set(expected.split())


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
        traced = []
        log = VMLog(vm.machine, "gc,tlab", traced.append, capacity=8)
        vm.run(CHURN)
        lost = f"({len(traced) - 8:,} earlier records were overwritten)"
        assert log.dump() == [lost, *traced[-8:]]


@pytest.mark.parametrize("mode", ["trace", "dump"])
def test_records_come_at_once_or_in_the_report(mode, capsys):
    with VM() as vm:
        inspection = Inspection(vm.machine, vm_log="gc.major", dumps=mode == "dump")
        vm.collect()
        seen = {"trace": capsys.readouterr().err, "dump": inspection.report()}
        assert "gc.major #1 0 B of 0 B survived" in seen.pop(mode)
        assert list(seen.values()) == [""]


def test_roots_shows_each_frame_and_each_live_slot():
    with VM(jit=False) as vm:
        log = VMLog(vm.machine, "roots")
        vm.register("collect", lambda: vm.machine.library[collect](vm.machine.thread, False))
        vm.run(
            "fun f(a, dead, n) {\ncollect();\nreturn a[n]; }\nf(List(1, 0), Map(), 0);", file="p"
        )
        assert bare(log.dump())[:5] == [
            "roots.frame native code, from stack slot 8",
            "roots.frame f (p:2), from stack slot 3",
            "roots.slot   0: list ADDRESS",
            "roots.slot   2: not a pointer, 0.0",
            "roots.frame script (p:4), from stack slot 1",
        ]


def test_reference_arguments_stay_valid_until_they_are_overwritten():
    with VM(heap=SMALL, jit=False) as vm:
        machine, tc = vm.machine, vm.machine.thread
        log, name = VMLog(machine, "jit", capacity=2), machine.constant(b"f")
        vm.run('var came = "young " + str(12);')
        machine.library[events.log_deopt](tc, name, 3, machine.globals["came"].value, 0)
        machine.library[events.log_deopt](tc, name, 4, FAIL, 0)
        vm.run("came = nil;" + CHURN)
        vm.collect()
        vm.run(CHURN)
        assert bare(log.dump()) == [
            "jit.deopt f at op 3, on 'young 12'",
            "jit.deopt f at op 4, on no value",
        ]
        machine.library[events.log_install](tc, name, 0, 0)
        machine.library[events.log_invalidate](tc, name, 0, 0)
        assert bare(log.dump()[1:]) == ["jit.install f at op 0", "jit.invalidate f at op 0"]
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
