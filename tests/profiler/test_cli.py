"""`python -m profiler`, as its users see it."""

import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from profiler import cli, dump
from profiler.model import Profile
from tests import ROOT
from tests.support import profiles

SAMPLE = ROOT / "tests" / "samples" / "profile-v1.json"
FORMATS = ["text", "json", "callgrind", "html", "folded", "speedscope"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in a folder with the dumps `old`, `new`, `sampled`, `hostile` and `empty`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(os, "fsync", lambda _: None)
    dump.save(profiles.recursive(), "old")
    dump.save(profiles.exact(profiles.recursive(7)), "new")
    dump.save(profiles.sampled(profiles.recursive()), "sampled")
    dump.save(profiles.hostile(), "hostile")
    dump.save(Profile(runcore="subprof", program="-", counted=True), "empty")

    def run(command, code=0):
        try:
            result = cli.main(command.split())
        except SystemExit as stop:
            result = stop.code
        out, err = capsys.readouterr()
        assert result == code, err
        return err if code else out

    return run


def lines(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, timeout=60, **options)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("old", "74 ms 77.1% 74 ms 74 74 25 0 B compiled fib demo.lox:1"),
        ("old --by line", "38 ms 39.6% 38 25 0 B compiled demo.lox:2 fib if (n < 2) return n;"),
        ("old --by op --sub fib", "13 ms 13.5% 13 compiled fib+1 ret demo.lox:2"),
        ("old --annotate", "36 ms 37.5% 36 12 compiled 3 3 | return fib(n - 1) + fib(n - 2);"),
        ("old --annotate", "0 0.0% 0 0 7 | fun unused() { return nil; }"),
        ("old --calls", "17 ms 17.7% 17 5 to odd at demo.lox:5"),
        ("old --calls", "recursive 24 from fib at demo.lox:3"),
        ("old --levels", "62 ms 64.6% 62 4 fib'1 -> fib'2 at demo.lox:3"),
        ("old --jit", "3 demo.lox:3 fib: expected int, found float"),
        ("old --jit", "3 ms 96 B script, loop at line 9"),
        ("sampled", "10 ms 10.4% 19 ms interpreted even demo.lox:5"),
        ("sampled --calls", "74 ms 77.1% from script at demo.lox:9"),
        ("new --format folded", "script;fib 1220"),
        ("old --format folded --weight ops", "script;even;odd 9"),
        ("old --format folded --by line", "script (demo.lox:9);fib (demo.lox:2) 10"),
        ("hostile --format folded", r"script;a\x3bb 12 10"),
        ("new --compare old", "96 144 +48 +50.0% ops"),
        ("new --compare old", "38 62 +24 +63.2% fib demo.lox:2 if (n < 2) return n;"),
        ("new --compare sampled", "74 ms 122 ms +48 ms +64.9% fib demo.lox:1"),
        ("old --compare old --threshold 0", "No line changed."),
        ("old --compare empty", "0 74 +74 new fib demo.lox:1"),
        ("empty --compare old", "74 0 -74 -100.0% fib demo.lox:1"),
        ("empty --by line --annotate --calls --jit", "No sub was seen to run."),
    ],
)
def test_reports(run, command, expected):
    assert expected in lines(run(command))


def test_sort_and_top(run):
    *_, first, second, rest = lines(run("old --sort total-ops --top 2"))
    assert (first.split()[-2], second.split()[-2], rest) == ("script", "fib", "... and 2 more")


def test_lines_are_shown_without_their_source(run):
    profile = profiles.recursive()
    profile.sources = {}
    profile.subs[0].ops[0].line = 10**15
    dump.save(profile, "bare")
    output = lines(run("bare --annotate"))
    assert "demo.lox (its source is not in the dump)" in output
    assert f"1 ms 1.0% 1 1 interpreted {10**15} |" in output


@pytest.mark.parametrize("name", ["old", "hostile"])
@pytest.mark.parametrize("width", [60, 80])
def test_text_fits_the_terminal_and_cannot_drive_it(run, monkeypatch, name, width):
    monkeypatch.setenv("COLUMNS", str(width))
    for line in run(f"{name} --by line --annotate --calls --jit").split("\n"):
        assert line.isprintable()
        assert sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) <= width


def test_nothing_is_cut_in_a_file_or_a_pipe(run, monkeypatch):
    assert "関" * 90 not in run("hostile --annotate")
    run("hostile --annotate --output out")
    assert "関" * 90 in Path("out").read_text("utf-8")
    monkeypatch.delenv("COLUMNS")
    result = python(
        "-X",
        "utf8",
        "-m",
        "profiler",
        Path("hostile").resolve(),
        "--annotate",
        stdout=subprocess.PIPE,
    )
    assert "関" * 90 in result.stdout.decode()


