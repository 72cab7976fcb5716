"""The sampler. Each program runs until it has enough samples, so a busy machine changes nothing.

programs/benchmarks/sampling.py measures how accurate the shares are.
"""

import io
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import runcores
from interp import VM, JitOptions
from interp.native.heap.state import Activity
from jit.backend.line_table import line_table
from jit.driver import worker
from profiler.formats import text
from profiler.terms import CUT, ROOT, Tier
from runcores.profiling.native import sampling
from runcores.profiling.record import sampler
from tests.support.runs import every_tier, profiled, report_of, sub_row

pytestmark = pytest.mark.skipif(not sampler.SUPPORTED, reason="there is no timer for a thread here")

SPIN = """fun spin(n) {
  var x = 0.5;
  for (var i = 0; i < n; i = i + 1)
    x = 1 / (x + 1 / (x + 1 / (x + 1 / (x + 1))));
  return x;
}
"""


def sampled(source, *arguments, jit=False, until=lambda report: report.profile.samples >= 200):
    with VM(runcore=runcores.find("sample")(rate=10_000), jit=jit) as vm:
        vm.run(source)
        for _ in range(300):
            vm.call("main", *arguments)
            if until(report := report_of(vm)):
                return report
    pytest.fail("the samples that were expected never came")


@pytest.fixture
def only_built_ins(monkeypatch):
    """An eager JIT's work is host time too, and may fall on any line. Tell it from a built-in's."""
    monkeypatch.setattr(sampler, "Activity", SimpleNamespace(HOST=Activity.GUEST))


def stacks(report):
    """Each sampled stack, as names and lines from the root up, with its ticks by tier."""
    paths = {ROOT: ()}
    for index, node in enumerate(report.profile.stacks):
        line = report.position(node.sub, node.op)[1]
        paths[index] = (*paths[node.parent], (report.name(node.sub), line))
        if any(node.ticks):
            yield paths[index], node.ticks


@every_tier
def test_samples_land_on_the_running_line_with_its_callers(jit):
    source = SPIN + "fun middle(n) { return spin(n); }\nfun main() { middle(200000); }"
    hot = ("main", 8), ("middle", 7), ("spin", 4)
    report = sampled(source, jit=jit, until=lambda report: hot in dict(stacks(report)))
    for path, _ in stacks(report):
        names = [name for name, _ in path]
        assert names in (["script"], ["main", "middle", "spin"][: len(path)])
    assert sum(sum(ticks) for _, ticks in stacks(report)) == report.total_ticks
    assert not report.profile.counted and not report.calls[0].calls


@pytest.mark.parametrize("loop", ["", "for (var i = 0; i < 3; i = i + 1)"])
def test_compiled_recursion_is_sampled_at_its_true_depth(loop):
    source = f"""fun down(n, x) {{ if (n > 0) return down(n - 1, x) + 1;
      {loop} x = {"1 / (1 + " * 60} x {")" * 60};
      return x; }}
    fun main() {{ var x = 0.5; for (var i = 0; i < 9000; i = i + 1) x = down(6, x); }}"""

    def depths(report):
        """The time at each level, without that of deeper ones."""
        totals = Counter()
        for call in report.calls:
            totals[call.callee_level] += call.ticks * (report.name(call.callee) == "down")
        return Counter({level: totals[level] - totals[level + 1] for level in range(9)})

    report = sampled(source, jit=True, until=lambda report: report.tiers[Tier.COMPILED] > 50e6)
    assert depths(report).most_common(1)[0][0] == 6
    (again,) = (edge for edge in report.edges() if edge.caller == edge.callee)
    assert again.ticks == sub_row(report, "down").total_ticks - depths(report)[0]


