"""A stored program is used only while nothing that it was made from has changed."""

import os
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from interp import VM, Builder, CompileError, Language, read_source
from interp.embedding import freshness
from tests.interp.embedding.test_stored_programs import entries  # noqa: F401
from tests.support.lazy import COMPILED, Lazy

pytestmark = pytest.mark.usefixtures("entries")


class Include(Language):
    """The program is a file's name, and gives that file's text."""

    def compile(self, text, file):
        COMPILED.append(file)
        builder = Builder(file, text)
        builder.add_source("<library>", "no such file")
        builder.add_source(text, included := read_source(text))
        builder.main.emit("push", f"{included} {os.path.realpath(text)}")
        builder.main.emit("ret")
        return builder


class Counting(Lazy):
    def compile(self, text, file):
        self.loud = not self.loud
        return super().compile(text, file)


class Uncached(Lazy):
    cacheable = False


@pytest.fixture(autouse=True)
def settle(monkeypatch):
    """As if a process had started just now."""

    def settle():
        monkeypatch.setattr(freshness, "STARTED", time.time_ns())

    settle()
    return settle


def run(source, language, **more):
    with VM(code_cache=True) as vm:
        return vm.run(source, lang=language, **more)


def test_options_tell_entries_apart():
    languages = [Lazy(), Lazy(loud=True), Lazy([Path(".")])] * 2
    assert [run("push LOUD\nret", each) for each in languages] == [False, True, False] * 2
    assert len(COMPILED) == 3


def local_class():
    class Local(Lazy):
        pass

    return Local()


@pytest.mark.parametrize("make", [Counting, Uncached, local_class, lambda: Lazy(loud=lambda: 0)])
def test_what_cannot_be_described_is_compiled_every_time(make):
    assert [run("push 1\nret", make()) for _ in range(2)] == [1, 1] and len(COMPILED) == 2


def test_a_file_that_the_compile_read_is_read_again(tmp_path):
    Path("a").write_text("one")
    assert [run("a", Include()) for _ in range(2)] == [f"one {tmp_path}/a"] * 2
    Path("a").write_bytes(b"\xef\xbb\xbfone")
    assert run("a", Include()) and len(COMPILED) == 1
    Path("a").write_text("two")
    assert run("a", Include()) == f"two {tmp_path}/a"
    Path("a").rename("b")
    with pytest.raises(CompileError, match="can't read"):
        run("a", Include())
    Path("a").symlink_to("b")
    assert run("a", Include()) == f"two {tmp_path}/b"


def test_each_working_directory_has_its_own_program(tmp_path, monkeypatch):
    for folder in ["x", "y"] * 2:
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        Path("a").write_text("same")
        assert run("a", Include()) == f"same {tmp_path}/{folder}/a"
    assert len(COMPILED) == 2


def test_a_module_that_the_compile_imported_is_part_of_the_language(monkeypatch, settle):
    def start(value=None):
        if value:
            time.sleep(0.02)  # file times move in steps
            Path("helper.py").write_text(f"TEXT = 'push {value}\\nret'")
        for name in "helper", "plug":
            sys.modules.pop(name, None)
        settle()
        return import_module("plug").Plug()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(os.getcwd())
    Path("plug.py").write_text(
        "from tests.support.lazy import Lazy\nclass Plug(Lazy):\n"
        "  def compile(self, text, file): return super().compile(__import__('helper').TEXT, file)"
    )
    try:
        assert [run("", start(value)) for value in (1, None, 2, None)] == [1, 1, 2, 2]
        assert len(COMPILED) == 2
        running = start()
        import_module("helper")
        time.sleep(0.02)
        Path("helper.py").write_text("TEXT = 'push 3\\nret'")
        assert (run("", running), run("", start())) == (2, 3)  # the old code's work isn't kept
    finally:
        start()
        del sys.modules["plug"]


def test_code_on_demand_is_kept_under_its_inputs():
    def constant(value):
        COMPILED.append(value)
        return Lazy().compile(f"push {value}\nret", "<f>")

    def other():
        return constant(0)

    for _ in range(2):
        with VM(code_cache=True) as vm:
            for value, inputs in enumerate([("a", "b"), ("ab",), (["a", "b"],), (1,), (True,)], 1):
                assert vm.run(vm.cached(partial(constant, value), *inputs), lang=Lazy()) == value
            assert vm.run(vm.cached(other, "ab"), lang=Lazy()) == 0
            assert vm.run(vm.cached(partial(constant, 9), "ab"), lang=Lazy(loud=True)) == 9
    assert [each for each in COMPILED if each != "<f>"] == [1, 2, 3, 4, 5, 0, 9]


def test_inputs_must_be_plain_data():
    with VM() as vm, pytest.raises(TypeError, match="inputs of a cached program"):
        vm.cached(Builder, Path("a"))