def test_json(run):
    report = json.loads(run("old --format json"))
    for view in "subs", "lines", "ops":
        assert sum(row["ops"] for row in report[view]) == report["total"]["ops"] == 96
    assert report["total"]["tiers"] == [210, 740, 0, 10]
    assert json.loads(run("sampled --format json"))["total"]["ops"] is None
    names = [sub["name"] for sub in json.loads(run("hostile --format json"))["subs"]]
    assert names[1:] == profiles.HOSTILE_NAMES


@pytest.mark.parametrize("name", ["old", "new", "sampled", "hostile"])
def test_folded_stacks_sum_to_the_total(run, name):
    stacks = run(f"{name} --format folded").splitlines()
    total = json.loads(run(f"{name} --format json"))["total"]["ticks"]
    assert sum(int(stack.rpartition(" ")[2]) for stack in stacks) == total


def test_namesakes_stay_apart(run):
    stacks = run("hostile --format folded").splitlines()
    assert len(stacks) == 1 + len(profiles.HOSTILE_NAMES)
    assert max(stack.count(";") for stack in stacks) == 1


def test_a_run_too_short_to_sample_is_weighted_by_ops(run):
    profile = profiles.exact(profiles.recursive())
    for sub in profile.subs:
        for op in sub.ops:
            op.ticks = [0, 0, 0, 0]
    dump.save(profile, "short")
    assert "script;fib 74" in lines(run("short --format folded"))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["hostile", "empty"])
def test_output_holds_what_stdout_would(run, monkeypatch, name, format):
    monkeypatch.setenv("COLUMNS", "1000")
    assert run(f"{name} --format {format} --output out") == ""
    assert Path("out").read_text("utf-8") == run(f"{name} --format {format}")


def test_the_threshold_is_exact(run):
    assert "+50.0%" in run("new --compare old --threshold 50%")
    assert "from 96 to 144" in run("new --compare old --threshold 49.999", 1)
    assert "-33.3%" in run("old --compare new --threshold 0")


def test_comparing_survives_moved_lines_and_a_renamed_file(run):
    profile = profiles.recursive()
    profile.sources = {"other.lox": "// new\n" + profiles.SOURCE}
    for sub in profile.subs:
        for item in sub, *sub.ops:
            item.file, item.line = "other.lox", item.line + 1
    profile.subs[1].ops[4].count += 5
    dump.save(profile, "moved")
    changes = json.loads(run("moved --compare old --format json"))["lines"]
    assert [(c["line"], c["old_ops"], c["new_ops"]) for c in changes] == [(4, 36, 41)]


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("missing", 66, "missing: No such file"),
        ("old --compare missing", 66, "missing: No such file"),
        (".", 66, "directory"),
        ("program", 65, "program: not a profile dump"),
        ("old --top -1", 2, "invalid count"),
        ("old --sub nobody", 2, "no sub named nobody"),
        ("old --format html --top 3", 2, "only for --format text"),
        ("sampled --sort ops", 2, "no counts"),
        ("old --threshold 1", 2, "needs --compare"),
        ("old --compare new --threshold nan", 2, "invalid percentage"),
        ("old --compare sampled --threshold 1", 2, "needs counts"),
        ("old --compare new --format folded", 2, "text, json or html"),
        ("old --output missing/out", 2, "can't write missing/out"),
        ("old --output link", 2, "would overwrite"),
        ("new --compare old --output ./old", 2, "would overwrite"),
    ],
)
def test_refusals(run, command, code, message):
    Path("program").write_text("push 1\n")
    Path("link").symlink_to("old")
    assert message in run(command, code)
    assert dump.load("old") == profiles.recursive()


def test_a_closed_stdout_is_reported(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert run("old", 70) == "profiler: can't write the report: stdout is closed\n"


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = python("-m", "profiler", SAMPLE, stdout=pipe)
    assert (result.returncode, result.stderr) == (0, b"")


def test_an_ascii_terminal_gets_escapes(tmp_path):
    dump.save(profiles.hostile(), tmp_path / "dump")
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = python("-m", "profiler", tmp_path / "dump", stdout=subprocess.PIPE, env=env)
    assert rb"na\xefve" in result.stdout


def test_reading_a_dump_loads_no_vm():
    script = "import sys, profiler.cli; print(*sys.modules)"
    modules = python("-c", script, stdout=subprocess.PIPE, check=True).stdout.split()
    assert not {b"interp", b"llvmlite"} & set(modules)


def test_a_run_that_was_cut_short_passes_no_threshold(run):
    profile = dump.load("old")
    profile.ending = "op limit"
    dump.save(profile, "cut")
    assert "ended differently" in run("cut --compare new --threshold 50", 1)
