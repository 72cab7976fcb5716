"""`python -m interp`, run as a user runs it."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from interp.cli import main, options
from tests import ROOT

COMMAND = [sys.executable, "-m", "interp"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start(source, *arguments, file="p.lox", **streams):
    if source is not None:
        Path(file).write_bytes(source if isinstance(source, bytes) else source.encode())
    return subprocess.Popen(
        [*COMMAND, file, *arguments],
        env=ENVIRONMENT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as a shell leaves it
        **PIPES | streams,
    )


def run(source, *arguments, input=b"", **more):
    with start(source, *arguments, **more) as process:
        out, err = process.communicate(input, timeout=120)
    return process.returncode, (out or b"").decode(), (err or b"").decode()


def test_assembly_from_stdin():
    assert run(None, file="-", input=b"\xef\xbb\xbfpush 1\r\n\tpush 2\r\nadd\r\nprint") == (
        0,
        "3\n",
        "",
    )


def test_lines_may_end_in_cr_alone():
    assert run("// a comment\rprint 1;\r") == (0, "1\n", "")


def test_options_go_on_either_side_and_the_programs_own_after_the_dashes():
    parsed = options.parse("--no-jit p.txt --max-heap 1.5M --tlab off -- --lang -- x".split())
    assert (parsed.program, parsed.args, parsed.lang) == ("p.txt", ["--lang", "--", "x"], None)
    assert (parsed.jit.compiles, parsed.max_heap, parsed.tlab) == (False, 3 << 19, 0)


def test_the_host_builtins_and_the_order_of_output():
    source = """
        write_file("f", readline() + chr(255)); print ord(read_file("f")[2]);
        print_error(args()); print getc();
        try { read_file("none"); } catch (e) { print e; }
        try { write_file([], 1); } catch (e) { print e; }
        exit(3);"""
    code, out, _ = run(source, "--", "a", "-b", input=b"ab\nc", stderr=subprocess.STDOUT)
    assert code == 3 and out.splitlines() == [
        "255",
        "[a, -b]",
        "99",
        "Can't read 'none': No such file or directory.",
        "write_file() expects a path and a string.",
    ]


def test_a_deep_traceback_is_shortened_in_the_middle():
    code, out, err = run("print 1;\nfun f() { return 1 + f(); }\nf();")
    lines = err.splitlines()
    assert (code, out, len(lines)) == (70, "1\n", 22)
    assert lines[:2] == ["Stack overflow.", "[line 2] in f()"] and lines[-1] == "[line 3] in script"
    assert re.fullmatch(r"\.\.\. [\d,]+ more frames", lines[11])


def test_an_assembly_traceback_names_the_file():
    assert run("push 1\nthrow", file="p.txt") == (70, "", "1\n[line 2] in script (p.txt)\n")


@pytest.mark.parametrize(
    ("file", "source", "code", "message"),
    [
        ("p.lox", "print ;", 65, "[line 1] Error at ';': Expect expression.\n"),
        ("p.lox", b"\n// caf\xe9", 65, "p.lox:2: the text is not UTF-8"),
        ("p.txt", "push 1\nadd", 65, "p.txt:2: "),
        ("p.txt", "var x = 1;", 65, "--lang lox"),
        ("none.txt", None, 66, "can't read none.txt: No such file"),
        (".", None, 66, "can't read .: Is a directory"),
    ],
)
def test_a_bad_program(file, source, code, message):
    result = run(source, file=file)
    assert result[:2] == (code, "") and message in result[2] and "Traceback" not in result[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a PROGRAM"),
        ("p.lox extra", "go after --"),
        ("p.lox --max-heap lots", "not a size"),
        ("p.lox --timeout nan", "not a duration"),
        ("p.lox --max-ops -1", "not a whole number"),
        ("p.lox --runcore none", "unknown runcore"),
        ("p.lox --output o", "nothing for --output"),
        ("p.lox --runcore subprof --output ./p.lox", "would overwrite the program"),
        ("p.lox --heap-snapshot missing/a", "can't write missing/a"),
        ("p.lox --vm-log gc --vm-log-mode loud", "invalid choice"),
        ("p.lox --heap-snapshot link", "would overwrite the program"),
        ("p.lox --runcore subprof --output none/o", "can't write none/o"),
        ("p.lox --rate 10", "doesn't take --rate"),
        ("p.lox --runcore sample --rate 999999", "the rate must be"),
        ("p.lox --stack-maps", "goes with --disasm"),
        ("p.lox --vm-log nothing", "nothing"),
        ("p.lox --skip-scans 0", "goes with --vm-log"),
        ("p.lox --vm-log gc --vm-log-size 9", "goes with --vm-log-mode dump"),
        ("p.lox --vm-log gc --vm-log-file link", "would overwrite the program"),
        ("p.lox --tlab off --tlab-policy always", "can't go with"),
    ],
)
def test_bad_usage(arguments, message, capsys):
    Path("p.lox").write_text("print 1;")
    Path("link").symlink_to("p.lox")
    with pytest.raises((SystemExit, main.Refusal)) as caught:
        main.run(options.parse(arguments.split()))
    assert caught.value.args[0] == 2 and message in f"{caught.value} {capsys.readouterr().err}"
    assert Path("p.lox").read_text() == "print 1;"


def test_disassembly_runs_as_assembly():
    code, text, _ = run('var a = ["é"]; print [a, [1]];', "--disasm", "--stack-maps")
    assert code == 0 and "live: " in text
    assert run(text, file="p.txt") == (0, "[[é], [1]]\n", "")


def test_the_runcores_are_listed(capsys):
    assert main.run(options.parse(["--list-runcores"])) == 0
    assert re.search(r"^subprof +\w", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize(
    ("flag", "message", "ending"),
    [
        ("--max-ops=999", "Op limit of 999 reached.", "op limit"),
        ("--timeout=0.05", "Time limit of 0.05 s reached.", "time limit"),
        ("--max-heap=1M", "Out of memory.", "out of memory"),
    ],
)
def test_reports_are_written_after_a_limit(flag, message, ending):
    reports = "--runcore subprof --output o --jit-stats --gc-stats".split()
    code, _, err = run("var x; while (true) x = [x];", flag, *reports)
    assert code == 70 and err.startswith(f"{message}\n[line 1] in script\n")
    assert re.search(r"^jit: \d+ compiles in \d+\.\d{3} s, \d+ deopts$", err, re.MULTILINE)
    assert err.endswith("python -m profiler o\n")
    assert json.dumps(ending) in Path("o").read_text()


@pytest.mark.parametrize(
    ("work", "flag", "number", "ending"),
    [
        ("while (true) {}", "--no-jit", signal.SIGINT, "interrupted"),
        ("while (true) {}", "--jit-eager", signal.SIGTERM, "terminated"),
        ("try { readline(); } catch (e) {}", "--no-jit", signal.SIGINT, "interrupted"),
    ],
)
def test_a_signal_stops_the_run_and_the_dump_is_still_saved(work, flag, number, ending):
    with start(f'print_error("go"); {work}', flag, "--runcore=subprof", "--output=o") as process:
        assert process.stderr.readline() == b"go\n"
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert process.stderr.readline() == b"Interrupted.\n"
    assert json.dumps(ending) in Path("o").read_text()


def test_ctrl_c_shows_where_each_thread_was():
    source = 'fun spin() { print_error("go"); while (true) {} } wait(spawn(spin));'
    with start(source, "--no-jit") as process:
        assert process.stderr.readline() == b"go\n"
        process.send_signal(signal.SIGINT)
        assert b"Thread 1 (spin):\n[line 1] in spin()" in process.communicate(timeout=60)[1]


def test_the_time_limit_shows_where_each_thread_was():
    source = "fun spin() { while (true) {} } wait(spawn(spin));"
    with start(source, "--no-jit", "--timeout", "2") as process:
        assert b"Thread 1 (spin):\n[line 1] in spin()" in process.communicate(timeout=60)[1]


def test_a_prompt_is_seen_before_the_answer_is_read():
    with start('write("name? "); print readline();') as process:
        assert process.stdout.read(6) == b"name? "
        assert process.communicate(b"Ada\n", timeout=60) == (b"Ada\n", b"")


def test_the_time_limit_ends_a_wait_for_input():
    with start("getc();", "--timeout=0.05") as process:
        assert process.wait(60) == 70


def test_a_closed_stdin_is_empty():
    Path("p.lox").write_text("print readline();")
    command = ["sh", "-c", '"$@" <&-', "sh", *COMMAND, "p.lox", "--timeout=30"]
    assert subprocess.run(command, env=ENVIRONMENT, capture_output=True).stdout == b"nil\n"


def test_a_closed_pipe_ends_the_run_quietly():
    with start("while (true) try { print 1; } catch (e) {}") as process:
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported():
    with open("/dev/full", "wb") as full:
        code, _, err = run("print 1;", stdout=full)
    assert (code, err) == (70, "interp: can't write the output: No space left on device\n")


def test_a_terminal_sees_each_line_at_once():
    ours, theirs = pty.openpty()
    with start("print 1; while (true) {}", "--timeout=60", stdout=theirs) as process:
        seen = os.read(ours, 1)
        still_running = process.poll() is None
        process.kill()
    os.close(ours)
    os.close(theirs)
    assert seen == b"1" and still_running


def test_a_plain_run_imports_nothing_slow():
    Path("p.lox").write_text("print 1;")
    assert run(None) == (0, "1\n", "")  # which may have to build the runtime
    command = [sys.executable, "-X", "importtime", "-m", "interp", "p.lox", "--no-code-cache"]
    err = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "interp.vm" in imported
    assert not imported & {"llvmlite", "argparse", "attrs", "tabulate", "threading", "profiler"}
    assert not imported & {"interp.native.registry", "interp.native.ops", "interp.inspect.session"}


def test_the_exit_does_not_wait_for_the_jits_worker():
    Path("p.lox").write_text("var i = 0; while (i < 100000) i = i + 1; print 1;")
    driver = """if True:
        import time
        from interp.cli.main import main
        from jit.driver.worker import Jit
        Jit._work = lambda jit: time.sleep(600)
        Jit._wake = lambda jit, *_, wake=Jit._wake: print("woken", flush=True) or wake(jit)
        main()"""
    command = [sys.executable, "-c", driver, "p.lox", "--no-code-cache"]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, b"woken\n1\n")


def test_flags_mean_the_same_with_argparse_and_without(monkeypatch):
    flags = [each.option_strings[0] for each in options._parser()._actions[2:] if each.nargs == 0]
    lines = [["p.lox", *flags], *([flag, "p.lox", flag, "--", "-x"] for flag in flags)]
    assert all(options._parse_plainly(line[:3], options.Options()) for line in lines)
    plainly = [options.parse(line) for line in lines]
    monkeypatch.setattr(options, "_parse_plainly", lambda *_: False)
    for line, plain in zip(lines, plainly, strict=True):
        assert all(getattr(plain, it) == value for it, value in vars(options.parse(line)).items())


def test_lines_may_end_in_a_mixture_of_ways():
    assert run("// c\rprint 1;\r\nprint 2;\n") == (0, "1\n2\n", "")


@pytest.mark.parametrize(
    ("work", "flags"), [("print_error(1);", []), ("kept = [1];", ["--vm-log=tlab"])]
)
def test_a_closed_stderr_ends_the_run_too(work, flags):
    with start(f"var kept; while (true) try {{ {work} }} catch (e) {{}}", *flags) as process:
        process.stderr.close()
        assert process.wait(60) == 141


def test_a_program_switches_the_loggers_of_a_log_in_a_file():
    source = 'List(5000, 0); vm_log("gc.tenured"); List(6000, 0); List(7000, 0);'
    dump = "--vm-log-mode=dump", "--vm-log-size=1", "--verify-maps", "--tlab-policy=growing"
    assert run(source, "--vm-log=none", "--vm-log-file=log", *dump) == (0, "", "")
    lost, last = Path("log").read_text().splitlines()
    assert lost == "(1 earlier records were overwritten)" and "gc.tenured 54.7 KiB" in last
    code, _, err = run(source, "--vm-log=none", "--vm-log-file=/dev/full")
    assert (code, err) == (70, "interp: can't write /dev/full: No space left on device\n")


def test_a_dump_never_replaces_a_program_on_stdin():
    Path("p.lox").write_text("print 1;")
    with open("p.lox") as program:
        flags = "--lang=lox", "--runcore=subprof", "--output=p.lox"
        code, _, err = run(None, *flags, file="-", input=None, stdin=program)
    assert (code, err) == (2, "interp: --output p.lox would overwrite the program\n")


def test_a_dump_to_stdout_follows_the_programs_output():
    with open("out", "wb") as out:
        run("print 1;", "--runcore=subprof", "--output=/dev/stdout", stdout=out)
    printed, dump = Path("out").read_text().splitlines()
    assert (printed, json.loads(dump)["format"]) == ("1", "interp-profile")


def test_ctrl_c_ends_a_python_hook_that_is_waiting():
    with start("print 1;", "--runcore=programs.runcores.debugger:Debugger") as process:
        process.stderr.readline()
        assert process.stderr.read(8) == b"(debug) "
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


@pytest.mark.parametrize(
    ("decorator", "last", "body", "message"),
    [
        ("", "step: Step", "pass", "must be @inline"),
        ("@inline", "code: Code", "code.scratch += 1", "take (Thread, Frame, Step)"),
        ("@inline", "step: Step", "print(1)", "print"),
    ],
)
def test_a_faulty_native_hook_is_refused_with_its_place(decorator, last, body, message):
    Path("plug.py").write_text(
        f"from runcores import *\n{decorator}\n"
        f"def hook(tc: Thread, frame: Frame, {last}) -> None: {body}\n"
        "class Plug(Runcore): hooks = Hooks('plug', line=hook)\n"
    )
    code, _, err = run("print 1;", "--runcore=plug:Plug")
    assert code == 2 and re.fullmatch(r"interp: \S*plug.py:[23]: .*\n", err) and message in err


def test_too_few_addresses_are_reported_as_memory():
    Path("p.lox").write_text("for (var i = 0; i < 1000000; i = i + 1) {} print 1;")
    outcomes = {run(None)}  # which also builds the runtime
    for megabytes in [*range(200, 700, 100), 2000]:
        command = ["sh", "-c", f'ulimit -v {megabytes << 10}; exec "$@"', "sh", *COMMAND, "p.lox"]
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        outcomes.add((done.returncode, done.stdout, done.stderr.replace(str(megabytes), "N")))
    refusal = "Out of memory: the process has used up its N MiB of address space (ulimit -v).\n"
    assert outcomes == {(0, "1\n", ""), (70, "", refusal)}
