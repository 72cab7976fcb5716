"""Makes the VM that the options describe, runs it, and writes its reports."""

import gc
import sys
from collections.abc import Callable
from typing import Any

import runcores
from interp.bytecode.program import Program
from interp.cli import files
from interp.cli.exits import (
    FAILED,
    SIGINT,
    SIGTERM,
    USAGE,
    Refusal,
    bad_program,
    compile_error_in,
    output_failed,
    say,
)
from interp.cli.options import Options
from interp.embedding.limits import MAX_THREADS
from interp.errors import GuestExit, LimitError, RunError
from interp.language import Language
from interp.lowering import SubsetError
from interp.machine.machine import HeapOptions
from interp.vm import VM
from runcores import Runcore

LIMIT_NAMES = {"max_ops": "op limit", "timeout": "time limit", "max_heap": "out of memory"}
YOUNG_PYTHON_OBJECTS = 50_000  # so that most compiles end before Python looks for garbage
GIL_WAIT = 0.0002  # seconds. While the JIT's worker runs, every write or join here waits this long.


def make_runcore(options: Options) -> Runcore:
    try:
        kind: Any = runcores.find(options.runcore)
    except LookupError as error:
        raise Refusal(USAGE, error.args[0]) from error
    if options.output is not None and not kind.saves_output:
        raise Refusal(USAGE, f"the {options.runcore} runcore has nothing for --output to save")
    keywords = {}
    for flag, keyword, value in options.for_runcore():
        from inspect import signature  # slow to import, and few runs get here

        if keyword not in signature(kind).parameters:
            raise Refusal(USAGE, f"the {options.runcore} runcore doesn't take {flag}")
        keywords[keyword] = value
    try:
        for text in options.runcore_option or ():
            from runcores.options import read_option

            keywords.update([read_option(kind, text)])
        runcore: Runcore = kind(**keywords)
    except (TypeError, ValueError) as error:
        raise Refusal(USAGE, f"the {options.runcore} runcore: {error}") from error
    runcore.output = options.output if options.output is not None else runcore.output
    return runcore


def make_vm(options: Options, runcore: Runcore) -> VM:
    heap, stdin = HeapOptions(verify_maps=options.verify_maps), files.Stdin()
    if options.tlab_policy is not None:
        heap = heap._replace(tlab_policy=options.tlab_policy)
    if options.nursery is not None:
        heap = heap._replace(nursery=options.nursery, largest_nursery=options.nursery)
    if options.tlab is not None:
        heap = heap._replace(tlab=options.tlab)
    vm = VM(
        runcore=runcore,
        jit=options.jit,
        max_ops=options.max_ops,
        timeout=options.timeout,
        max_heap=options.max_heap,
        max_threads=MAX_THREADS if options.max_threads is None else options.max_threads,
        stdin=stdin,  # type: ignore[arg-type]
        stdout=open(1, "wb", closefd=False),
        args=options.args,
        heap=heap,
        code_cache=not options.no_code_cache,
    )
    tc, check = vm.machine.thread, vm.console.check
    vm.signals, stdin.must_stop = (SIGINT, SIGTERM), lambda: tc.interrupt
    vm.register(
        "read_file", lambda p: files.read_file(p, tc.heap.limit, check), arity=1, copy=False
    )
    vm.register("write_file", lambda p, text: files.write_file(p, text, check), arity=2, copy=False)
    vm.register("heap_snapshot", lambda path: save_snapshot(vm, path), arity=1, copy=False)

    def switch_log(loggers: str) -> str:
        """Without the option there is nowhere for records to go, so the names are only checked."""
        from interp.inspect.vmlog import choose

        choose(loggers)
        return "none" if options.vm_log is None else vm.set_log(loggers)

    vm.register("vm_log", switch_log, arity=1, copy=False)
    return vm


def save_snapshot(vm: VM, path: Any) -> None:
    from interp.cli.snapshots import save_for_guest  # which few runs need

    save_for_guest(vm, path)


