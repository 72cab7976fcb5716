"""The timeline: what the runcores record, how it is bounded, and its Chrome trace."""

import json
import time
from collections import Counter
from itertools import pairwise

import pytest
from attrs import evolve

import runcores
from interp import VM, HeapOptions, JitOptions
from profiler import cli, dump
from profiler.formats import chrome
from profiler.formats.tracks import tracks
from profiler.merge import of_threads
from profiler.model import Thread
from profiler.report import Report
from profiler.terms import ROOT, Tier
from runcores.profiling.record import timeline as recording
from tests.support import profiles

PROGRAM = """\
fun twice(x) {
  return x + x;
}
fun churn(n) { for (var i = 0; i < n; i = i + 1) kept = [i, i, i]; }
var kept;
fun warm() { for (var i = 0; i < 3000; i = i + 1) twice(i + 0.5); }
"""


def profiled(name="subprof", **options):
    jit, heap = JitOptions(blocking=True, osr=False), HeapOptions(nursery=64 << 10)
    return VM(runcore=runcores.find(name)(**options), jit=jit, heap=heap)


def of_kind(profile, kind):
    return [event for event in profile.timeline.events if event.kind == kind]


@pytest.mark.parametrize("name", ["subprof", "sample"])
def test_events_are_in_order_and_agree_with_the_totals(name):
    with profiled(name) as vm:
        vm.set_log("jit.deopt")  # the VM log still hears what the timeline does
        vm.run(PROGRAM + 'warm(); twice("a"); twice("b"); churn(20000);')
        vm.collect()
        profile, statistics = vm.runcore.profile(), vm.heap_statistics()
        assert len(vm.read_log()) == 2
    dump.check(profile)
    report, timeline = Report(profile), profile.timeline
    twice = [e for e in timeline.events if e.sub != ROOT and report.name(e.sub) == "twice"]
    assert [event.kind for event in twice] == ["compile", "install", "deopt", "deopt"]
    assert twice[0].start + twice[0].length <= twice[1].start
    assert report.position(twice[2].sub, twice[2].op)[1] == 2
    assert twice[2].reason == "expected double, found string"
    assert len(of_kind(profile, "compile")) == len(profile.compiles)
    assert len(of_kind(profile, "minor")) == statistics.minor_collections > 1
    assert len(of_kind(profile, "major")) == statistics.major_collections == 1
    assert all(event.kept < event.used for event in of_kind(profile, "minor")[:-1])
    assert all(event.start + event.length <= timeline.length for event in timeline.events)
    assert tracks(report)[0].omissions() == []
    # Readers drop or misplace a span that overlaps the next in its lane, by however little.
    records = json.loads(chrome.render(tracks(report)))["traceEvents"]
    spans = sorted((it["tid"], it["ts"], it["dur"]) for it in records if it["ph"] == "X")
    for (lane, start, length), (next_lane, next_start, _) in pairwise(spans):
        assert lane != next_lane or start + length <= next_start


def test_a_full_timeline_covers_the_whole_run_and_says_what_it_dropped(monkeypatch):
    monkeypatch.setattr(recording, "EVENTS", 4)
    monkeypatch.setattr(recording, "SAMPLES", 4)
    with profiled(rate=20_000) as vm:
        vm.run(PROGRAM + "warm();" + 'twice("a");' * 21 + "churn(200000);")
        profile, statistics = vm.runcore.profile(), vm.heap_statistics()
    assert [event.count for event in of_kind(profile, "deopt")] == [8, 8, 5]
    minors = of_kind(profile, "minor")
    assert len(minors) <= 4 < sum(each.count for each in minors) == statistics.minor_collections
    assert all(each.total / each.count <= each.length <= each.total for each in minors)
    assert len(profile.timeline.slices) <= 4 < profile.samples
    deopts, collections = tracks(Report(profile))[0].omissions()
    assert deopts == "Kept 3 of 21 deopts: the last of each 8 in a row."
    assert f"of {statistics.minor_collections:,} minor collections: the longest" in collections


