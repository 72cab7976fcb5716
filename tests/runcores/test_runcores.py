"""The registry, the tracer, and hooks in Python."""

import io
import subprocess
import sys
import time

import pytest

import runcores
from interp import VM, GuestError, UsageError
from interp.machine.machine import HeapOptions
from jit.options import JitOptions
from runcores import Frame, Step, Stepper, Thread, inline
from tests import ROOT


class Watcher(Stepper):
    """Keeps what a function makes of the frame at each op, or at each line."""

    def __init__(self, look, lines=False):
        self.seen = []
        setattr(self, "on_line" if lines else "on_op", lambda frame: self.seen.append(look(frame)))


def watch(source, look, *, lang="lox", lines=False, **options):
    with VM(runcore=Watcher(look, lines), stdout=io.BytesIO(), **options) as vm:
        vm.run(source, lang=lang)
        return [each for each in vm.runcore.seen if each is not None]


@pytest.mark.parametrize("name", ["plain", "subprof", "sample", "trace"])
def test_built_in_runcores_are_found_and_listed(name):
    assert issubclass(runcores.find(name), runcores.Runcore)
    assert runcores.available()[name].endswith(".")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("subprf", "choose from plain, subprof"),
        ("no_such_module:Core", "No module named 'no_such_module'"),
        ("json:Nothing", "no attribute 'Nothing'"),
        ("json:JSONDecoder", "not a subclass"),
        (":", "can't load"),
    ],
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(LookupError, match=message):
        runcores.find(name)


def test_an_installed_package_can_add_runcores(tmp_path, monkeypatch):
    (tmp_path / "my_core.py").write_text(
        'from runcores import Runcore\nclass Mine(Runcore):\n    """Does little.\n\n    More."""'
    )
    package = tmp_path / "my_core-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: my-core\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[interp.runcores]\nmine = my_core:Mine\nplain = my_core:Mine\nbroken = my_core:Gone\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert runcores.find("mine") is runcores.find("my_core:Mine")
    assert runcores.find("plain") is runcores.Runcore
    assert runcores.available()["mine"] == "Does little."
    assert "can't load" in runcores.available()["broken"]


def test_a_plain_run_imports_no_other_runcore():
    script = "import sys, runcores; runcores.find('plain'); print(*sys.modules)"
    root = ROOT
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()
    ours = {name for name in modules if name.startswith(("runcores.", "profiler", "attr"))}
    assert ours == {"runcores.interface", "runcores.registry"}


def test_trace_shows_each_op_with_its_position_and_stack(capsys):
    source = ".sub f x\nload x\nret\n.end\n"
    source += 'load_global f\npush "a\\n"\ncall 1\npush 2.5\nlist 2\nprint'
    with VM(runcore="trace", stdout=sys.stderr) as vm:
        vm.run(source, lang="asm", file="in/t.txt")
    assert [" ".join(line.split()) for line in capsys.readouterr().err.splitlines()][:8] == [
        "t.txt:5 script: load_global f []",
        't.txt:6 script: push "a\\n" [<fn f>]',
        't.txt:7 script: call 1 [<fn f>, "a\\n"]',
        "t.txt:2 f: load x []",
        't.txt:3 f: ret ["a\\n"]',
        't.txt:8 script: push 2.5 ["a\\n"]',
        't.txt:9 script: list 2 ["a\\n", 2.5]',
        't.txt:10 script: print [["a\\n", 2.5]]',
    ]


def test_trace_keeps_large_and_cyclic_values_short(capsys):
    with VM(runcore="trace") as vm:
        vm.run("var m = Map(); m[1] = m; var l = List(100000, m); l[0] = l; l;")
    lines = capsys.readouterr().err.splitlines()
    assert max(map(len, lines)) < 400
    assert any("[..., {1.0: ...}" in line for line in lines)


