"""The two example plug-ins, and what they are built on."""

import ast
import inspect
import io
import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from typing import Literal

import pytest

import runcores
from interp import VM, Builder, GuestError, JitOptions, UsageError
from interp.lowering import SubsetError
from runcores import GuestFrame, Hooks, Opaque, Ptr, Runcore, StepFacts, Stepper, steps_of
from runcores.options import read_option
from tests import ROOT
from tests.support.runs import every_tier

COVERAGE = "programs.runcores.coverage:Coverage"
DEBUGGER = "programs.runcores.debugger:Debugger"
BRANCHES = "a.lox: 5 of 6 branches taken; only some at 3 (1 of 2)\n"
PROGRAM = """\
fun classify(n) {
  var half = n / 2;
  if (n < 0)
    return "negative";
  if (n == 900)
    return "rare";
  return "usual";
}
for (var i = 0; i < 1000; i = i + 1)
  classify(i);
print "done";
"""


def run(tmp_path, *options, commands="", program=PROGRAM):
    (tmp_path / "a.lox").write_text(program)
    command = [sys.executable, "-m", "interp", *options, tmp_path / "a.lox"]
    result = subprocess.run(command, cwd=ROOT, input=commands, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    return result.stderr.replace(f"{tmp_path}/", "")


@every_tier
def test_coverage_is_the_same_in_every_tier(jit):
    with VM(runcore=COVERAGE, jit=jit, stdout=io.BytesIO()) as vm:
        vm.run(PROGRAM, file="a.lox")
        lines = vm.runcore.lines()["a.lox"]
        assert bool(vm.jit and vm.jit.compilations) == bool(jit)
    assert lines == {line: line != 4 for line in (1, 2, 3, 4, 5, 6, 7, 9, 10, 11)}


def test_coverage_from_the_command_line(tmp_path):
    summary = run(tmp_path, "--runcore", COVERAGE, "--output", tmp_path / "lines.json")
    assert summary == "a.lox: 9 of 10 lines ran; missed 4\n" + BRANCHES
    (lines,) = json.loads((tmp_path / "lines.json").read_text()).values()
    assert (lines["4"], lines["6"]) == (False, True)


def test_a_debugging_session(tmp_path):
    commands = "break 6, continue, print half, print i, where, step, next, step, locals, what"
    said = run(tmp_path, "--runcore", DEBUGGER, commands=commands.replace(", ", "\n"))
    assert said.replace("(debug) ", "").splitlines() == [
        "a.lox:1 in script",
        "a.lox:6 in classify",
        "half = 450.0",
        "no local i",
        "a.lox:6 in classify",
        "a.lox:10 in script",
        "a.lox:9 in script",
        "a.lox:9 in script",
        "a.lox:10 in script",
        "i = 901.0",
        "break LINE, step, next, continue, print NAME, locals, where",
    ]


def covered(source, jit=False, **options):
    with VM(runcore=COVERAGE, jit=jit, stdout=io.BytesIO()) as vm:
        vm.run(source, file="a", **options)
        return vm.runcore.files()["a"]


TABLE = """push 0, store i
again:, load i, push 5, mod, jump_table 2, jump a, jump b
a:, load i, push "x", add, jump_if_ok c, pop
c:, pop
b:, load i, push 1, add, dup, store i, push 1500, lt, jump_if_true again
""".replace(",", "\n")
TIERS = [False, JitOptions(blocking=True), JitOptions(eager=True, stress_deopt=True)]


@pytest.mark.parametrize("jit", TIERS, ids=["interpreted", "compiled", "stressed"])
def test_each_way_of_a_branch_is_counted_exactly(jit):
    file = covered(PROGRAM.replace("1000", "3000").replace("900", "2900"), jit)
    assert sorted(file.branches) == [(3, 0, [0, 3000]), (5, 0, [1, 2999]), (9, 0, [3000, 1])]
    assert (1, "classify", 3000) in file.subs and file.lines[7] == 2999
    table, back_edge = covered(TABLE, jit, lang="asm").branches
    assert (table[2], back_edge[2]) == ([300, 300, 900], [1499, 1])


class Jumps(Stepper):
    """Tells from the ops alone how often each line's tests were true, and false."""

    def __init__(self):
        self.ways = Counter()

    def on_op(self, frame):
        if frame.op.startswith(("jump_if_true", "jump_if_false")):
            value = frame.stack[-1]
            self.ways[frame.line, value is None or value is False] += 1


@pytest.mark.parametrize("name", ["lox_control", "lox_finally", "lox_exceptions", "lox_scripting"])
def test_the_branch_hook_agrees_with_the_ops(name):
    source = (ROOT / f"tests/corpus/{name}.lox").read_text()
    with VM(runcore=Jumps(), stdout=io.BytesIO()) as vm, suppress(GuestError):
        expected = vm.runcore.ways
        vm.run(source)
    with VM(runcore=COVERAGE, jit=False, stdout=io.BytesIO()) as vm:
        with suppress(GuestError):
            vm.run(source)
        found = Counter()
        for each in (it for sub in vm.machine.subs for it in steps_of(sub) if it.is_branch):
            for way in 0, 1:
                found[each.line, way] += Ptr[int](each.step.info.scratch)[1 + way]
    assert +found == expected != Counter()


def test_a_compilers_own_branches_are_left_out():
    source = """for (var x in [1, 2])
  try { if (x > 1) print x; } finally { print 0; }"""
    assert covered(source).branches == [(2, 0, [1, 1])]
    tests = (f"load_global len\nis_type {it}\njump_if_true {it}\n{it}:" for it in ("map", "nil"))
    assert covered("\n".join(tests), lang="asm").branches == [(6, 0, [0, 1])]


@pytest.mark.parametrize("runcore", ["plain", COVERAGE])
def test_a_step_has_its_successors_and_its_column(runcore):
    builder = Builder("a")
    main = builder.main
    no, end = main.label(), main.label()
    main.at(1, column=3).emit("load_global", "len")
    main.at(1, column=7).emit("jump_if_false", no)
    main.at(2, column=1).emit("load_global", "sqrt")
    main.emit("jump", end)
    main.place(no)
    main.at(3, column=1).emit("load_global", "abs")
    main.place(end)
    main.emit("ret")
    with VM(runcore=runcore) as vm:
        vm.run(builder)
        steps = steps_of(vm.machine.subs[0])
    assert [(each.op.split(" ")[0], each.successors) for each in steps] == [
        ("", (1,)),
        ("load_global", (2,)),
        ("jump_if_false", (3, 5)),
        ("load_global", (4,)),
        ("jump", (6,)),
        ("load_global", (6,)),
        ("ret", ()),
    ]
    assert [(each.line, each.column) for each in steps if each.is_branch] == [(1, 7)]


def test_coverage_adds_up_threads_and_takes_no_resume_for_a_call():
    source = """fun sign(n) { if (n < 0) return -1; return 1; }
fun count() { for (var i = 0; i < 3; i = i + 1) yield(i); }
fun work(n) { for (var x in Coroutine(count)) sign(n); }
var all = [spawn(work, 1), spawn(work, -1), spawn(work, -1)];
for (var each in all) wait(each);"""
    file = covered(source, JitOptions(eager=True))
    assert file.subs[1:] == [(1, "sign", 9), (2, "count", 3), (3, "work", 3)]
    assert file.branches == [(1, 0, [6, 3]), (2, 0, [9, 3])]


@pytest.fixture(scope="module")
def tracefile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lcov")
    program = PROGRAM + "fun unused() { if (1 < len(trim(str(1)))) fun () {}; fun () {}; }"
    options = "--runcore-option", "format=lcov", "--output", folder / "trace"
    run(folder, "--runcore", COVERAGE, *options, program=program)
    return folder / "trace"


def test_lcov_is_written(tracefile):
    rows = tracefile.read_text().splitlines()
    assert rows[:2] == ["TN:", f"SF:{tracefile.with_name('a.lox')}"]
    assert rows.index("end_of_record") == len(rows) - 1
    assert {"FNDA:1000,classify", "FNDA:0,unused", "FNF:5", "FNH:2", "BRF:8", "BRH:5"} < set(rows)
    assert {"DA:4,0", "DA:7,999", "LF:11", "LH:10"} < set(rows)
    ways = [row.removeprefix("BRDA:").split(",") for row in rows if row.startswith("BRDA:")]
    assert [count for line, *_, count in ways if line in ("3", "12")] == ["0", "1000", "-", "-"]


@pytest.mark.skipif(not shutil.which("lcov"), reason="lcov is not installed")
def test_lcov_itself_reads_it(tracefile):
    command = "lcov", "--rc", "lcov_branch_coverage=1", "--summary", tracefile
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for total in "10 of 11 lines", "2 of 5 functions", "5 of 8 branches":
        assert total in said


def test_the_debugger_follows_threads_and_coroutines(tmp_path):
    program = """class Source { each(n) {
  var kept = n * 2;
  yield(n);
  return kept; } }
fun work(n) { var c = Coroutine(Source().each); resume(c, n);
  return resume(c); }
wait(spawn(work, 4));
print "done";"""
    commands = "break 3\ncontinue\nnext\nstep\nlocals\nwhere\ncontinue"
    said = run(tmp_path, "--runcore", DEBUGGER, commands=commands, program=program)
    assert said.replace("(debug) ", "").replace(", on thread 1 (work)", "*").splitlines()[1:] == [
        "a.lox:3 in Source.each*",
        "a.lox:6 in work*",
        "a.lox:4 in Source.each*",
        "this = <Source instance>",
        "n = 4.0",
        "kept = 8.0",
        "a.lox:4 in Source.each*",
        "a.lox:6 in work*",
    ]


class Options(Runcore):
    def __init__(
        self,
        n: int | None = None,
        deep=False,
        at: "list[float]" = (),
        s=None,
        *,
        how: Literal["a", 2] = "a",
    ):
        pass


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n=3", 3),
        ("deep", True),
        ("deep=No", False),
        ("at=1,2.5", [1, 2.5]),
        ("at=", []),
        ("s=a=1", "a=1"),
        ("how=2", 2),
    ],
)
def test_an_option_gets_its_parameters_type(text, expected):
    name, value = read_option(Options, text)
    assert (name, value, type(value)) == (text.partition("=")[0], expected, type(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m=3", "no option 'm': it takes n, deep, at, s, how"),
        ("n", "needs a value"),
        ("n=x", "n must be a whole number, not 'x'"),
        ("deep=2", "true or false"),
        ("how=b", "must be a or 2"),
    ],
)
def test_a_bad_option_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        read_option(Options, text)


