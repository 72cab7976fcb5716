"""The manual's links resolve, its commands and examples run, and its lists are complete.

test_tutorial.py covers the tutorial and the `pycon` blocks, and test_assembler.py the table of ops.
"""

import io
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import interp
import runcores
from interp import VM
from jit import __main__ as jit_cli
from profiler import cli as profiler_cli
from tests import ROOT

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "programs/benchmarks/README.md", *DOCS]
READERS = {"profiler": profiler_cli, "jit": jit_cli}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?) *```", read(page), re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found


def section(page, heading):
    return read(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.fixture(autouse=True)
def in_a_folder_with_the_programs(tmp_path, monkeypatch):
    (tmp_path / "programs").symlink_to(ROOT / "programs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")  # or the width of a measured time could drop a column


@pytest.fixture
def shell(capfd):
    """Runs a command that must succeed, and gives its stderr and then its stdout."""

    def run(command):
        program, *arguments = shlex.split(command)
        if program == "python" and arguments[1] in READERS and "|" not in arguments:
            code = READERS[arguments[1]].main(arguments[2:])
        else:
            command = re.sub("^python", lambda _: shlex.quote(sys.executable), command)
            environment = os.environ | {"PYTHONPATH": str(ROOT)}
            code = subprocess.call(command, shell=True, env=environment, timeout=120)
        out, err = capfd.readouterr()
        assert code == 0, err
        return err + out

    return run


def replay(page, shell):
    """Runs the page's `console` block. Gives what it shows, and what its last command prints."""
    (block,) = blocks(page, "console")
    *_, printed = map(shell, re.findall(r"^\$ (.*)", block, re.MULTILINE))
    return re.sub(r"^\$ .*\n", "", block, flags=re.MULTILINE), printed


def run_example(text):
    Path("example.py").write_text(text)  # native code is lowered from its file
    return runpy.run_path("example.py", run_name="example")


def test_links_resolve():
    broken = []
    for page in PAGES:
        text = re.sub("`[^`]*`", "", prose(page))
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


def test_the_files_that_pages_name_exist():
    folders = "interp|jit|runcores|profiler|programs|tests"
    for page in PAGES:
        for path in re.findall(rf"[` ]((?:{folders})/[\w/.-]*[\w/])", read(page)):
            assert (ROOT / path).exists(), page.name


def test_the_readme_lists_every_page():
    table = section("README.md", "The manual")
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in table] == []


@pytest.mark.parametrize("package", [interp, runcores], ids=lambda each: each.__name__)
def test_the_public_names_are_the_exported_ones(package):
    table = section("docs/public-surface.md", f"Names exported by `{package.__name__}`")
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", "".join(cells))) == sorted(package.__all__)


@pytest.mark.parametrize(("name", "page"), [("profiler", "profiling"), ("jit", "specialization")])
def test_every_option_of_the_readers_is_in_the_manual(name, page):
    flags = set(re.findall(r"--[a-z-]+", READERS[name]._parser().format_help())) - {"--help"}
    assert flags <= set(re.findall(r"--[a-z-]+", read(f"docs/{page}.md")))


def test_the_profiling_and_logging_commands(shell):
    shown, printed = replay("README.md", shell)
    rows = re.findall(r"([\d,]+) +([\d,]+) +([\d,]+) +[\d.]+ \w*B .*?(richards\.lox:\d+)", shown)
    assert len(rows) >= 3
    for ops, total, calls, place in rows:
        assert re.search(f"{ops} +{total} +{calls} .*{place}", printed)

    guide, comparison = blocks("docs/profiling.md", "sh")
    for command in (guide + blocks("docs/specialization.md", "sh")[0]).splitlines():
        if f"$ {command}\n" not in read("README.md"):  # that one has just run
            shell(command)
    assert "<html" in Path("report.html").read_text(encoding="utf-8")
    for name in ("old", "new", "monday", "tuesday"):
        Path(f"{name}.profile").symlink_to("run.profile")
    for command in blocks("docs/profile-format.md", "sh"):
        shell(command)
    files = [Path(name).read_text(encoding="utf-8") for name in ("run.profile", "run.spesh")]
    for command in ("python -m profiler run.profile", comparison):
        files.append(shell(f"{command} --format json"))
    header = r'"format": ?"([\w-]+)",\s*"version": ?(\d+)'
    listed = re.findall(r"\| `(interp-[\w-]+)` \| (\d+) \|", read("docs/public-surface.md"))
    assert sorted(re.search(header, text).groups() for text in files) == sorted(listed)


