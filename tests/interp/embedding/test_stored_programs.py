"""A program from the cache is the program that its front end would have made."""

import io
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from interp import VM, CompileError, GuestError, cache
from interp.bundled import Assembly, Lox
from interp.embedding import freshness, stored_programs
from interp.embedding.compiling import compile_source
from interp.machine.build import python_files
from tests import ROOT
from tests.support import expectations


@pytest.fixture
def entries(monkeypatch):
    """The programs in a cache of this test's own. The runtime stays in the usual one."""
    found = {}
    monkeypatch.setattr(stored_programs, "cache", type("Cache", (), {})())
    vars(stored_programs.cache).update(read=found.get, write=found.__setitem__, digest=cache.digest)
    return found


def described(program):
    numbers = {sub: number for number, sub in enumerate(program.subs)}
    code = [
        [each._replace(operand=numbers.get(each.operand, each.operand)) for each in sub.code]
        for sub in program.subs
    ]
    headers = [vars(sub) | {"code": None} for sub in program.subs]
    return repr((program.file, program.sources, headers, code))


@pytest.mark.parametrize("path", expectations.programs_in("tests/corpus"), ids=lambda it: it.name)
def test_a_program_survives_being_stored(path):
    program = expectations.read(path).program
    assert described(stored_programs.decode(stored_programs.encode(program))) == described(program)


def test_a_second_load_skips_the_front_end_and_fails_alike(entries, monkeypatch):
    def failure():
        with VM(code_cache=True) as vm, pytest.raises(GuestError) as caught:
            vm.run("fun empty() {}\nfun f() {\nreturn -nil; }\nf();", file="a.lox")
        return str(caught.value)

    first = failure()
    monkeypatch.setattr("interp.lox.compile_lox", pytest.fail)
    assert failure() == first and "[line 3] in f()" in first and len(entries) == 1


def test_the_text_the_name_the_language_and_our_sources_each_tell_entries_apart(
    entries, monkeypatch
):
    for inputs in [
        ("", "a", Lox()),
        ("\n", "a", Lox()),
        ("", "b\udc80", Lox()),
        ("", "a", Assembly()),
    ] * 2:
        compile_source(*inputs, cache=True)
    monkeypatch.setattr(freshness, "_digest_of", lambda path: "edited")
    compile_source("", "a", Lox(), cache=True)
    assert len(entries) == 5


def test_the_front_ends_import_only_what_the_key_covers():
    graph = grimp.build_graph("interp", cache_dir=None, exclude_type_checking_imports=True)
    files = [Path(it) for path in freshness.SOURCES for it in python_files(path)]
    names = (".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files)
    covered = {name.removesuffix(".__init__") for name in names}
    assert graph.find_upstream_modules("interp.bundled") < covered


@pytest.mark.parametrize(("text", "lang"), [("print ;", "lox"), ("pop", "asm")])
def test_a_bad_program_is_refused_every_time(entries, text, lang):
    messages = set()
    for code_cache in False, True, True:
        with VM(code_cache=code_cache) as vm, pytest.raises(CompileError) as caught:
            vm.load(text, lang=lang)
        messages.add(caught.value.pretty())
    assert len(messages) == 1


@pytest.mark.parametrize("options", [{}, {"code_cache": True, "runcore": "speshlog"}])
def test_nothing_is_kept_by_default_or_under_speshlog(entries, options):
    with VM(stdout=io.StringIO(), **options) as vm:
        vm.run("print 1;")
    assert not entries


@pytest.mark.parametrize(
    ("flags", "is_kept"),
    [([], True), (["--no-code-cache"], False), (["--runcore=speshlog"], False)],
)
def test_the_command_line_keeps_programs_unless_it_is_told_not_to(tmp_path, flags, is_kept):
    (tmp_path / "p.lox").write_text("print 1;")
    command = [sys.executable, "-X", "importtime", "-m", "interp", tmp_path / "p.lox", *flags]
    runs = [subprocess.run(command, cwd=ROOT, capture_output=True, text=True) for _ in range(2)]
    assert [each.stdout for each in runs] == ["1\n"] * 2
    assert ("interp.lox.parser" in runs[1].stderr) != is_kept
