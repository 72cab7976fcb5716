"""Programs of several files."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from interp import VM, CompileError, GuestError
from interp.bytecode.disassembler import disassemble
from interp.cli.repl import repl
from interp.lox import compile_lox
from tests import ROOT
from tests.interp.lox.running import failure, output

UTIL = """print "util";
var count = 0;
var _hidden = 1;
fun helper() { return "util's"; }
fun bump() { count += 1; return helper(); }
class Base { name() { return "base"; } }
fun fail() {
  return -nil;
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("lib/util.lox", UTIL)
    write("lib/other.lox", 'import "util.lox" for bump; fun helper() { return bump() + "!"; }')


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def run(text):
    return output(write("main.lox", text))


def refusal(text):
    with pytest.raises(CompileError) as caught:
        run(text)
    return caught.value


def command(*arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    line = [sys.executable, "-m", "interp", *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=environment)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ('import "lib/util.lox" as u; u.bump(); u.count *= 5; u.bump(); print u.count;', "6"),
        ('import "lib/util"; bump(); print count;', "1"),
        ('import "lib/util" for count as n, bump; bump(); print n;', "1"),
        (
            'import "lib/util"; fun helper() { return "mine "; } print helper() + bump();',
            "mine util's",
        ),
        ('import "lib/util"; var count = count + 5; bump(); print count;', "5"),
        ('import "lib/util" as u; class Base < u.Base {} print Base().name();', "base"),
        ('import "lib/util" as u; fun f(u) { return u; } print f(u._hidden);', "1"),
        ('import "lib/util"; import "lib/other"; print bump();', "util's"),
        ('import "lib/other" for helper; import "lib/util"; print helper();', "util's!"),
        ('fun f() { return count; } import "lib/util"; print f();', "0"),
        (
            'import "lib/util"; try { _hidden; } catch (e) { print e; }',
            "Undefined variable '_hidden'.",
        ),
    ],
)
def test_names(text, printed):
    assert run(text) == ["util", printed]


def test_a_file_runs_once_however_it_is_spelt_and_whichever_program_asks():
    Path("link").symlink_to("lib")
    Path("alias.lox").symlink_to("lib/other.lox")
    paths = ["lib/util.lox", "./lib/../lib/util", "link/util", Path("lib/util.lox").absolute()]
    first = write("first.lox", "".join(f'import "{path}"; bump();' for path in paths))
    second = write("lib/deep/second.lox", 'import "../../alias"; bump(); print bump;')
    third = write("third.lox", 'import "link/util"; print count;')
    assert output(first, second, third) == ["util", "<fn bump>", "5"]


def test_a_module_keeps_the_built_ins_that_the_main_file_hides():
    write(
        "m.lox", '\ufeffvar keys = keys({1: 2});\r\nfun f() { return [keys, args(), trim(" ")]; }'
    )
    text = 'var args; var trim; import "m" as m; print m.f(); print keys({});'
    assert run(text) == ["[[1], [], ]", "[]"]


def test_a_module_does_not_see_the_main_file():
    write("m.lox", "print secret;")
    error = failure(write("main.lox", 'var secret = 1; import "m";'))
    assert error.message == "Undefined variable 'secret'."


def test_a_misspelt_name_in_a_module_gets_a_hint():
    write("m.lox", "var total = 1; print totl;")
    assert failure(write("main.lox", 'import "m";')).__notes__ == ["Did you mean 'total'?"]


@pytest.mark.parametrize(
    ("name", "callee"),
    [("bump", "function bump(), from line 5 of lib/util.lox"), ("trim", "built-in trim()")],
)
def test_a_wrong_count_says_where_the_function_is_from(name, callee):
    error = failure(write("main.lox", f'import "lib/util"; {name}(1, 2);'))
    assert error.__notes__ == [f"The call was to the {callee}."]


def test_a_module_costs_no_more_than_a_global():
    def ops(text):
        return [each.op for each in compile_lox(text, "a.lox", imports=True).subs[-1].code]

    assert ops('import "lib/util" as u; fun f() { u.count = u.bump(); }') == ops(
        "fun f() { count = bump(); }"
    )


def test_a_program_with_imports_can_be_disassembled_and_assembled():
    program = compile_lox('import "lib/other"; print trim(helper());', "a.lox", imports=True)
    assert output(disassemble(program), lang="asm") == ["util", "util's!"]


