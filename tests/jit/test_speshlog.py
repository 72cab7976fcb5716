"""The `speshlog` runcore, the saved log, and `python -m jit`."""

import io
import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from interp import VM, UsageError
from interp.bytecode.builder import Builder
from interp.native.state.log import Event
from jit.__main__ import main
from jit.explain import format, text
from jit.explain.format import Entry, LogError, Plan
from tests import ROOT

SAMPLE = ROOT / "tests/samples/speshlog-v1.jsonl"
DATA = SAMPLE.read_bytes()
LINES = DATA.splitlines(keepends=True)
LATEST = SAMPLE.with_name("speshlog-v2.jsonl").read_bytes()
EVERYTHING = ["entries", "events", "bytecode", *text.LISTINGS]
HOT = "fun twice(a) {\n  return a + a;\n}\nfor (var i = 0; i < 2000; i = i + 1) twice(i);\n"


def start(*arguments, cwd=None, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, env=environment, text=True, **streams)


def finish(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def logging(folder, source, *options):
    (folder / "p.lox").write_text(source)
    return start("-m", "interp", "--runcore", "speshlog", *options, "p.lox", cwd=folder)


def log_of(source, **options):
    with VM(runcore="speshlog", jit=False, stdout=io.BytesIO()) as vm:
        vm.run(source, **options)
        return vm.runcore.log()


def read(data):
    return format.read(io.BytesIO(data))


@pytest.fixture
def explain(capsys, tmp_path):
    def explain(*options, data=DATA):
        (tmp_path / "log").write_bytes(data)
        return main([str(tmp_path / "log"), *options]), *capsys.readouterr()

    return explain


def test_the_summary_ends_with_a_command_that_works(tmp_path):
    options = "--jit-blocking", "--output=-my log"
    code, out, err = finish(logging(tmp_path, HOT + "print 1;", *options))
    assert (code, out) == (0, "1\n")
    python, *command = shlex.split(err.splitlines()[-1])
    code, out, err = finish(start(*command, "--llvm", "--asm", cwd=tmp_path))
    assert (python, code, err) == ("python", 0, "")
    assert "inlined twice" in out and "define " in out and ".text" in out


def test_without_output_nothing_is_saved(tmp_path):
    code, _, err = finish(logging(tmp_path, HOT, "--no-jit"))
    assert code == 0 and os.listdir(tmp_path) == ["p.lox"]
    assert "p.lox:1 in twice: the JIT is off" in err and "--output run.spesh" in err


def test_the_log_survives_an_error(tmp_path):
    code, _, err = finish(logging(tmp_path, HOT + "twice(nil);", "--output", "log"))
    log = read((tmp_path / "log").read_bytes())
    assert (code, log.complete, log.header.ending) == (70, True, "runtime error")
    assert log.all(Entry, kind="parameter", sub="twice", value="whole")


def test_the_log_survives_ctrl_c(tmp_path):
    source = HOT + 'print_error("ready"); while (true) twice(1);'
    process = logging(tmp_path, source, "--output", "log", "--timeout", "60")
    assert process.stderr.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130
    log = read((tmp_path / "log").read_bytes())
    assert (log.complete, log.header.ending) == (True, "interrupted")
    assert log.all(Plan, sub="twice")


def test_entries_say_what_was_seen():
    log = log_of("""class P { init() { this.x = 1; this.y = 2; } get() { return this.y; } }
fun outer() { var kept = "a"; fun inner() { return kept; } kept = "b"; return inner; }
var inner = outer();
fun f(p, n) {
  var bound = p.get;
  inner();
  return [P(), bound(), sqrt(n)];
}
for (var i = 0; i < 5; i = i + 1) f(P(), 2);
f(P(), 2.5);""")

    def seen(kind, **wanted):
        return [(e.line, e.name, e.value) for e in log.all(Entry, kind=kind, **wanted)]

    assert seen("entry", sub="f") == [(4, "", "instance, whole"), (4, "", "instance, double")]
    assert seen("shape", sub="f") == [(5, "shape", "P{x y}")]
    callees = [value for *_, value in seen("invoke", sub="f")]
    assert callees == ["inner", "class P", "bound P.get", "built-in sqrt"]
    assert (6, "constant", "inner") in seen("static", sub="f")
    assert (2, "result", "string") in seen("type", sub="inner")
    assert seen("return", sub="f") == [(7, "value", "list")]
    _, second = log.all(Entry, kind="entry", sub="f")
    (late,) = log.all(Entry, sub="f", name="argument 1", value="double")
    assert (late.activation, late.signature) == (second.activation, 2)
    assert "argument 1 (n) = whole 80% or double 20%" in text.report(log)


def test_every_kind_of_entry_has_a_place_in_the_format():
    assert list(format.ENTRY_KINDS) == [kind.name.lower() for kind in Event]


@pytest.mark.parametrize(("turns", "found"), [(2400, True), (100, False)])
def test_a_megamorphic_site_is_a_finding_if_it_is_hot(turns, found):
    classes = "".join(f"class C{n} {{ f() {{}} }} push(all, C{n}());" for n in range(12))
    loop = f"for (var i = 0; i < {turns}; i = i + 1)\n  all[i % 12].f();"
    report = text.report(log_of(f"var all = []; {classes}\n{loop}"))
    assert ("1. <string>:3 in script: `invoke f 0` is megamorphic" in report) == found


def test_a_spent_quota_is_mentioned():
    with VM(runcore="speshlog", jit=False) as vm:
        assert "paused" not in vm.runcore.report("finished", None)
        vm.machine.thread.log.dropped = 12
        assert "quota was spent: 12 entries dropped" in vm.runcore.report("finished", None)


def test_the_log_needs_an_open_and_idle_vm():
    with VM(runcore="speshlog") as vm:
        assert vm.runcore.log().records == []
        vm.register("peek", vm.runcore.log, arity=0)
        with pytest.raises(Exception, match="between calls"):
            vm.run("peek();")
    with pytest.raises(UsageError, match="while the VM is open"):
        vm.runcore.log()


def test_guest_text_stays_text():
    builder = Builder("evil\x1b[2J.txt")
    sub = builder.sub("a\x1b[31m\n== forged\u202e", [])
    for each in ("push", "\x07\r"), ("ret",):
        sub.emit(*each)
    for each in [("closure", sub), ("call", 0), ("pop",)] * 4:
        builder.main.emit(*each)
    for log in log_of(builder), log_of(HOT.replace("a + a;", "a + a; // \x1b[2J\x9b\r")):
        report = text.report(log, shown=EVERYTHING) + text.summary(log, "\x1b")
        assert "\\x1b[2J" in report and "\n== forged" not in report
        assert report.replace("\n", "").isprintable()
        assert read("\n".join(format.lines(log)).encode()) == log


def test_version_1_opens_with_its_findings_and_explains_each_sub(explain):
    code, out, err = explain()
    assert (code, err) == (0, "")
    opening = out.partition("\n==")[0]
    assert "1. shapes.lox:4 in twice: deoptimised 30 times: expected whole, got string" in opening
    assert "    4 | fun twice(a) {" in opening
    assert "version 1. It has no classes, variable names, counts or times" in opening
    assert "~" not in out and "pay back" not in out and "of CPU" not in out
    for fact in (
        "arguments #2: (string)",
        "for the loop at line 10, entered by OSR: observed",
        "reason: hot after",
        "invalidated by a change to global scale",
        "line 11: inlined init",
        "line 11: allocation removed",
        "guard kept: ",
        "guard removed: shape of Point",
        "line 4: DEOPT 30 times",
    ):
        assert fact in out


@pytest.mark.parametrize(
    ("option", "title"),
    [
        ("--entries", "entries (line"),
        ("--code", "before specialisation:"),
        ("--code", "after specialisation:"),
        ("--llvm", "LLVM IR:"),
        ("--asm", "machine code:"),
    ],
)
def test_options_add_listings(explain, option, title):
    assert title in explain(option)[1] and title not in explain()[1]


def test_one_sub_can_be_picked(explain):
    out = explain("--sub", "work")[1]
    assert "== work" in out and "twice" not in out
    records = map(json.loads, explain("--sub", "work", "--format", "jsonl")[1].splitlines())
    assert {record["sub"] for record in records} == {"work", "init"}
    code, _, err = explain("--sub", "absent")
    assert code == 2 and "no sub named absent" in err


def test_jsonl_is_the_whole_log(explain):
    out = explain("--format", "jsonl")[1]
    assert out.encode() == DATA
    kinds = {json.loads(line)["kind"] for line in out.splitlines()}
    assert kinds >= set("entry parameter type static invoke return osr plan inline".split())
    assert kinds >= {"compile", "deopt"}


def test_version_2_opens_whole(explain):
    assert explain("--format", "jsonl", data=LATEST)[1].encode() == LATEST
    code, out, err = explain(data=LATEST)
    assert (code, err) == (0, "") and "version 1" not in out
    assert "deoptimised 30 times: expected a to be whole, got string" in out
    assert "log of thread 1 (work) of shapes.lox" in out and "this = Point" in out


def test_version_1_finds_the_plans_that_inlined_a_sub(explain):
    assert "inlined in plan 4 of script" in explain("--sub", "twice")[1]


def test_a_cut_off_log_is_read_with_a_warning(explain):
    code, out, err = explain(data=DATA[: len(DATA) - 2000])
    assert code == 0 and "cut off" in err and "deoptimised 30 times" in out


@settings(max_examples=60)
@given(st.integers(len(LINES[0]), len(DATA) - 2))
def test_a_log_can_be_cut_anywhere(length):
    log = read(DATA[:length])
    assert not log.complete and len(log.records) >= DATA[:length].count(b"\n") - 1
    assert text.report(log, shown=EVERYTHING).startswith("Specialization log")


def test_windows_line_ends_are_not_damage():
    assert read(DATA.replace(b"\n", b"\r\n")) == read(DATA)


def test_a_byte_order_mark_and_a_blank_last_line_are_not_damage():
    assert read(b"\xef\xbb\xbf" + DATA + b"\n") == read(DATA)


DAMAGE = {
    "empty": (b"", "not a specialization log"),
    "binary": (bytes(range(256)), "not a specialization log"),
    "a profile": (SAMPLE.with_name("profile-v1.json").read_bytes(), "not a specialization log"),
    "newer": (DATA.replace(b'"version": 1', b'"version": 3'), "version 3"),
    "no version": (DATA.replace(b'"version": 1', b'"version": "1"'), "no valid version"),
    "edited": (DATA.replace(b'"count": 30', b'"count": 31'), "has changed"),
    "a line lost": (b"".join(LINES[:5] + LINES[6:]), "has changed"),
    "two logs": (DATA + DATA, "after its end"),
    "a bad last byte": (DATA[:-1] + b"x", "not a JSON object"),
    "nested": (LINES[0] + b"[" * 100_000 + b"\n", "line 2 is not"),
    "unknown": (LINES[0] + b'{"kind": []}\n', "no known kind"),
    "wrong type": (DATA.replace(b'"count": 30', b'"count": NaN'), "no valid 'count'"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_gets_a_message(explain, name):
    data, message = DAMAGE[name]
    code, out, err = explain(data=data)
    assert (code, out, err.count("\n")) == (65, "", 1) and message in err


@settings(max_examples=100)
@given(st.integers(0, len(DATA) - 1), st.integers(1, 255))
def test_any_changed_byte_is_noticed(at, change):
    changed = DATA[:at] + bytes([DATA[at] ^ change]) + DATA[at + 1 :]
    assume(changed.rstrip() != DATA.rstrip())  # other white space at the end is no damage
    with pytest.raises(LogError):
        read(changed)


@settings(max_examples=100)
@given(st.data())
def test_odd_values_in_a_log_with_no_checksum_are_refused_or_shown(data):
    lines = data.draw(st.sampled_from([LINES, LATEST.splitlines()]))
    records = [json.loads(line) for line in lines[:-1]]
    kind = data.draw(st.sampled_from(sorted({record["kind"] for record in records})))
    record = data.draw(st.sampled_from([each for each in records if each["kind"] == kind]))
    odd = [0, 7, -1, 2**62, 10**30, 1e308, None, True, "", "\ud800\x1b", "install", [], {"a": 1}]
    odd += [{}, {"a": {}}, {"a": {"b": 0}}]
    record[data.draw(st.sampled_from(sorted(record)))] = data.draw(st.sampled_from(odd))
    try:
        log = read("\n".join(map(json.dumps, records)).encode())
    except LogError as error:
        assert "log" in str(error)
    else:
        assert text.report(log, shown=EVERYTHING).replace("\n", "").isprintable()


def test_a_missing_log(tmp_path, capsys):
    assert main([str(tmp_path / "absent")]) == 66
    assert "No such file" in capsys.readouterr().err


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    process = start("-m", "jit", SAMPLE, stdout=writing)
    os.close(writing)
    assert finish(process) == (0, None, "")


def test_reading_loads_neither_llvm_nor_the_runtime():
    code, _, imports = finish(start("-X", "importtime", "-m", "jit", SAMPLE))
    assert code == 0 and "jit.explain.text" in imports
    assert "llvmlite" not in imports and " interp" not in imports


def test_a_constant_global_is_shown_with_its_value():
    log = log_of("var k = 42; fun f() { return k; } for (var i = 0; i < 9; i = i + 1) f();")
    assert "whole 42.0" in {
        entry.value for entry in log.all(format.Entry) if entry.kind == "static"
    }
