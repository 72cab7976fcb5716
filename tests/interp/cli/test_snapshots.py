"""When the command takes heap snapshots, and what it does if it can't save one."""

import os
import resource
import signal
from pathlib import Path

import pytest

from interp.inspect.leaks import load
from tests.interp.cli.test_cli import in_a_folder_of_its_own, run, start  # noqa: F401

OPTIONS = "--no-jit", "--heap-snapshot", "a.heapsnapshot"
HOARD = """fun hoard(count, then) {
  var items = []; for (var i = 0; i < count; i = i + 1) push(items, [i]);
  then(); return items;
}
fun spin() { while (true) {} }
fun nothing() {}
"""


def largest(path="a.heapsnapshot"):
    owner = load(path).owners[0]
    return owner.path, owner.holds["(list)"].objects - 1


@pytest.mark.parametrize(
    ("ending", "option", "code", "when"),
    [
        ("hoard(999, spin);", "--max-ops=99999", 70, "at the op limit"),
        ("hoard(999, spin);", "--timeout=0.2", 70, "at the time limit"),
        ("fun f() { List(999999, 0); } hoard(999, f);", "--max-heap=1M", 70, "at the heap limit"),
        (
            "fun f() { receive(Channel()); } hoard(999, f);",
            "--max-threads=1",
            70,
            "at the deadlock",
        ),
        ("fun f() { exit(3); } hoard(999, f);", "--max-threads=1", 3, "at exit()"),
    ],
)
def test_a_run_that_is_stopped_still_has_its_frames(ending, option, code, when):
    actual, _, err = run(HOARD + ending, option, *OPTIONS)
    assert actual == code and f"Live heap {when}: " in err
    assert largest() == ("hoard (p.lox:3): items", 999)


def test_a_limit_finds_every_thread_where_it_was():
    source = "var go = Channel(); fun f() { send(go, 1); spin(); } spawn(hoard, 999, f);"
    _, _, err = run(HOARD + source + "receive(go); hoard(500, spin);", "--max-ops=999999", *OPTIONS)
    assert "Live heap at the op limit" in err
    assert [each.path for each in load("a.heapsnapshot").owners[:2]] == [
        "thread 1 (hoard): hoard (p.lox:3): items",
        "hoard (p.lox:3): items",
    ]


@pytest.mark.parametrize(("when", "least"), [([], 0.4), (["--heap-snapshot-at=peak"], 0.85)])
def test_the_peak_is_saved_when_it_has_gone_by_the_end(when, least):
    source = "hoard(9000, nothing); hoard(40000, nothing); hoard(20000, nothing);"
    code, _, err = run(HOARD + source, *OPTIONS, *when)
    path, count = largest()
    assert code == 0 and "Live heap near its peak" in err and "At the end, " in err
    assert path == "hoard (p.lox:2): items" and count > least * 40000


def test_a_signal_takes_one_whether_the_program_waits_or_runs():
    source = (
        """fun serve() { print 1; readline(); print_error("busy"); spin(); } hoard(999, serve);"""
    )
    with start(HOARD + source, *OPTIONS) as process:
        process.stdout.readline()
        for number in 1, 2:
            process.send_signal(signal.SIGUSR1)
            next(line for line in process.stderr if line.startswith(b"Saved"))
            assert largest(f"a.{number}.heapsnapshot") == ("hoard (p.lox:3): items", 999)
            if number == 1:
                process.stdin.close()
                next(line for line in process.stderr if line == b"busy\n")
        process.send_signal(signal.SIGINT)
        assert b"Live heap as the run was stopped" in process.stderr.read()
    assert process.returncode == 130 and largest()[1] == 999


def test_a_guest_takes_one_on_any_thread():
    source = """
        fun first() { heap_snapshot("first"); } fun second() { heap_snapshot("second"); }
        hoard(999, first); wait(spawn(hoard, 500, second));
        try { heap_snapshot("none/a"); } catch (error) { print error; }
    """
    code, out, _ = run(HOARD + source, "--no-jit")
    assert (code, out) == (0, "Can't write 'none/a': No such file or directory.\n")
    assert largest("first") == ("hoard (p.lox:3): items", 999)
    assert largest("second") == ("thread 1 (hoard): hoard (p.lox:3): items", 500)


def test_a_failed_write_keeps_the_old_file():
    Path("a.heapsnapshot").write_text("old")
    source = "print 1; readline(); var kept = hoard(999, nothing);"
    with start(HOARD + source, *OPTIONS, "--heap-snapshot-at=end") as process:
        process.stdout.readline()
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
        _, err = process.communicate(timeout=120)
    assert process.returncode == 70 and b"kept, (list)" in err
    assert err.endswith(b"interp: can't write a.heapsnapshot: File too large\n")
    assert Path("a.heapsnapshot").read_text() == "old"
    assert sorted(os.listdir()) == ["a.heapsnapshot", "p.lox"]
