"""`python -m interp`. It imports only what the run needs, since start-up counts in every run."""

import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.bytecode.source_files import read_stream
from interp.cli import bundle, files
from interp.cli.exits import (
    FAILED,
    NO_FILE,
    SIGINT,
    USAGE,
    Refusal,
    bad_program,
    output_failed,
    say,
)
from interp.cli.options import Options, parse
from interp.embedding import registry
from interp.embedding.compiling import compile_source
from interp.errors import UsageError
from interp.language import Language
from interp.machine.addresses import shortage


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
        bundle.save_rest()
    except Refusal as refusal:
        code = refusal.args[0]
        say(f"interp: {refusal.args[1]}")
    except CompileError as error:
        code = bad_program(error)
    except UsageError as error:  # a language is missing or broken, or refuses to start
        code = USAGE
        say(f"interp: {error}")
    except NotImplementedError as error:  # an op that was declared, and given no function
        code = USAGE
        say(f"interp: not implemented: {error}")
    except KeyboardInterrupt:
        code = 128 + SIGINT
    except MemoryError as error:
        code = FAILED
        say(f"Out of memory: {str(error) or shortage()}.")
    except OSError as error:
        code = output_failed(error)
    with suppress(OSError, AttributeError):
        sys.stderr.flush()
    os._exit(code)


def run(options: Options) -> int:
    if options.list_runcores:
        from runcores import available

        for name, summary in available().items():
            print(f"{name:10} {summary}")
        return 0
    check_options(options)
    language = make_language(options)
    if options.disasm and options.program is not None:
        disassemble(read_program(options.program, language), options)
        return 0
    from interp.cli.running import execute, make_runcore, run_program  # this loads the whole VM
    from interp.vm import uses_cache

    runcore = make_runcore(options)
    if options.program is None:
        from interp.cli.repl import repl

        return execute(options, runcore, lambda vm: repl(vm, language))
    caches = uses_cache(not options.no_code_cache, runcore)
    program = read_program(options.program, language, caches)
    if options.runcore == "plain":
        bundle.save_first()
    return execute(options, runcore, lambda vm: run_program(vm, program, language))


def make_language(options: Options) -> Language:
    if options.lang:
        kind = registry.find(options.lang)
    else:
        kind = registry.find_for(options.program or "", lambda text: say(f"interp: {text}"))
    return registry.make(kind, **options.for_language())


def check_options(options: Options) -> None:
    if options.program is None and options.lang and not os.isatty(0):
        options.program = "-"
    if options.program is None and (not options.lang or options.disasm):
        raise Refusal(USAGE, "give a PROGRAM, or --lang NAME for a REPL; --help lists the options")
    if (options.stack_maps or options.steps) and not options.disasm:
        raise Refusal(USAGE, f"--{'steps' if options.steps else 'stack-maps'} goes with --disasm")
    if options.stack_maps and options.steps:
        raise Refusal(USAGE, "--stack-maps can't go with --steps")
    for name in "vm_log_mode", "vm_log_size", "vm_log_file", "skip_scans":
        if getattr(options, name) is not None and not options.vm_log:
            raise Refusal(USAGE, f"--{name.replace('_', '-')} goes with --vm-log")
    if options.vm_log_size and options.vm_log_mode != "dump":
        raise Refusal(USAGE, "--vm-log-size goes with --vm-log-mode dump: a trace has every record")
    if options.tlab_policy and options.tlab == 0:
        raise Refusal(USAGE, "--tlab-policy can't go with --tlab off")
    if options.heap_snapshot_at and not (options.heap_snapshot or options.runcore == "heapprof"):
        raise Refusal(USAGE, "--heap-snapshot-at goes with --heap-snapshot")
    if options.disasm and (options.output is not None or options.heap_snapshot is not None):
        raise Refusal(USAGE, "--disasm runs nothing, so there is nothing to save")
    if not options.jit.compiles and (options.jit.eager or options.jit.blocking or options.jit.dump):
        raise Refusal(USAGE, "--no-jit can't go with --jit-eager, --jit-blocking or --jit-dump")
    if options.jit.sub is not None and not options.jit.dump:
        raise Refusal(USAGE, "--sub goes with --jit-dump")
    if options.rate and options.ticks == "exact":
        raise Refusal(USAGE, "--rate is for sampled ticks")
    source = "/dev/stdin" if options.program == "-" else options.program
    taken = {"the program": source} if source and os.path.isfile(source) else {}
    saved = {"--output": options.output, "--heap-snapshot": options.heap_snapshot}
    for flag, path in (saved | {"--vm-log-file": options.vm_log_file}).items():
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


def read_program(path: str, language: Language, cache: bool = False) -> Program:
    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
            text = read_stream(stream, name)
    except OSError as error:
        raise Refusal(NO_FILE, f"can't read {name}: {files.reason(error)}") from error
    return compile_source(text, name, language, cache, is_file=True)


def disassemble(program: Program, options: Options) -> None:
    from interp.bytecode import disassembler, verifier
    from interp.inspect.stack_maps import stack_map_notes
    from interp.inspect.steps import list_steps

    verifier.verify(program)
    notes = stack_map_notes(program) if options.stack_maps else None
    text = list_steps(program) if options.steps else disassembler.disassemble(program, notes)
    with open(1, "wb", closefd=False) as stdout:
        stdout.write(text.encode())
