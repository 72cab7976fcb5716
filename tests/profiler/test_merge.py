"""Merged runs, and the threads of one run."""

import json

import pytest
from attrs import evolve

from profiler import cli, dump
from profiler.formats import export, folded, text
from profiler.merge import just_thread, merge, of_threads
from profiler.model import Thread
from profiler.report import Report
from tests.support import profiles


def renumbered(profile):
    """The same run, with its subs in reverse order."""

    def moved(sub):
        return len(profile.subs) - 1 - sub if sub >= 0 else sub

    return evolve(
        profile,
        subs=profile.subs[::-1],
        calls=[evolve(c, caller=moved(c.caller), callee=moved(c.callee)) for c in profile.calls],
        stacks=[evolve(node, sub=moved(node.sub)) for node in profile.stacks],
        compiles=[
            evolve(c, sub=moved(c.sub), inlined=[*map(moved, c.inlined)]) for c in profile.compiles
        ],
        deopts=[evolve(deopt, sub=moved(deopt.sub)) for deopt in profile.deopts],
    )


def threaded():
    worker = renumbered(profiles.recursive(7))
    return of_threads([Thread("main", profiles.recursive(), 0.5), *[Thread("worker", worker)] * 2])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")

    def run(command, code=0, **dumps):
        for name, profile in dumps.items():
            (tmp_path / name).write_text(dump.dumps(profile))
        assert cli.main(command.split()) == code
        return [" ".join(line.split()) for line in "".join(capsys.readouterr()).splitlines()]

    return run


@pytest.mark.parametrize("make", [profiles.recursive, profiles.hostile])
def test_one_profile_merges_to_itself(make):
    assert merge([make()]) == make()


def test_subs_are_matched_whatever_their_numbers():
    parts = [profiles.recursive(), renumbered(profiles.recursive(7))]
    whole = merge(parts)
    assert parts == [profiles.recursive(), renumbered(profiles.recursive(7))]
    assert whole == merge([profiles.recursive(), profiles.recursive(7)])
    dump.check(whole)
    fib = Report(whole).subs[1]
    assert (fib.hits, fib.ops, fib.total_ops, fib.total_ticks) == (25 + 41, 196, 196, 1960)
    assert "script 60\n" in folded.render(Report(whole), "time")
    assert (whole.samples, len(whole.compiles), whole.deopts[0].count) == (96 + 144, 4, 6)


def test_ticks_of_different_lengths_add_up_in_seconds():
    one = profiles.exact(profiles.recursive())
    report = Report(merge([one, evolve(one, seconds_per_tick=3 * one.seconds_per_tick)]))
    assert (report.total_ticks, report.subs[0].total_ticks) == (4 * 960, 4 * 960)


def test_the_command_merges_and_saves(run):
    dumps = {"a": profiles.recursive(), "b": profiles.hostile()}
    run("a --format dump b a --output all", **dumps)
    assert dump.load("all") == merge([dumps[name] for name in "aba"])
    assert "148 ms 73.6% 148 ms 148 148 50 0 B compiled fib demo.lox:1" in run("all")
    assert "would overwrite" in run("a b --format dump --output b", 2)[0]


def test_an_edited_file_is_kept_apart(run):
    edited = evolve(profiles.recursive(), sources={"demo.lox": "// new\n" + profiles.SOURCE})
    output = run("a b --sub fib", a=profiles.recursive(), b=edited)
    assert sum(line.startswith("74 ms") for line in output) == 2
    assert output[-1].endswith("one is shown as demo.lox (2)")


@pytest.mark.parametrize(("view", "why"), [(profiles.sampled, "counts"), (profiles.exact, "exact")])
def test_unlike_dumps_are_refused(run, view, why):
    (message,) = run("a a b", 2, a=profiles.recursive(), b=view(profiles.recursive()))
    assert "can't merge a with b" in message and why in message


def test_threads_are_summed_and_listed(run):
    whole = threaded()
    assert dump.loads(dump.dumps(whole).encode()) == whole
    assert whole.wall_seconds == profiles.recursive().wall_seconds
    assert just_thread(whole, whole.threads[0]) == profiles.recursive()
    assert "96 ms 25.0% 500 ms 96 main, most in fib" in run("t", t=whole)
    assert "worker (2), most in fib" in text.closing_summary(Report(whole), None)
    listed = export.data(Report(merge([whole, whole, profiles.recursive()])))["threads"]
    assert [(each["name"], each["ops"], each["waiting_seconds"]) for each in listed] == [
        ("main", 3 * 96, 1.0),
        ("worker", 2 * 144, 0),
        ("worker (2)", 2 * 144, 0),
    ]


def test_one_thread_can_be_chosen(run):
    output = run("t --thread worker --by line", t=threaded())
    assert "62 ms 43.1% 62 41 0 B compiled demo.lox:2 fib if (n < 2) return n;" in output
    assert "it has main, worker, worker (2)" in run("t --thread boss", 2)[0]


def test_a_damaged_thread_is_named():
    document = json.loads(dump.dumps(threaded()))
    document["profile"]["threads"][1]["profile"]["calls"][0]["callee"] = 99
    with pytest.raises(dump.DumpError, match=r"threads\[1\].profile.calls\[0\] names a sub"):
        dump.loads(json.dumps(document).encode())
