"""Tracebacks and reports show columns and qualified names."""

import io
import json
import os
from pathlib import Path

import pytest
from attrs import evolve

from interp import VM, Builder, GuestError, JitOptions
from jit import __main__ as jit_cli
from jit.explain import format
from profiler import cli as profiler_cli
from profiler.compare import Comparison
from profiler.report import Report
from tests.support.runs import every_tier, profiled

NAMES = pytest.mark.parametrize("name", ["twice:", "Point>>twice:"])


def program(*arguments):
    builder = Builder("p.st", "Point = (\n\n  twice: n = (\n    ^ n + n )\n)\n")
    twice = builder.sub("twice:", ["n"], is_global=True, line=3, qualified_name="Point>>twice:")
    twice.at(4, column=7).emit("load", "n")
    twice.at(4, column=11).emit("load", "n")
    twice.at(4, column=9).emit("add")
    twice.at(4, column=5).emit("ret")
    for argument in arguments:
        builder.main.emit("load_global", "twice:")
        builder.main.emit("push", argument)
        builder.main.emit("call", 1)
        builder.main.emit("pop")
    return builder


@every_tier
def test_a_traceback(jit):
    with VM(jit=jit) as vm, pytest.raises(GuestError) as caught:
        vm.run(program(*[1] * 30, None))
    inner, outer = caught.value.traceback
    assert (inner.name, inner.qualified_name, inner.column) == ("twice:", "Point>>twice:", 9)
    assert str(inner) == "[line 4] in Point>>twice:() (p.st:4:9)"
    assert str(outer) == "[line 1] in script (p.st)"


def test_lox_keeps_to_its_own_trace():
    with VM() as vm, pytest.raises(GuestError) as caught:
        vm.run(program(None), lang="lox")
    assert str(caught.value.traceback[0]) == "[line 4] in twice:()"


def test_the_trace(capsys):
    with VM(runcore="trace") as vm:
        vm.run(program(1))
    assert "p.st:4:9 Point>>twice:: add [1, 1]" in " ".join(capsys.readouterr().err.split())


@NAMES
def test_a_profile(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with VM(runcore="subprof") as vm:
        vm.run(program(1))
        assert "Point>>twice:" in vm.runcore.report("finished", "dump")
    assert profiler_cli.main(["dump", "--by", "op", "--sub", name]) == 0
    assert "Point>>twice:+2 add  p.st:4:9" in capsys.readouterr().out
    assert profiler_cli.main(["dump", "--format", "json"]) == 0
    ops = json.loads(capsys.readouterr().out)["ops"]
    assert {op.get("column") for op in ops} == {None, 5, 7, 9, 11}


def test_a_dump_with_only_plain_names_can_be_compared():
    new = profiled(program(1))
    subs = [evolve(sub, qualified_name=sub.name) for sub in new.profile.subs]
    assert Comparison(Report(evolve(new.profile, subs=subs)), new).changes("sub") == []


@NAMES
def test_the_log(name, capsys):
    with VM(runcore="speshlog", jit=False) as vm:
        vm.run(program())
        vm["twice"] = vm["twice:"]
        vm.run("for (var i = 0; i < 2000; i = i + 1) twice(i);")
        data = "\n".join(format.lines(log := vm.runcore.log())).encode()
    assert format.read(io.BytesIO(data)) == log
    assert log.all(format.Entry, kind="invoke", value="Point>>twice:")
    Path("log").write_bytes(data)
    assert jit_cli.main(["log", "--sub", name]) == 0
    text = capsys.readouterr().out
    assert "== Point>>twice: (p.st:3)" in text and "add (column 9) [" in text


@NAMES
def test_the_jits_dump_and_the_perf_map(name, capsys):
    perf_map = Path(f"/tmp/perf-{os.getpid()}.map")
    try:
        with VM(jit=JitOptions(eager=True, dump="ir", sub=name, perf_map=True)) as vm:
            vm.run(program(*[1] * 30))
        assert " Point>>twice:\n" in perf_map.read_text()
    finally:
        perf_map.unlink(missing_ok=True)
    assert "== Point>>twice: (p.st:3)" in capsys.readouterr().err