def test_an_inlined_callee_is_a_frame_of_compiled_code():
    source = """fun tiny(x) { return 1 / (x + 1 / (x + 1 / (x + 1))); }
    fun main() { var x = 0.5; for (var i = 0; i < 500000; i = i + 1) x = tiny(x); return x; }"""

    def seen(report):
        tiny = sub_row(report, "tiny")
        inlined = any(tiny.sub in each.inlined for each in report.profile.compiles)
        return inlined and tiny.ticks[Tier.COMPILED]

    report = sampled(source, jit=True, until=seen)
    callers = {path[:-1] for path, _ in stacks(report) if path[-1][0] == "tiny"}
    assert callers == {(("main", 2),)}


def test_work_that_only_the_next_turn_needs_keeps_its_place():
    """LLVM moves the callee's divisions past the loop's poll, and by default drops their lines."""
    source = f"""fun small(x, c) {{ {"x = c / x; " * 8}return x; }}
    fun main(c) {{
      var x = 1.7;
      for (var i = 0; i < 5000; i = i + 1) {{ x = c / x; x = small(x, c); }}
      return x;
    }}
    main(3.3);"""
    with VM(runcore="sample", jit=JitOptions(blocking=True)) as vm:
        vm.run(source)
        loop = vm.jit.compilations[-1]
        found = {loop.positions[number].places for _, number in line_table(loop.object_code)}
    assert len([places for places in found if len(places) == 2]) >= 8


@every_tier
@pytest.mark.parametrize(
    ("work", "tier"),
    [
        ('find(text, "ab");', Tier.BUILTIN),
        ("for (var j = 0; j < 2000; j = j + 1) kept = [kept];", Tier.COLLECTOR),
    ],
)
def test_time_outside_bytecode_goes_to_its_line(jit, work, tier, only_built_ins):
    source = f"""var kept; var text = join(List(100000, "a"), "");
    fun main() {{ for (var i = 0; i < 20; i = i + 1)
      {work}
    }}"""
    report = sampled(source, jit=jit, until=lambda report: sub_row(report, "main").ticks[tier])
    main = sub_row(report, "main").sub
    assert {row.line for row in report.lines if row.sub == main and row.ticks[tier]} == {3}


def test_writing_the_output_is_host_time():
    class SlowFile(io.BytesIO):
        def write(self, data):
            time.sleep(0.02)

    with VM(runcore="sample", jit=False, stdout=SlowFile()) as vm:
        vm.run('var text = join(List(100000, "a"), "");\nprint text;')
        assert any(row.ticks[Tier.BUILTIN] for row in report_of(vm).lines if row.line == 2)


def test_starting_the_jits_worker_is_on_no_line(monkeypatch):
    start = worker.start_thread
    monkeypatch.setattr(worker, "start_thread", lambda *a: time.sleep(0.05) or start(*a))
    with VM(runcore="sample") as vm:
        vm.run(SPIN + "spin(5000);")
        assert vm.machine.thread.vm.tiering.wake_file
        assert sub_row(report_of(vm), "spin").ticks[Tier.BUILTIN] < 50e6


@every_tier
def test_a_callback_is_guest_code_above_the_built_in(jit, only_built_ins):
    source = SPIN + "fun less(a, b) { return spin(50000) < 0; }\nfun main() { sort([1, 2], less); }"
    report = sampled(source, jit=jit)
    inside = [(path, ticks) for path, ticks in stacks(report) if path[-1][0] == "spin"]
    assert {path[:-1] for path, _ in inside} == {(("main", 8), ("less", 7))}
    assert not any(ticks[Tier.BUILTIN] for _, ticks in inside)


@every_tier
def test_a_deep_stack_is_folded_and_loses_no_total(jit):
    source = SPIN + "fun down(n) { if (n > 0) down(n - 1); else spin(500000); }\n"
    source += "fun main() { down(50000); }"
    report = sampled(source, jit=jit, until=lambda report: sub_row(report, "spin").time)
    paths = {tuple(name for name, _ in path) for path, _ in stacks(report)}
    assert {path for path in paths if "spin" in path} == {("main", "down", "spin")}
    down, spin = sub_row(report, "down"), sub_row(report, "spin")
    assert down.total_ticks == down.time + spin.time