def test_locals_are_read_by_name_as_python_values():
    source = """class Point { init() { this.x = 1; this.y = this; } }
    fun outer(kept, shared) {
      fun inner(text) {
        var map = Map(); map["k"] = [nil, true]; map[map] = 2; map[0] = 0; remove(map, 0);
        var point = Point(); var others = [Point, point.init, len, outer];
        { var text = "second"; shared = kept + 1;
          return;
        }
      }
      inner("é");
    }
    outer(5, nil);"""
    found = watch(source, lambda frame: frame.locals if frame.line == 7 else None, lines=True)[0]
    point, table, others = found.pop("point"), found.pop("map"), found.pop("others")
    assert found == {"text": "é", "text@2": "second", "kept": 5, "shared": 6}
    assert point.fields == {"x": 1, "y": point.fields["y"]} and point.fields["y"] is point
    assert repr(table) == "{'k': [None, True], <dict>: 2.0}"
    assert repr(others) == "[<class Point>, <fn init>, <native fn len>, <fn outer>]"


def test_integers_keep_their_width_and_sign():
    source = "push -5\npush 9223372036854775807\npush -1.5\npush false\npop"
    assert watch(source, lambda frame: frame.stack, lang="asm")[-1] == [-5, 2**63 - 1, -1.5, False]


def test_values_that_the_program_is_done_with_survive_collections():
    source = """
    .sub churn, push 0, store i
    again:, push 7, push 7, list 2, pop, load i, push 1, add, store i
    load i, push 1000, lt, jump_if_true again, .end
    push 1, list 1, store unused, push 2, list 1
    load_global churn, call 0, pop, pop
    """.replace(",", "\n")

    def look(frame):
        if frame.caller and frame.op == "list 2":
            return frame.caller.stack, frame.caller.locals

    heap = HeapOptions(nursery=8192, largest_nursery=8192, tlab=1024)
    assert watch(source, look, lang="asm", heap=heap) == [([[2]], {"unused": [1]})] * 1000


def test_a_line_is_heard_once_a_turn_even_if_it_makes_calls():
    source = "fun f() { return 1; }\nfor (var i = 0; i < 2; i = i + 1) f() + f();\nf();"
    lines = watch(source, lambda frame: (frame.name, frame.line), lines=True)
    turn = [("script", 2), ("f", 1), ("f", 1)]
    assert lines == [("script", 1), *turn, *turn, ("script", 2), ("script", 3), ("f", 1)]


def test_every_call_is_paired_with_a_return():
    class Calls(Stepper):
        events = []

        def on_call(self, frame):
            self.events.append((frame.name, frame.depth, frame.locals))

        def on_return(self, frame):
            self.events.append(frame.name)

    source = """.sub a x, load_global b, tail_call 0, .end, .sub b, push 1, store y, load y, throw
    .end, load_global a, push 3, call 1, pop""".replace(",", "\n")
    with VM(runcore=Calls()) as vm, pytest.raises(GuestError):
        vm.run(source, lang="asm")
    begun = ("script", 0, {}), ("a", 1, {"x": 3}), ("b", 1, {"y": None})
    assert Calls.events == [*begun[:2], "a", begun[2], "b", "script"]


def test_a_coroutines_frames_are_suspended_and_resumed():
    class Switches(Stepper):
        events = []

        def on_suspend(self, frame):
            self.events.append(("suspend", frame.name, frame.line))

        def on_resume(self, frame):
            self.events.append((frame.name, frame.line, frame.depth, frame.locals, frame.stack))

        def on_return(self, frame):
            self.events.append(frame.name)

    source = """fun inner(a) { var b = [a];
      return 1 + yield(b); }
    fun outer() { inner(2); } fun other() {}
    var c = Coroutine(outer); resume(c); other(); resume(c, 3);"""
    with VM(runcore=Switches()) as vm:
        vm.run(source)
    assert Switches.events == [
        *[("suspend", "inner", 2), ("suspend", "outer", 3), "other"],
        *[("outer", 3, 1, {}, []), ("inner", 2, 2, {"a": 2, "b": [2]}, [1])],
        *["inner", "outer", "script"],
    ]


