"""The refill policies, regions without allocation, and verifying the maps without gcdebug."""

import re

import pytest

from interp import VM, HeapOptions, JitOptions
from interp.lowering import Ptr, SubsetError, address, inline
from interp.machine.machine import TLAB_POLICIES
from interp.native.heap import allocation
from interp.native.heap.objects import object_at, words_of
from interp.native.heap.state import Frame
from interp.native.heap.values import PAYLOAD
from interp.native.ops.lists import list_items
from interp.native.ops.maps import new_map
from runcores import Code, Hooks, Runcore, Stepper, Thread

TINY = HeapOptions(nursery=8 << 10, largest_nursery=8 << 10, tlab=1 << 10, verify_maps=True)


def causes(vm):
    return {cause: count for cause, count in vm.heap_statistics().slow_path_causes.items() if count}


@pytest.mark.parametrize(
    ("policy", "beside"), [("threshold", 30), ("always", 0), ("retries", 3), ("growing", 30)]
)
def test_a_policy_decides_how_long_a_tlab_with_room_is_kept(policy, beside):
    with VM(heap=HeapOptions(tlab=4096, tlab_policy=policy)) as vm:
        allocate = vm.machine.library[allocation.allocate_young]
        allocate(vm.machine.thread, 4088)
        vm.machine.thread.top = vm.machine.thread.end - 1000
        while "tlab_full" not in causes(vm):
            allocate(vm.machine.thread, 2000)
        assert causes(vm).get("tlab_kept", 0) == beside
        assert vm.heap_statistics().wasted_bytes == 1000


def test_retries_start_again_when_the_tlab_is_used_and_spare_small_objects():
    with VM(heap=HeapOptions(tlab=4096, tlab_policy="retries")) as vm:
        tc, allocate = vm.machine.thread, vm.machine.library[allocation.allocate_young]
        allocate(tc, 3896)
        for _ in range(10):
            allocate(tc, 2000)
            tc.top += 8
        allocate(tc, 400)
        assert causes(vm) == {"no_tlab": 1, "tlab_kept": 10, "tlab_full": 1}


def test_growing_tlabs_double_and_are_halved_by_a_collection():
    with VM(heap=HeapOptions(tlab=16 << 10, tlab_policy="growing"), jit=False) as vm:
        vm.set_log("tlab.refill")
        vm.run("for (var i = 0; i < 400; i = i + 1) List(9, i);")
        vm.collect()
        vm.run("Map();")
        assert [each.fields["size"] >> 10 for each in vm.read_log()] == [1, 2, 4, 8, 16, 16, 8]


@pytest.mark.parametrize(
    ("tlab", "source", "expected"),
    [
        (4096, "List(1000, 0);", {"oversized": 1, "no_tlab": 1}),
        (4096, "List(5000, 0);", {"large_object": 1, "no_tlab": 1}),
        (0, "List(9, 0);", {"tlab_off": 2}),
    ],
)
def test_slow_paths_are_counted_by_cause(tlab, source, expected):
    with VM(heap=HeapOptions(tlab=tlab)) as vm:
        vm.run(source)
        assert causes(vm) == expected
        assert vm.heap_statistics().slow_paths == 2


def test_an_op_that_overfills_the_nursery_is_a_cause_too():
    with VM(heap=TINY._replace(verify_maps=False)) as vm:
        vm["text"] = "some words " * 200_000
        vm.run('split(text, " ");')
        assert causes(vm)["nursery_full"] > 0


def test_an_unknown_policy_is_refused():
    with pytest.raises(ValueError, match="one of threshold, always, retries, growing"):
        VM(heap=HeapOptions(tlab_policy="never"))


@pytest.mark.parametrize("policy", TLAB_POLICIES)
def test_threads_and_coroutines_run_under_each_policy_with_their_maps_verified(policy):
    jit = JitOptions(blocking=True) if policy == "threshold" else False
    with VM(jit=jit, heap=TINY._replace(tlab_policy=policy)) as vm:
        vm.run("""
            fun rows(n) { var mine = List(n % 90, 1); if (n > 0) rows(n - 1); yield(mine); }
            fun total(n) { var sum = 0; for (var i = 0; i < n; i = i + 1) {
                var c = Coroutine(rows); resume(c, 179); for (var row in c) sum = sum + len(row); }
                return sum; }
            var other = spawn(total, 10); var sum = total(20) + wait(other);
        """)
        assert vm["sum"] == 30 * 2 * sum(range(90))
        assert vm.heap_statistics().stack_scans > 50


def complaining(vm):
    vm.machine.on_fatal = (complaints := []).append
    return complaints


