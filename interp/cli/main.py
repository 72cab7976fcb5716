"""`python -m interp`. It imports only what the run needs, since start-up counts in every run."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.cli import files
from interp.cli.options import Options, parse
from interp.embedding.sources import compile_source, language_of, read_source
from interp.errors import GuestExit, LimitError, RunError

if TYPE_CHECKING:
    from interp.vm import VM
    from runcores import Runcore

USAGE, BAD_PROGRAM, NO_FILE, FAILED = 2, 65, 66, 70
SIGINT, SIGPIPE, SIGTERM = 2, 13, 15  # a shell reports a signal as 128 more than its number
RUNCORE_FLAGS = {"ticks": "ticks", "rate": "rate", "gc_every": "every"}  # to keywords
LIMIT_NAMES = {"max_ops": "op limit", "timeout": "time limit", "max_heap": "out of memory"}
YOUNG_PYTHON_OBJECTS = 50_000  # so that most compiles end before Python looks for garbage
GIL_WAIT = 0.0002  # seconds. While the JIT's worker runs, every write or join here waits this long.


class Refusal(Exception):
    """The run can't start: an exit code and a message."""


def main() -> NoReturn:
    """Ends the process at once, since a JIT's worker may be deep inside LLVM."""
    # If a standard stream is closed, a file or a pipe of ours would take its number.
    while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(spare)
    try:
        code = run(parse(sys.argv[1:]))
        if sys.stdout:
            sys.stdout.flush()
    except Refusal as refusal:
        code = refusal.args[0]
        say(f"interp: {refusal.args[1]}")
    except CompileError as error:
        code = BAD_PROGRAM
        say(error.pretty() if os.isatty(2) else str(error))
    except KeyboardInterrupt:
        code = 128 + SIGINT
    except MemoryError:
        code = FAILED
        say("Out of memory.")
    except OSError as error:
        code = output_failed(error)
    with suppress(OSError, AttributeError):
        sys.stderr.flush()
    os._exit(code)


def say(text: str) -> None:
    """Write to stderr, which may be closed. A guest's message may be any bytes."""
    with suppress(OSError), open(2, "wb", closefd=False) as stderr:
        if sys.stderr:
            sys.stderr.flush()
        stderr.write(text.encode(errors="surrogateescape") + b"\n")


def output_failed(error: OSError) -> int:
    if isinstance(error, BrokenPipeError):
        return 128 + SIGPIPE
    say(f"interp: can't write the output: {files.reason(error)}")
    return FAILED


def run(options: Options) -> int:
    if options.list_runcores:
        import runcores

        for name, summary in runcores.available().items():
            print(f"{name:10} {summary}")
        return 0
    check_options(options)
    if options.program is None:
        from interp.cli.repl import repl

        return execute(options, make_runcore(options), repl)
    lang = options.lang or language_of(options.program)
    if options.disasm:
        disassemble(read_program(options.program, lang), options.stack_maps)
        return 0
    runcore = make_runcore(options)
    program = read_program(options.program, lang)
    return execute(options, runcore, lambda vm: vm.run(program, lang=lang))


def check_options(options: Options) -> None:
    if options.program is None and options.lang and not os.isatty(0):
        options.program = "-"
    if options.program is None and (options.lang != "lox" or options.disasm):
        raise Refusal(USAGE, "give a PROGRAM, or --lang lox for a REPL; --help lists the options")
    if options.stack_maps and not options.disasm:
        raise Refusal(USAGE, "--stack-maps goes with --disasm")
    if options.vm_log_mode and not options.vm_log:
        raise Refusal(USAGE, "--vm-log-mode goes with --vm-log")
    if options.disasm and (options.output is not None or options.heap_snapshot is not None):
        raise Refusal(USAGE, "--disasm runs nothing, so there is nothing to save")
    if options.no_jit and (options.jit_eager or options.jit_blocking):
        raise Refusal(USAGE, "--no-jit can't go with --jit-eager or --jit-blocking")
    if options.rate and options.ticks == "exact":
        raise Refusal(USAGE, "--rate is for sampled ticks")
    source = "/dev/stdin" if options.program == "-" else options.program
    taken = {"the program": source} if source and os.path.isfile(source) else {}
    for flag, path in (("--output", options.output), ("--heap-snapshot", options.heap_snapshot)):
        if path is not None:
            check_destination(flag, path, taken)
            taken[f"the file of {flag}"] = path


def check_destination(flag: str, path: str, taken: dict[str, Any]) -> None:
    """Find out now, and not after a long run."""
    from profiler.support.files import check_writable, same_file

    for what, other in taken.items():
        if same_file(path, other) or os.path.realpath(path) == os.path.realpath(other):
            raise Refusal(USAGE, f"{flag} {path} would overwrite {what}")
    try:
        check_writable(path)
    except OSError as error:
        raise Refusal(USAGE, f"can't write {path}: {files.reason(error)}") from error


def read_program(path: str, lang: str) -> Program:
    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
            text = read_source(stream, name)
    except OSError as error:
        raise Refusal(NO_FILE, f"can't read {name}: {files.reason(error)}") from error
    return compile_source(text, name, lang)


