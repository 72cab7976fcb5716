"""A later run uses an earlier one's units, exactly when they are still right."""

import io
import subprocess
import sys

import pytest

from interp import VM
from jit.driver.store import KEPT
from jit.options import JitOptions
from tests import ROOT

BLOCKING = JitOptions(blocking=True, strict=True, osr=False)
PROGRAM = """
var scale = 2;
class Square { init(side) { this.side = side; } area() { return this.side * this.side; } }
fun tiny(x) { return x + 1; }
fun large(x) { PADDING return x; }
fun uses_tiny(x) { return tiny(x) * scale; }
fun uses_large(x) { return large(x); }
fun measure(square) { return square.area(); }
fun make(x) { fun get() { return x; } return get; }
var total = 0;
for (var i = 0; i < 1500; i = i + 1)
  total = total + uses_tiny(i) + uses_large(i) + measure(Square(i)) + make(i)();
print total;
""".replace("PADDING", "x = x + 1; " * 80)
# Two more are inlined.
HOT = {"Square.init", "large", "uses_tiny", "uses_large", "measure", "make", "get"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for options in {}, {"max_ops": 1}, {"runcore": "speshlog"}:  # load these from the usual cache
        VM(**options).close()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "interp"


def run(source, **options):
    """The names of the subs that were compiled, and of those that came from the cache."""
    expected, output = io.BytesIO(), io.BytesIO()
    with VM(jit=False, stdout=expected) as vm:
        vm.run(source)
    with VM(**{"jit": BLOCKING, "code_cache": True, **options}, stdout=output) as vm:
        vm.run(source)
        units = vm.jit.compilations
    assert output.getvalue() == expected.getvalue() != b""
    return [{str(it.entry.sub) for it in units if it.cached is cached} for cached in (False, True)]


def test_a_second_run_compiles_nothing():
    assert run(PROGRAM) == [HOT, set()]
    assert run(PROGRAM) == [set(), HOT]


@pytest.mark.parametrize(
    ("old", "new", "compiled"),
    [
        ("var scale", "\n\nfun added() {}\nvar scale", set()),
        ("class Square", "class Other { init() { this.a = 1; } } Other(); class Square", set()),
        ("return x; }\nfun uses", "return -x; }\nfun uses", {"large"}),
        ("return x + 1", "return x + 2", {"uses_tiny"}),
        ("scale = 2", "scale = 3", {"uses_tiny"}),
        ("scale = 2", "scale = 3; scale = 2", {"uses_tiny"}),
        ("this.side * this.side", "this.side", {"measure"}),
        ("this.side = side", "this.other = 0; this.side = side", {"Square.init", "measure"}),
        ("var total", "fun other(x) { return 7; } tiny = other; var total", {"uses_tiny"}),
        ("fun make", "fun unused() { fun get() { return 1; } }\nfun make", {"make", "get"}),
    ],
)
def test_an_edit_loses_only_the_units_that_it_touches(old, new, compiled):
    assert old in PROGRAM
    run(PROGRAM)
    fresh, reused = run(PROGRAM.replace(old, new))
    assert fresh == compiled and reused >= HOT - compiled
    assert run(PROGRAM)[0] == set()  # the older units are kept too


def test_a_store_that_skips_the_runtime_is_not_reused_for_a_constant_global():
    source = """
var g = 1; SET
fun read() { return g; }
fun write(x) { if (x) g = g + 1; }
for (var i = 0; i < 3000; i = i + 1) { write(i > FROM); read(); }
print read();"""
    run(source.replace("SET", "g = 1;").replace("FROM", "-1"))
    assert "write" in run(source.replace("SET", "").replace("FROM", "2000"))[0]


@pytest.mark.parametrize(
    ("use", "kinds"),
    [
        ("it.m()", [f"C{n}()" for n in range(12)]),
        ("it.m()", [f"C{n}()" for n in range(30)]),
        ("it + it", ["1", '"a"']),
    ],
)
def test_general_code_is_not_reused_by_a_run_that_needs_less(use, kinds):
    source = "".join(f"class C{n} {{ m() {{ return {n}; }} }}" for n in range(30))
    source += f"var all = [{', '.join(kinds)}]; fun use(it) {{ return {use}; }}"
    source += "for (var i = 0; i < 1500; i = i + 1) use(all[i % COUNT]); print use(all[0]);"
    mixed, plain = (source.replace("COUNT", count) for count in ("len(all)", "1"))
    assert ["use" in run(each)[0] for each in (mixed, mixed, plain, plain)] == [True, False] * 2
    assert "use" not in run(mixed)[0]


def test_a_reused_unit_is_still_invalidated():
    run(PROGRAM)
    source = PROGRAM + "scale = 5; print uses_tiny(1);"
    assert "uses_tiny" in run(source)[1]


@pytest.mark.parametrize(
    "options", [{"max_ops": 10**9}, {"jit": BLOCKING._replace(escape_analysis=False)}]
)
def test_other_hooks_or_options_have_units_of_their_own(options):
    run(PROGRAM)
    assert run(PROGRAM, **options) == [HOT, set()]
    assert run(PROGRAM, **options) == [set(), HOT]


@pytest.mark.parametrize("options", [{"code_cache": False}, {"runcore": "speshlog"}])
def test_it_can_be_off(options, folder):
    assert run(PROGRAM, **options) == [HOT, set()] and not folder.exists()
    run(PROGRAM)
    assert run(PROGRAM, **options) == [HOT, set()]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + data[100:] + b"!"]
)
def test_damage_costs_a_compile(damage, folder):
    run(PROGRAM)
    for file in folder.glob("unit-*"):
        file.write_bytes(damage(file.read_bytes()))
    assert run(PROGRAM) == [HOT, set()]
    assert run(PROGRAM) == [set(), HOT]


def test_an_entry_keeps_only_its_last_few_units():
    source = "var k = K; fun f() { return k; } for (var i = 0; i < 1500; i = i + 1) f(); print f();"
    versions = [source.replace("K", str(number)) for number in range(KEPT + 1)]
    assert [run(each)[0] for each in versions] == [{"f"}] * (KEPT + 1)
    assert [run(each)[0] for each in versions[::-1]] == [set()] * KEPT + [{"f"}]


def test_a_cached_run_at_the_command_line_imports_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(ROOT / ".pytest_cache"))
    (program := tmp_path / "program.lox").write_text(PROGRAM)
    command = [sys.executable, "-X", "importtime", "-m", "interp", "--jit-blocking", "--jit-stats"]
    first, second = (
        subprocess.run([*command, program], capture_output=True, text=True, cwd=ROOT, check=True)
        for _ in range(2)
    )
    assert "llvmlite" in first.stderr and "units from the cache" in second.stderr
    assert "llvmlite" not in second.stderr and "jit.specialise" not in second.stderr
    assert first.stdout == second.stdout
