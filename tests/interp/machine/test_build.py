"""The key of cached machine code covers all that the lowering read."""

import runpy
import shutil
from pathlib import Path

import grimp

from interp import VM, JitOptions
from interp.machine import build
from runcores import Code, Frame, Hooks, Runcore, Thread, inline
from tests import ROOT

PROGRAM = "fun f() {} for (var i = 0; i < 5; i = i + 1) f();"


def scratch_of_f(hooks, **options):
    runcore = type("Counting", (Runcore,), {"hooks": hooks})()
    with VM(runcore=runcore, **options) as vm:
        vm.run(PROGRAM)
        return vm.machine.subs[1].code.scratch


def adding(amount):
    @inline
    def add(tc: Thread, frame: Frame, code: Code) -> None:
        code.scratch += amount

    return add


def test_hooks_from_one_factory_keep_their_own_constants():
    assert scratch_of_f(Hooks("adding", call=adding(1))) == 5
    both = Hooks("adding", call=adding(100), ret=adding(1))
    assert scratch_of_f(Hooks("adding", call=adding(100))) == 500
    assert scratch_of_f(both) == scratch_of_f(both, jit=JitOptions(eager=True)) == 505


def test_the_key_follows_a_function_that_a_hook_calls_in_another_file(tmp_path):
    def key(amount):
        helper = tmp_path / f"helper{amount}.py"
        helper.write_text(f"from runcores import *\n@inline\ndef amount() -> int: return {amount}")
        helped = runpy.run_path(str(helper))["amount"]

        @inline
        def hook(tc: Thread, frame: Frame, code: Code) -> None:
            code.scratch += helped()

        return build.name_for("hook", [hook])

    assert key(1) == key(1) != key(2)


def test_the_key_follows_an_edit_in_any_subfolder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "interp/native", tmp_path / "interp/native")
    monkeypatch.setattr(build, "ROOT", str(tmp_path))
    monkeypatch.setattr(build, "SOURCES", ["interp/native"])
    monkeypatch.setattr(build, "_sources", build._sources.__wrapped__)
    keys = {build._fingerprint.__wrapped__()}
    (tmp_path / "interp/native/ops/new").mkdir()
    for file in "gc/minor.py", "ops/new/deep.py":
        (tmp_path / "interp/native" / file).write_text("# edited")
        keys.add(build._fingerprint.__wrapped__())
    assert len(keys) == 3


def test_native_code_imports_only_what_the_key_covers():
    graph = grimp.build_graph("interp", "runcores", "jit", "profiler", cache_dir=None)
    files = (Path(file).relative_to(ROOT).with_suffix("") for file in build._sources())
    covered = {".".join(file.parts).removesuffix(".__init__") for file in files}
    imported = {
        each for module in covered for each in graph.find_modules_directly_imported_by(module)
    }
    assert imported and imported - covered == {"interp.cache"}  # which stores code, and makes none