THREADS = """fun work(n) {
  for (var i = 0; i < 50; i = i + 1) n = n + len([List(100, i)]);
  return n; }
var a = spawn(work, 100); var b = spawn(work, 200); wait(a); wait(b);"""


def test_hooks_hear_of_each_thread_in_turn():
    inside = []

    def look(frame):
        inside.append(frame)
        time.sleep(0)
        found = frame.thread, frame.depth, frame.locals.get("n"), len(inside)
        inside.pop()
        return found if frame.op == "ret" and frame.name == "work" else None

    heap = HeapOptions(nursery=16384, largest_nursery=16384, tlab=1024)
    seen = sorted(watch(THREADS, look, heap=heap), key=lambda each: each[2])
    assert [each[1:] for each in seen] == [(0, 150, 1), (0, 250, 1)]
    assert seen[0][0] == "thread 1 (work)"


def test_an_exception_in_a_hook_reaches_the_host_from_another_thread():
    with pytest.raises(ZeroDivisionError):
        watch(THREADS, lambda frame: 1 / (frame.thread == "main"))


def test_trace_names_each_thread_but_the_first(tmp_path):
    with VM(runcore=runcores.find("trace")(output=str(tmp_path / "trace"))) as vm:
        vm.run("fun f() { return 1; } spawn(f);")
        lines = [" ".join(line.split()) for line in (tmp_path / "trace").read_text().splitlines()]
    assert "[thread 1 (f)] <string>:1 f: ret [1.0]" in lines and lines[0].startswith("<string>")


def test_a_frame_that_is_kept_gives_only_its_position():
    frame = watch("var a = 1;", lambda frame: frame)[0]
    assert (frame.name, frame.line) == ("script", 1)
    with pytest.raises(RuntimeError, match="only in a hook"):
        _ = frame.locals


def test_an_exception_in_a_hook_passes_the_guests_try_and_reaches_the_host():
    with VM(runcore=Watcher(lambda frame: 1 / (frame.line - 2))) as vm:
        with pytest.raises(ZeroDivisionError):
            vm.run("var n = 0; try {\nn = 1; } catch (e) { n = 2; }")
        assert vm["n"] == 0
        vm.run("n = 3;")
        assert vm["n"] == 3


def test_a_hook_cannot_call_the_guest():
    with VM(runcore=Watcher(lambda frame: vm.call("len", [1]))) as vm:
        with pytest.raises(UsageError):
            vm.run("1;")


@inline
def count_op(tc: Thread, frame: Frame, step: Step) -> None:
    tc.runcore += 1


@pytest.mark.parametrize(
    "jit", [False, JitOptions(eager=True), JitOptions(eager=True, stress_deopt=True)]
)
def test_a_native_op_hook_runs_once_for_each_op_in_every_tier(jit):
    runcore = type(
        "Ops", (runcores.Runcore,), {"hooks": runcores.Hooks("ops", counts=True, op=count_op)}
    )()
    with VM(runcore=runcore, jit=jit) as vm:
        vm.run("fun f(x) { return x + 1; } var n = 0; while (n < 300) n = f(n);")
        assert vm.machine.thread.runcore == vm.ops > 3000
        assert not jit or vm.jit.compilations


def test_a_trace_can_go_to_a_file(tmp_path):
    (tmp_path / "sum.txt").write_text("push 1\nprint\npush nil\ncall 0\n")
    command = [sys.executable, "-m", "interp", "--runcore", "trace", "--output", tmp_path / "out"]
    result = subprocess.run([*command, tmp_path / "sum.txt"], cwd=ROOT, capture_output=True)
    assert (result.returncode, result.stdout, b"push" in result.stderr) == (70, b"1\n", False)
    ops = [line.split()[2] for line in (tmp_path / "out").read_text().splitlines()]
    assert ops == ["push", "print", "push", "call"]