def execute(options: Options, runcore: Runcore, work: Callable[[VM], object]) -> int:
    """Do the work, and then write the reports, however it has ended."""
    watches_heap = options.heap_snapshot is not None or options.runcore == "heapprof"
    if watches_heap:
        from interp.cli.snapshots import Snapshots, hold_signal

        hold_signal()
    try:
        vm, inspection = make_vm(options, runcore), None
    except SubsetError as error:
        raise Refusal(USAGE, str(error)) from error
    if options.gc_stats or options.vm_log is not None:
        from interp.inspect.session import Inspection

        try:
            inspection = Inspection(
                vm.machine,
                vm_log=options.vm_log,
                dumps=options.vm_log_mode == "dump",
                log_size=options.vm_log_size,
                log_file=options.vm_log_file,
                skip_scans=options.skip_scans or 0,
                gc_stats=options.gc_stats,
            )
        except ValueError as error:
            raise Refusal(USAGE, str(error)) from error
    heap = Snapshots(vm, options.heap_snapshot, options.heap_snapshot_at) if watches_heap else None
    gc.freeze()  # what is loaded so far stays, so Python's collector needn't look at it
    gc.set_threshold(YOUNG_PYTHON_OBJECTS)
    gc.enable()
    sys.setswitchinterval(GIL_WAIT)
    code, ending = attempt(lambda: work(vm), runcore)
    gc.disable()
    if vm.jit:
        vm.jit.cancel()
    reports = [inspection.report] if inspection else []
    reports += [heap.report] if heap else []
    reports += [lambda: jit_statistics(vm)] * options.jit_stats
    reports += [lambda: empty_dump(vm, options.jit.sub)] * bool(options.jit.dump)
    reports += [lambda: runcore.report(ending, options.output)]
    for report in reports:
        try:
            if text := report():
                say(text.rstrip("\n"))
        except OSError as error:
            say(f"interp: can't write {error.filename or 'a report'}: {files.reason(error)}")
            code = code or FAILED
    runcore.tear_down()
    return code or (FAILED if heap and heap.has_failed else 0)


def run_program(vm: VM, program: Program, language: Language) -> None:
    vm.languages.enter(language, is_nested=False)  # its set-up may run for long
    gc.disable()
    main = vm.load(program, lang=language)
    gc.freeze()  # or else the next collection would look at every step
    gc.enable()
    with vm.interruptible():
        main()
    vm.join()


def attempt(work: Callable[[], object], runcore: Runcore | None = None) -> tuple[int, str]:
    """Gives the exit code, and a phrase for how the run ended."""
    try:
        work()
    except GuestExit as leaving:
        return leaving.code & 255, f"exited with code {leaving.code}"
    except RunError as error:
        if refusal := compile_error_in(error):
            return bad_program(refusal), "compile error"
        say(error.with_notes())
        if runcore:
            _, file, line, *_ = error.traceback[0] if error.traceback else ("", "", 0)
            runcore.error = error.message, file, line
        return FAILED, LIMIT_NAMES[error.limit] if type(error) is LimitError else "runtime error"
    except KeyboardInterrupt as stop:
        cause = stop.__cause__
        say(cause.with_notes() if isinstance(cause, RunError) else "Interrupted.")
        return (128 + SIGTERM, "terminated") if SIGTERM in stop.args else (130, "interrupted")
    except OSError as error:
        return output_failed(error), "output closed"
    return 0, "finished"


def jit_statistics(vm: VM) -> str:
    units = list(vm.jit.compilations) if vm.jit else []
    compiles = [each for each in units if not each.cached]
    deopts = sum(each.count for each in vm.jit.deopts()) if vm.jit else 0
    seconds = sum(each.seconds for each in compiles)
    text, reused = f"jit: {len(compiles)} compiles in {seconds:.3f} s", len(units) - len(compiles)
    return f"{text}, {deopts} deopts" + f", {reused} units from the cache" * bool(reused)


def empty_dump(vm: VM, sub: str | None) -> str:
    if vm.jit and any(each.has_sub(sub) and not each.error for each in vm.jit.compilations):
        return ""
    if not vm.runcore.allows_jit:
        return "interp: nothing was compiled, since this runcore has no JIT."
    which = "" if sub is None else f" for a sub named {sub!r}"
    return f"interp: nothing was compiled{which}. --jit-eager compiles code that isn't hot."