def test_a_stack_of_too_many_subs_is_cut_but_each_keeps_its_total():
    last = sampling.DEEPEST + 50
    source = SPIN + "".join(f"fun f{n}() {{ f{n + 1}(); }}" for n in range(last))
    source += f"fun f{last}() {{ spin(500000); }} fun main() {{ f0(); }}"
    report = sampled(source, until=lambda report: sub_row(report, "spin").time)
    for path, _ in stacks(report):
        if path[-1][0] == "spin":
            ends = [name for name, _ in (path[0], *path[sampling.DEEPEST :])]
            assert ends == ["main", "(frames left out)", f"f{last}", "spin"]
    assert sub_row(report, f"f{last - 10}").total_ticks >= sub_row(report, "spin").time
    assert "of the time is in stacks that have frames left" in text.graph_caveat(report, "time")


def test_the_tree_stops_growing_but_totals_are_kept():
    """Each stack has 150 subs, in an order of its own."""
    source = """var subs = []; fun walk(n, x) {
      if (n > 0) subs[x % 150](n - 1, (x * 75 + 74) % 65537);
    }
    fun main() { for (var i = 0; i < 20000; i = i + 1) walk(150, i); }"""
    source += "".join(f"fun f{n}(n, x) {{ walk(n, x); }} push(subs, f{n});" for n in range(150))
    report = sampled(source, until=lambda r: any(node.sub == CUT for node in r.profile.stacks))
    assert len(report.profile.stacks) < 2.2 * sampling.NODES
    outside = sum(sub_row(report, name).time for name in ("script", "main"))
    assert sub_row(report, "walk").total_ticks == report.total_ticks - outside


@every_tier
def test_tail_calls_throws_and_deopts_never_tear_the_profile(jit):
    source = """
    .sub ping n, load_global pong, load n, push 1, sub, tail_call 1, .end
    .sub pong n, load n, push 0, gt, jump_if_true more, load n, throw
    more:, load_global ping, load n, tail_call 1, .end
    push 0, store i
    again:, try caught, load_global ping, push 20, call 1, pop, end_try, push nil
    caught:, pop, load i, push 1, add, store i, load i, push 50000, lt, jump_if_true again
    """.replace(",", "\n")
    report = profiled(source, jit, lang="asm", name="sample", options={"rate": 20_000})
    assert report.profile.samples > report.profile.lost_samples
    assert {path[0][0] for path, _ in stacks(report)} == {"script"}


def test_calls_shorter_than_the_period_are_sampled():
    with VM(runcore="sample", jit=False) as vm:
        vm.run(SPIN)
        for _ in range(3000):
            vm.call("spin", 500)
        report = report_of(vm)
    assert sub_row(report, "spin").time > 0


def test_vms_on_different_threads_keep_their_own_samples():
    def names(own):
        report = sampled(SPIN.replace("spin", own) + f"fun main() {{ {own}(200000); }}")
        return {name for path, _ in stacks(report) for name, _ in path} - {"script"}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(names, "abc")) == [{"main", own} for own in "abc"]


def test_the_hosts_signal_mask_is_put_back():
    everything = range(signal.SIGRTMIN, signal.SIGRTMAX)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, everything)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])  # an emulator keeps some for itself
    try:
        assert sampled(SPIN + "fun main() { spin(200000); }").total_ticks
        assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == blocked
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def test_without_a_timer_ticks_are_exact(monkeypatch):
    monkeypatch.setattr(sampler, "SUPPORTED", False)
    report = profiled(SPIN + "spin(100);", name="sample")
    assert report.profile.tick_method == "exact" and sub_row(report, "spin").time


@pytest.mark.parametrize("options", [{"rate": 0}, {"rate": 1e6}, {"ticks": "some"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        runcores.find("sample")(**options)