@pytest.mark.parametrize(
    ("base", "name", "advice"),
    [
        (Stepper, "on_lien", "did you mean on_line"),
        (Stepper, "onLine", "did you mean on_line"),
        (Stepper, "on_exception", "the hooks are on_call, on_line, on_op"),
        (Runcore, "on_line", "need a subclass of runcores.Stepper"),
        (Runcore, "teardown", "did you mean tear_down"),
        (Runcore, "hook", "did you mean hooks"),
        (Runcore, "allow_jit", "did you mean allows_jit"),
    ],
)
def test_a_misspelt_hook_is_refused(base, name, advice):
    member = False if name in ("hook", "allow_jit") else lambda self, *_: None
    with pytest.raises(UsageError, match=f"Mine.{name} would never be used: .*{advice}"):
        VM(runcore=type("Mine", (base,), {name: member})())


def test_a_helper_that_looks_like_a_hook_is_not():
    class Mine(Stepper):
        stops = 0

        def on_op(self, frame):
            self.on_stop()
            getattr(self, f"on_op_{frame.op}", len)([])

        def on_stop(self):
            self.stops += 1

        def on_op_pop(self, _):
            self.stops += 10

    with VM(runcore=Mine()) as vm:
        vm.run("push 1\npop", lang="asm")
        assert vm.runcore.stops == 12


