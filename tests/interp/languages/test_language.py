"""A language in a VM: its set-up, its wording, its faults and its prompt."""

import io
import runpy
import sys
from pathlib import Path

import pytest

from interp import (
    VM,
    Builder,
    CompileError,
    GuestError,
    Language,
    LimitError,
    UsageError,
    read_source,
)
from interp.cli.repl import repl
from tests import ROOT
from tests.support.lazy import Lazy

LAZY = "tests.support.lazy:Lazy"


@pytest.fixture
def vm():
    with VM(max_ops=10_000, args=["a"]) as vm:
        yield vm


def test_equal_instances_names_and_suffixes_share_one_set_up(vm):
    Path("p.LAZY").write_text("push LOUD\nret")
    language = Lazy(loud=True)
    for lang in language, Lazy(loud=True), "lazy", LAZY, None:
        assert vm.run(Path("p.LAZY"), lang=lang) is True
    assert vm["set_ups"] == 1
    assert vm.run(Path("p.LAZY"), lang=Lazy()) is False and vm["set_ups"] == 2
    with VM() as other:
        assert other.run("load_global set_ups\nret", lang=language) == 1


def test_a_refusal_to_start_is_repeated_until_it_is_mended(vm):
    for _ in range(2):
        with pytest.raises(UsageError, match="^no folder of the load path exists$"):
            vm.run("", lang=Lazy(["lib"]))
    Path("lib").mkdir()
    assert vm.run("load_global set_ups\nret", lang=Lazy(["lib"])) == 1


def test_each_frame_is_worded_by_its_language_and_the_error_by_the_outermost(vm):
    vm.run("fun f(x) { throw x; }")
    for value, message in ("7", "<7>"), ('"text"', "text"), ("13", "13"):
        with pytest.raises(GuestError) as caught:
            vm.run(f"load_global f\npush {value}\ncall 1", lang=Lazy())
        assert str(caught.value) == f"  at script:3\n[line 1] in f()\nOops: {message}"
    with pytest.raises(GuestError, match=r"^7\n\[line 1\] in f\(\)$"):
        vm.call("f", 7)
    with pytest.raises(LimitError, match="^  at script:2\nOops: Op limit of 10000 reached.$"):
        vm.run("again:\njump again", lang=Lazy())


def test_values_are_shown_by_the_language_of_the_latest_program(vm):
    vm.run("class A { init() { this.x = 1; } } var xs = [1];")
    instance = vm.run("load_global A\ncall 0\nret", lang=Lazy())
    assert vm.field(instance, "x") == 1
    assert (vm.text(2), str(instance), str(vm.handle("xs"))) == ("<2>", "<A instance>", "<[1]>")
    assert vm.text(2, lang="lox") == "2"
    vm.run("")
    assert (vm.text(2), vm.text(2, lang="lazy")) == ("2", "<2>")


def test_show_can_fall_back_on_what_print_shows(vm):
    class Quoting(Lazy):
        def show(self, vm, value):
            return repr(value) if isinstance(value, str) else Language.show(self, vm, value)

    assert [vm.text(each, lang=Quoting()) for each in ("a", None)] == ["'a'", "nil"]


@pytest.mark.parametrize("member", "compile set_up show describe_frame describe_error".split())
def test_a_fault_names_the_language_and_the_member(vm, member):
    broken = type("Broken", (Lazy,), {"name": "broken", member: lambda *_: 1 / 0})
    message = rf"'broken' failed in {member}: ZeroDivisionError: .*test_language.py:\d+\)$"
    with pytest.raises(UsageError, match=message) as caught:
        vm.run("push 1\nthrow", lang=broken())
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert vm.run("push 1\nret", lang="asm") == 1


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "'Bare' failed in compile: NotImplementedError"),
        ({"compile": lambda *_: None}, "it gave None, not a Builder or a Program$"),
    ],
)
def test_a_language_must_give_a_program(vm, members, message):
    with pytest.raises(UsageError, match=message):
        vm.run("", lang=type("Bare", (Language,), members)())


def test_a_lang_of_the_wrong_kind(vm):
    with pytest.raises(ValueError, match="unknown language 'cobol': choose from asm, lox, som"):
        vm.run("", lang="cobol")
    with pytest.raises(UsageError, match="'os:path' is not a subclass of interp.Language"):
        vm.run("", lang="os:path")
    with pytest.raises(TypeError, match="an instance of Language"):
        vm.run("", lang=Lazy)


def test_a_compile_error_has_its_column_and_quotes_the_text(vm):
    with pytest.raises(CompileError) as caught:
        vm.run("\ufeffpop\r\n  ?\r\n", lang=Lazy(), file="p")
    assert caught.value.pretty() == "p:2:3: what?\n  2 |   ?\n    |   ^"


def test_a_front_end_that_runs_out_of_stack_refuses_the_program(vm):
    with pytest.raises(CompileError, match="^t: the program is nested too deeply"):
        vm.run("(f " * 5000 + ")" * 5000, lang="programs.tutorial.tiny:Tiny", file="t")


def test_reading_a_source_file():
    Path("a").write_bytes(b"\xef\xbb\xbfa\r\nb\rc")
    Path("b").write_bytes(b"\ncaf\xe9")
    assert read_source(Path("a")) == "a\nb\nc"
    for path, message in ("b", "b:2: the text is not UTF-8"), ("c", "c: can't read the file: No "):
        with pytest.raises(CompileError, match=f"^{message}"):
            read_source(path)


def test_a_builder_with_no_language_is_worded_as_assembly_is(vm):
    builder = Builder("b")
    builder.main.emit("load_global", "args")
    builder.main.emit("call", 0)
    builder.main.emit("throw")
    with pytest.raises(GuestError, match=r"^\[a\]\n\[line 1\] in script \(b\)$"):
        vm.run(builder)
    assert vm.args == ["a"]


@pytest.mark.parametrize(
    ("lang", "typed", "shown", "said"),
    [
        (LAZY, "push 1 ?\npush 2 ?\nadd\npush nil\n? 1\npush 4\n", "<3>\n<4>\n", "1:1: what?"),
        (LAZY, 'load_global need ?\npush "x" ?\ncall 1\n', "", "x.lazy: can't read the file"),
        ("asm", "pop\n.sub f\n", "", "<entry 2>:1: "),
        ("programs.tutorial.tiny:Tiny", "(define (f n)\n(* n n))\n(f 3)\n", "9\n", "Tiny. "),
    ],
)
def test_the_prompt(monkeypatch, capsys, lang, typed, shown, said):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    with VM(stdout=(out := io.StringIO())) as vm:
        repl(vm, lang)
    assert out.getvalue() == shown and said in capsys.readouterr().err


def test_the_manuals_example(capsys):
    page = (ROOT / "docs/languages.md").read_text(encoding="utf-8")
    Path("sums.py").write_text(page.split("```python\n")[1].split("```")[0])
    runpy.run_path("sums.py", run_name="__main__")
    assert capsys.readouterr().out == "1,006\n"