def test_the_trace(shell):
    shown, printed = replay("docs/runcores.md", shell)
    assert printed == shown


def test_the_leak_commands(shell):
    shown, printed = replay("docs/leaks.md", shell)
    owners = re.findall(r"\): server\.\w+, \(\w+\)", shown)
    assert len(owners) == 2 and all(each in printed for each in owners)
    *_, changes = map(shell, blocks("docs/leaks.md", "sh")[0].splitlines())
    assert owners[0] in changes


def test_the_memory_commands(shell):
    def labels(text):
        return re.findall(r"^  (\w+(?: \w+)?)  ", text, re.MULTILINE)

    shown, printed = replay("docs/memory.md", shell)
    assert labels(printed) == labels(shown) != []
    for command in blocks("docs/memory.md", "sh")[0].splitlines():
        shell(command)
    source, listing = re.search(
        r"For `(.*?)`, .*?```\n(.*?)```", section("docs/memory.md", "Stack maps"), re.DOTALL
    ).groups()
    Path("maps.lox").write_text(source)
    assert listing in shell("python -m interp --disasm --stack-maps maps.lox")


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("README.md", "832040.0\n"),
        ("docs/leaks.md", "seen 1001\n"),
        ("docs/profiling.md", "square 1 4\n"),
        ("docs/specialization.md", "['f']\n"),
        ("docs/embedding.md", "[10.0, 5.0, 10.0, 5.0]\nnot ready 15.0\n"),
    ],
)
def test_python_examples(page, expected, capsys):
    for example in blocks(page, "python"):
        run_example(example)
    assert expected in capsys.readouterr().out


def test_the_example_runcores(capsys):
    stepper, native = map(run_example, blocks("docs/runcores.md", "python"))
    source = "fun f(x) { return x; } f(1); f(2);"
    with VM(runcore=stepper["Calls"]()) as vm:
        vm.run(source)
    assert "  f {'x': 2.0}\n" in capsys.readouterr().out
    with VM(runcore=native["CallCounts"]()) as vm:
        vm.run(source)
        assert "f: 2\n" in vm.runcore.report("finished", None)


@pytest.mark.parametrize(
    ("page", "lang", "expected"),
    [
        ("assembly", "asm", ["3\n", "1\n", "Operands must", f"{2**100}\n"]),
        ("lox", "lox", ["failed: "]),
    ],
)
def test_guest_examples(page, lang, expected):
    for example, start in zip(blocks(f"docs/{page}.md", lang), expected, strict=True):
        stdout = io.StringIO()
        with VM(stdout=stdout) as vm:
            vm.run(example, lang=lang)
        assert stdout.getvalue().startswith(start)


def test_the_tour_shows_what_its_commands_print(shell):
    def steady(text):
        """Without the times and the addresses."""
        return re.sub(r"\[ *[\d.]+\]|0x[0-9a-f]+|[\d.]+ [mu]s", "", text)

    for block in blocks("docs/architecture.md", "console"):
        printed = "".join(map(shell, re.findall(r"^\$ (.*)", block, re.MULTILINE)))
        shown = re.sub(r"^\$ .*\n", "", block, flags=re.MULTILINE)
        if "--jit-dump asm" in block:  # the instructions are the CPU's own
            printed, shown = (
                re.findall(r"^(?:==|;;).*|add(?=sd)|(?<=f)add", it, re.M) for it in (printed, shown)
            )
            assert printed == shown and "add" in shown
        else:
            assert steady(printed) == steady(shown)


def test_the_tour_quotes_the_real_code():
    (quoted,) = blocks("docs/architecture.md", "python")
    assert quoted in read("interp/native/interpreter/control.py")