@pytest.mark.parametrize(
    ("hooks", "message"), [(Hooks(len), "a name, and then"), (Hooks("a", branch=1), "branch hook")]
)
def test_a_native_hook_in_the_wrong_place_is_refused(hooks, message):
    with pytest.raises(SubsetError, match=message):
        hooks.validate()


def is_standard(module):
    return module.partition(".")[0] in sys.stdlib_module_names


@pytest.mark.parametrize("kind", [Hooks, StepFacts, Runcore, Stepper, GuestFrame, Opaque])
def test_every_field_is_in_the_manual(kind):
    names = {*getattr(kind, "_fields", ()), *([] if issubclass(kind, tuple) else vars(kind))}
    names |= set(re.findall(r"self\.(\w+)", inspect.getsource(kind)))
    spans = re.findall(r"`([^`\n]+)`", (ROOT / "docs/runcores.md").read_text())
    documented = set(re.findall(r"\w+", " ".join(spans)))
    public = {name for name in names if not name.startswith("_")}
    assert public and public - documented == set()


@pytest.mark.parametrize("file", ["coverage.py", "debugger.py"])
def test_the_examples_use_only_the_public_interface(file):
    for node in ast.walk(ast.parse((ROOT / "programs/runcores" / file).read_text())):
        if isinstance(node, ast.Import):
            assert {each.name for each in node.names} <= sys.stdlib_module_names
        elif isinstance(node, ast.ImportFrom) and not is_standard(node.module):
            assert node.module == "runcores"
            assert {each.name for each in node.names} <= set(runcores.__all__)
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