def disassemble(program: Program, stack_maps: bool) -> None:
    from interp.bytecode import disassembler, verifier

    verifier.verify(program)
    notes = None
    if stack_maps:
        from interp.inspect.session import stack_map_notes

        notes = stack_map_notes(program)
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(disassembler.disassemble(program, notes).encode())


def make_runcore(options: Options) -> "Runcore":
    import runcores

    try:
        kind: Any = runcores.find(options.runcore)
    except LookupError as error:
        raise Refusal(USAGE, error.args[0]) from error
    if options.output is not None and not kind.saves_output:
        raise Refusal(USAGE, f"the {options.runcore} runcore has nothing for --output to save")
    keywords = {}
    for flag, keyword in RUNCORE_FLAGS.items():
        if getattr(options, flag) is not None:
            from inspect import signature

            if keyword not in signature(kind).parameters:
                flag = flag.replace("_", "-")
                raise Refusal(USAGE, f"the {options.runcore} runcore doesn't take --{flag}")
            keywords[keyword] = getattr(options, flag)
    try:
        runcore: Runcore = kind(**keywords)
    except (TypeError, ValueError) as error:
        raise Refusal(USAGE, f"the {options.runcore} runcore: {error}") from error
    runcore.will_save = options.output is not None
    return runcore


def make_vm(options: Options, runcore: "Runcore") -> "VM":
    from interp.machine.machine import HeapOptions
    from interp.vm import VM
    from jit.options import JitOptions

    heap, stdin = HeapOptions(), files.Stdin()
    if options.nursery is not None:
        heap = heap._replace(nursery=options.nursery, largest_nursery=options.nursery)
    if options.tlab is not None:
        heap = heap._replace(tlab=options.tlab)
    jit = JitOptions(
        compiles=not options.no_jit,
        eager=options.jit_eager,
        blocking=options.jit_blocking,
        limit=options.jit_limit,
        stress_deopt=options.stress_deopt,
        inlining=not options.no_inline,
        osr=not options.no_osr,
        escape_analysis=not options.no_escape_analysis,
        perf_map=options.perf_map,
    )
    vm = VM(
        runcore=runcore,
        jit=jit,
        max_ops=options.max_ops,
        timeout=options.timeout,
        max_heap=options.max_heap,
        stdin=stdin,  # type: ignore[arg-type]
        stdout=open(1, "wb", closefd=False),
        args=options.args,
        heap=heap,
    )
    tc = vm.machine.thread
    vm.signals, stdin.must_stop = (SIGINT, SIGTERM), lambda: tc.interrupt
    vm.register("read_file", lambda p: files.read_file(p, tc.heap.limit), arity=1, copy=False)
    vm.register("write_file", files.write_file, arity=2, copy=False)
    return vm


def execute(options: Options, runcore: "Runcore", work: Callable[["VM"], object]) -> int:
    """Do the work, and then write the reports, however it has ended."""
    from interp.lowering import SubsetError

    try:
        vm, inspection = make_vm(options, runcore), None
    except SubsetError as error:
        raise Refusal(USAGE, str(error)) from error
    if options.gc_stats or options.vm_log is not None or options.heap_snapshot:
        from interp.inspect.session import Inspection

        mode, snapshot = options.vm_log_mode or "trace", options.heap_snapshot
        try:
            inspection = Inspection(vm.machine, options.vm_log, mode, options.gc_stats, snapshot)
        except ValueError as error:
            raise Refusal(USAGE, str(error)) from error
    gc.freeze()  # what is loaded so far stays, so Python's collector needn't look at it
    gc.set_threshold(YOUNG_PYTHON_OBJECTS)
    gc.enable()
    sys.setswitchinterval(GIL_WAIT)
    code, ending = attempt(lambda: work(vm))
    gc.disable()
    if vm.jit and not runcore.explains_jit:
        vm.jit.cancel()
    reports = [inspection.report] if inspection else []
    reports += [lambda: jit_statistics(vm)] * options.jit_stats
    reports += [lambda: runcore.report(ending, options.output)]
    for report in reports:
        try:
            if text := report():
                say(text.rstrip("\n"))
        except OSError as error:
            say(f"interp: can't write {error.filename or 'a report'}: {files.reason(error)}")
            code = code or FAILED
    runcore.tear_down()
    return code


def attempt(work: Callable[[], object]) -> tuple[int, str]:
    """Gives the exit code, and a phrase for how the run ended."""
    try:
        work()
    except GuestExit as leaving:
        return leaving.code & 255, f"exited with code {leaving.code}"
    except RunError as error:
        say(str(error))
        return FAILED, LIMIT_NAMES[error.limit] if type(error) is LimitError else "runtime error"
    except KeyboardInterrupt as stop:
        say(str(stop.__cause__) if isinstance(stop.__cause__, RunError) else "Interrupted.")
        return (128 + SIGTERM, "terminated") if SIGTERM in stop.args else (130, "interrupted")
    except OSError as error:
        return output_failed(error), "output closed"
    return 0, "finished"


def jit_statistics(vm: "VM") -> str:
    compiles = list(vm.jit.compilations) if vm.jit else []
    deopts = sum(each.count for each in vm.jit.deopts()) if vm.jit else 0
    seconds = sum(each.seconds for each in compiles)
    return f"jit: {len(compiles)} compiles in {seconds:.3f} s, {deopts} deopts"