@pytest.mark.parametrize("ticks", ["sampled", "exact"])
def test_slices_follow_the_phases_and_leave_out_the_hosts_time(ticks):
    spin = "var end = clock() + 0.04; while (clock() < end) for (var i = 0; i < 999; i = i + 1) {}"
    with VM(runcore=runcores.find("subprof")(ticks=ticks), jit=False) as vm:
        vm.run(f"fun first() {{ {spin} }} fun second() {{ {spin} }}")
        vm.call("first")
        time.sleep(0.05)
        vm.call("second")
        report = Report(vm.runcore.profile())
    timeline = report.profile.timeline
    names = [report.name(each.sub) for each in timeline.slices]
    between = names[len(names) - names[::-1].index("first") : names.index("second")]
    assert set(between) == {"(root)"}
    tiers = [sum(each.tiers[tier] for each in timeline.slices) for tier in Tier]
    assert max(tiers) == tiers[Tier.INTERPRETED]
    assert sum(tiers) < timeline.length - 45_000_000


def test_a_pause_is_left_out():
    with profiled() as vm:
        vm.runcore.pause()
        vm.run(PROGRAM + 'warm(); twice("a"); churn(5000);')
        resumed = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        vm.runcore.resume()
        vm.call("twice", "b")
        vm.runcore.pause()
        vm.call("twice", "c")
        vm.runcore.resume()
        timeline = vm.runcore.profile().timeline
    assert [event.kind for event in timeline.events] == ["deopt"]
    assert timeline.origin > resumed


def trace_of(profile, tmp_path):
    dump.save(profile, tmp_path / "dump")
    assert dump.load(tmp_path / "dump") == profile
    output = tmp_path / "trace.json"
    assert cli.main([str(tmp_path / "dump"), "--format=chrome", f"--output={output}"]) == 0
    return json.loads(output.read_text())["traceEvents"]


def test_the_chrome_trace(tmp_path):
    events = trace_of(profiles.timed(), tmp_path)
    lanes = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    drawn = [
        (lanes.get(e["tid"]), e["name"], e["ts"], e.get("dur")) for e in events if e["ph"] in "Xi"
    ]
    assert drawn == [
        (None, "Kept 1 of 3 deopts: the last of each 3 in a row.", 0, None),
        ("Tier (sampled)", "interpreted", 0, 25_000),
        ("Tier (sampled)", "compiled", 25_000, 50_000),
        ("Busiest sub (sampled)", "even", 0, 25_000),
        ("Busiest sub (sampled)", "fib", 25_000, 50_000),
        ("Compiler", "compile fib", 10_000, 12_000),
        ("Installs and invalidations", "install fib", 23_000, None),
        ("Collector", "major collection", 40_000, 2000),
        ("Deopts", "deopt fib", 60_000, None),
    ]
    assert events[-1]["args"] == {
        "reason": "expected int, found float",
        "at": "demo.lox:3",
        "stands_for": 3,
        "their_total_ns": 0,
    }
    shares = [e["args"]["compiled"] for e in events if e["name"] == "% of time"]
    assert shares == [0, 92, 100, 0, 0]


def test_threads_share_one_clock(tmp_path):
    main, worker = profiles.timed(), profiles.timed(origin=30_000_000)
    events = trace_of(of_threads([Thread("main", main), Thread("worker", worker)]), tmp_path)
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    compiles = [(names[e["pid"]], e["ts"]) for e in events if e.get("cat") == "compile"]
    assert compiles == [("main", 10_000), ("worker", 40_000)]
    assert set(Counter(e["tid"] for e in events if e["name"] == "thread_name").values()) == {1}


def test_a_dump_without_a_timeline_has_no_trace(tmp_path, capsys):
    dump.save(profiles.timed(), tmp_path / "dump")
    assert cli.main([str(tmp_path / "dump")] * 2 + ["--format=chrome"]) == 2
    assert "has no timeline" in capsys.readouterr().err


def test_a_timeline_that_names_a_missing_sub_is_refused():
    profile = profiles.timed()
    profile.timeline.events[0] = evolve(profile.timeline.events[0], sub=9)
    with pytest.raises(dump.DumpError, match=r"timeline.events\[0\] names a sub"):
        dump.check(profile)
