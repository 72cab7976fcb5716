"""Classes in files: the class path, the command line, the cache, the REPL and the reports."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from interp import VM, CompileError, GuestError, LimitError, UsageError
from interp.cli.repl import repl
from interp.som import Som
from tests import ROOT
from tests.interp.som.running import CLASSES, LIBRARY, OURS, output
from tests.support.runs import profiled, sub_row

MAIN = "Main = (\n  run: all = (\n    all println.\n    Part new work println ) )"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Main=MAIN, Part="Part = ( work = ( ^ 'done' ) )")


def save(folder=".", **classes):
    Path(folder).mkdir(exist_ok=True)
    for name, text in classes.items():
        Path(folder, f"{name}.som").write_bytes(text.encode())


def command(*words, input=""):
    line = [sys.executable, "-m", "interp", "--class-path", str(LIBRARY), *words]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(line, input=input, capture_output=True, text=True, env=environment)
    return done.returncode, done.stdout, done.stderr


def test_the_command_passes_arguments_and_reads_files():
    save(Part="Part = ( work = ( (system loadFile: 'note') println. system exit: 3 ) )")
    Path("note").write_text("noted")
    assert command("Main.som", "--", "a", "-b") == (3, "( Main a -b )\nnoted\n", "")


def test_stdin_may_hold_statements():
    assert command("--lang", "som", input="(3 + 4) println") == (0, "7\n", "")


def test_a_class_is_not_read_until_it_is_named():
    save(Part="Part = (\n  work = ( 1 + ) )")
    code, out, err = command("Main.som")
    assert (code, out) == (65, "( Main )\n")
    assert err.startswith("./Part.som:2:16: expected an expression")


def test_disassembly_has_the_methods_by_name():
    code, out, _ = command("--disasm", "Main.som")
    assert code == 0 and '.closure "Main>>run:" self all' in out


def test_a_missing_library_is_named():
    with pytest.raises(UsageError, match=r"library is not on .* no Object.som in '\.' or 'lib'\. "):
        output(Path("Main.som"), lang=Som(f".{os.pathsep}lib"))


def test_the_files_folder_comes_first_and_then_the_path_in_order():
    save("app", Main=MAIN, Part="Part = ( work = ( ^ Extra new work + 1 ) )")
    save("first", Part="Part = ( )", Extra="Extra = ( work = ( ^ 10 ) )")
    save("second", Extra="Extra = ( work = ( ^ 20 ) )")
    assert output(Path("app/Main.som"), lang=Som(["first", "second", LIBRARY])).endswith("\n11\n")


def test_a_class_must_have_its_files_name():
    save(Part="Other = ( )")
    with pytest.raises(GuestError) as caught:
        output(Path("Main.som"))
    assert type(caught.value.__cause__) is CompileError
    assert "Part.som:1:1: the class in Part.som must be named Part" in caught.value.message


def test_running_a_core_class_keeps_its_primitives():
    with pytest.raises(GuestError, match="no primitive for Object>>run:"):
        save("own", Object=(LIBRARY / "Object.som").read_text()[:-2] + " run: all = primitive )")
        output(Path("own/Object.som"))


def test_a_byte_order_mark_and_crlf_change_nothing():
    part = "\ufeffPart = (\r\n  work = ( ^ 'é\r\n' length ) )\r\n"
    save(Main="\ufeff" + MAIN.replace("\n", "\r\n"), Part=part)
    assert output(Path("Main.som")) == "( Main )\n3\n"


def test_the_cache_sees_edits_to_a_class_and_to_its_superclass():
    def result(**classes):
        save(**classes)
        return output(Path("Main.som"), "cached").split()[-1]

    save(Part="Part = Base ( work = ( ^ Shape ) )")
    assert result(Base="Base = ( )") == "Shape"
    assert result(Base="Base = ( | Shape | )") == "nil"
    assert result(Part="Part = Base ( work = ( ^ 12345 ) )") == "12345"


def test_a_traceback_has_soms_names_and_places():
    save(Part="Part = (\n  work = ( ^ Part try: [\n    1 / 0 ] )\n  ---- try: b = ( b value ) )")
    with pytest.raises(GuestError) as caught:
        output(Path("Main.som"))
    assert str(caught.value).splitlines()[2:-1] == [
        "  in [] in Part>>work (./Part.som:3:7)",
        "  in Part class>>try: (./Part.som:4:21)",
        "  in Part>>work (./Part.som:2:19)",
        "  in Main>>run: (Main.som:4:14)",
    ]


@pytest.mark.parametrize("limit", [{"max_ops": 50_000}, {"max_heap": 1 << 20}])
def test_limits_stop_a_class_that_was_loaded_late(limit):
    loop = "[ true ] whileTrue: [ | a | a := #(0). a at: 1 put: all. all := a ]"
    save(Part=f"Part = ( | all | work = ( {loop} ) )")
    with pytest.raises(LimitError, match=r"in Part>>work \(./Part.som:1:") as caught:
        output(Path("Main.som"), **limit)
    assert caught.value.limit in limit


def test_a_profile_has_soms_names():
    report = profiled(CLASSES / "Workout.som", lang=OURS)
    calls = {"Shape class>>of:": 300, "Square>>area": 11, "[] in Workout>>leaver:": 300}
    assert {name: sub_row(report, name).hits for name in calls} == calls


def test_the_repl(monkeypatch, capsys):
    entries = ["3 + 4", "x := it * 2", "3 frob", "Two = (", "get = ( ^ 2 ) )", "Two new get + x"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(entries)))
    stdout = io.StringIO()
    with VM(stdout=stdout) as vm:
        repl(vm, OURS)
    assert stdout.getvalue().splitlines() == ["it = 7", "it = 14", "no frob in 3", "it = 16"]
    assert "in Nil>>doIt (<entry 3>:1:3)" in capsys.readouterr().err