def test_regions_nest_and_keep_the_tlab():
    with VM() as vm:
        tc, library, complaints = vm.machine.thread, vm.machine.library, complaining(vm)
        vm.run("Map();")
        before, outer = vm.heap_statistics(), b"a test"
        library[allocation.disable_allocation](tc, outer)
        library[allocation.disable_allocation](tc, b"a part of it")
        library[allocation.enable_allocation](tc)
        assert vm.heap_statistics() == before
        library[allocation.enable_allocation](tc)
        vm.run("Map();")
        assert (complaints, vm.heap_statistics().slow_paths) == ([], 1)
        library[allocation.disable_allocation](tc, outer)
        library[allocation.disable_allocation](tc, b"a part of it")
        library[allocation.enable_allocation](tc)
        vm.run("List(20000, 0);")
        assert complaints[0] == b"allocation in a test, where it is forbidden"


def test_a_python_hook_runs_in_a_region():
    class Allocating(Stepper):
        def on_return(self, frame):
            self.machine.library[new_map](self.machine.thread)

    with VM(runcore=Allocating()) as vm:
        complaints = complaining(vm)
        vm.run("Map();")
        assert complaints == [b"allocation in a runcore's hook, where it is forbidden"]


def test_a_native_hook_that_could_allocate_is_refused():
    @inline
    def greedy(tc: Thread, frame: Frame, code: Code) -> None:
        if code.scratch:
            new_map(tc)

    class Greedy(Runcore):
        hooks = Hooks("greedy", call=greedy)

    with pytest.raises(SubsetError, match=r"test_heap_switches.py:\d+: `greedy` may allocate"):
        VM(runcore=Greedy())


def first_complaint(source, damage, major=False):
    """`damage` gets the slot of the first local of `f`. It is put back before anything moves."""
    with VM(heap=HeapOptions(verify_maps=True), jit=False) as vm:
        machine, complaints = vm.machine, []
        tc = machine.thread
        vm.register("collect", vm.collect)
        vm.register("minor", lambda: vm._bridge.converter.collect(False))

        def spoil():
            frame = tc.stack.first_frame + 2
            good, frame.slots[0] = frame.slots[0], damage(tc, frame.slots[0])

            def complain(message):
                complaints.append(message.decode())
                frame.slots[0] = good

            machine.on_fatal = complain
            vm._bridge.converter.collect(major)

        vm.register("spoil", spoil)
        vm.set_log("roots")
        vm.run(source + "f(List(3, 1));")
        (complaint,) = complaints
        slot, fault, scan = re.match(r"stack slot (\d+) (.*), in scan #(\d+)", complaint).groups()
        records = vm.read_log()
        scans = [it.fields for it in records if it.operation == "roots.scan"]
        assert any(it["number"] == int(scan) and it["first"] <= int(slot) for it in scans)
        return fault


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda tc, value: value & ~PAYLOAD | 4096, "points outside the heap"),
        (lambda tc, value: value + (1 << 20), "points to free memory"),
        (lambda tc, value: value + (1 << 48), "doesn't point to an object of its type"),
    ],
)
def test_a_bad_reference_in_a_map_is_found(damage, fault):
    assert first_complaint("fun f(kept) { spoil(); return kept; }", damage) == fault


def test_a_young_reference_in_a_frame_that_is_skipped_is_found():
    source = "fun g() { minor(); Map(); spoil(); } fun f(kept) { g(); return kept; }"
    fault = first_complaint(source, lambda tc, value: value & ~PAYLOAD | tc.young)
    assert fault == "points into the nursery, from a frame that minor collections skip"


def test_a_major_collection_finds_a_reference_into_an_object():
    def forge(tc, value):
        list_items(value)[0] = words_of(object_at(value))[0]
        return value & ~PAYLOAD | address(list_items(value))

    fault = first_complaint("fun f(kept) { collect(); spoil(); return kept; }", forge, major=True)
    assert fault == "points into the middle of an object"


def test_a_missing_bit_is_found_at_the_next_scan():
    with VM(heap=HeapOptions(verify_maps=True), jit=False) as vm:
        complaints = complaining(vm)
        vm.register("collect", vm.collect)
        main = vm.load("fun f(kept) { collect(); collect(); return kept; } f(Map());")
        main()
        assert complaints == []
        f = next(each for each in vm.machine.subs if each.sub.name == "f")
        call = next(number for number, step in enumerate(f.steps) if step.op.name == "call")
        f.step(call).info.live = Ptr[int](vm.machine.bitmap(f.steps[call].live & ~1))
        main()
        assert b"is live, but an earlier map left it out, in scan #7" in complaints[0]