def test_a_file_that_threw_is_run_again_by_a_later_program():
    write("m.lox", "var half = input / 2;")
    with VM() as vm:
        with pytest.raises(GuestError, match="Undefined variable 'input'"):
            vm.run(write("main.lox", 'import "m" as m; var result = m.half;'))
        vm["input"] = 8
        vm.run(Path("main.lox"))
        assert vm["result"] == 4 and "half" not in vm


def test_a_trace_names_each_imported_file():
    write("lib/start.lox", '\nimport "util";\nfail();')
    assert str(failure(write("main.lox", '\n\n\nimport "lib/start";'))).split("\n")[:4] == [
        "Operand must be a number.",
        "[line 8] in fail() (lib/util.lox)",
        "[line 3] in import() (lib/start.lox)",
        "[line 4] in script",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('import "no" for a;', "at '\"no\"': Can't read 'no.lox': No such file or directory."),
        ('import "secret.txt";', "Can't read 'secret.txt.lox': No such file or directory."),
        ('import "pipe";', "Can't read 'pipe.lox': Not a regular file."),
        ('import "latin";', "latin.lox:2: the text is not UTF-8; save it as UTF-8."),
        ('import "\0";', "A path can't hold a null character."),
        ('import "main";', "Import cycle: main.lox -> main.lox."),
        ('import "a";', "Error in b.lox at '\"a\"': Import cycle: a.lox -> b.lox -> a.lox."),
        ('import "lib/util" as u; u.bumb();', "lib/util.lox has no 'bumb'; did you mean 'bump'?"),
        ('import "lib/util" for z;', "at 'z': lib/util.lox has no 'z'."),
        ('import "lib/util" as u; print u;', "Expect '.' after 'u', as a module isn't a value."),
        (
            'u.bump();\nimport "lib/util" as u;',
            "[line 1] Error at 'u': Can't use a module above its import.",
        ),
        ('import "lib/util" as u; var u;', "at 'u': Already an import with this name."),
        ('import "lib/util" as u; import "lib/other" as u;', "Already an import with this name."),
        (
            'var bump; import "lib/util" for bump;',
            "Already a variable with this name in this scope.",
        ),
        (
            'import "lib/util"; import "lib/other"; helper();',
            "Both lib/util.lox and lib/other.lox have this name; import with 'as' or 'for'.",
        ),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_errors(text, message):
    write("a.lox", 'import "b";'), write("b.lox", 'import "a";')
    write("secret.txt", "hunter2 hunter2"), write("latin.lox", "\n\udce9"), os.mkfifo("pipe.lox")
    [line] = str(refusal(text)).split("\n")
    assert line.endswith(message)


def test_a_syntax_error_is_shown_in_its_own_file():
    write("lib/bad.lox", "\nvar 1;")
    assert refusal('import "lib/bad";').pretty().split("\n")[:3] == [
        "[line 2] Error in lib/bad.lox at '1': Expect variable name.",
        "  in lib/bad.lox:2:5",
        "  2 | var 1;",
    ]


def test_a_chain_of_imports_counts_as_nesting():
    for number in range(501):
        write(f"{number}.lox", f'import "{number + 1}" as next;' * (number < 500))
    assert run('import "2"; print 1;') == ["1"]
    assert "Can't nest more than 500 levels deep." in str(refusal('import "0";'))


def test_a_string_may_not_import_even_if_a_file_with_its_text_did():
    text = 'import "lib/util";'
    assert output(write("<string>", text), code_cache=True, lang="lox") == ["util"]
    with pytest.raises(CompileError, match="Can't import in a program that wasn't loaded from a"):
        output(text, code_cache=True)


def test_the_command_line_sees_an_edit_to_an_imported_file():
    write("main.lox", 'import "m";')
    for word in "12":
        write("m.lox", f"print {word};")
        assert command("main.lox").stdout == f"{word}\n"


def test_the_prompt_remembers_imports(monkeypatch, capsys):
    write("cut.lox", "fun f() {")
    entries = ['import "cut"', 'import "lib/util" as u', 'import "lib/other"', "bump()", "u.count"]
    entries += ["var bump = 3", "bump", "var u = 4", "u", '{"a": round(1.5)}']
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(entries)))
    stdout = io.StringIO()
    with VM(stdout=stdout) as vm:
        repl(vm)
    assert stdout.getvalue().splitlines() == ["util", "util's", "1", "3", "4", "{a: 2}"]
    assert "Error in cut.lox at end" in capsys.readouterr().err
