"""Runs a program in the VM, in each of the ways that must give the same outcome."""

import io

from interp import VM, GuestError, GuestExit, LimitError
from interp.bytecode.assembler import assemble
from interp.bytecode.verifier import verify
from interp.lox import compile_lox
from jit.options import JitOptions
from tests.fuzz.reference import OP_LIMIT, Outcome

HOT_AFTER = 128  # with the usual threshold, loops as short as the tests' would never compile
JITS = {
    "no-jit": False,
    "jit": JitOptions(strict=True),
    "blocking": JitOptions(strict=True, blocking=True),
    "eager": JitOptions(strict=True, eager=True),
    "stress": JitOptions(strict=True, eager=True, stress_deopt=True),
}
MODES = {  # a runcore and a JIT
    **{name: ("plain", name) for name in JITS},
    "gcdebug": ("gcdebug", "eager"),
    "gcdebug-no-jit": ("gcdebug", "no-jit"),
    "subprof": ("subprof", "eager"),
    "cached": ("plain", "blocking"),
    "cached-eager": ("plain", "eager"),
}


def compile_text(text, file):
    program = (compile_lox if file.endswith(".lox") else assemble)(text, file)
    verify(program)  # the reference trusts its input
    return program


def run(program, mode, max_ops=None, input=b""):
    return run_under(program, *MODES[mode], max_ops, input, code_cache="cached" in mode)


def run_under(program, runcore, jit, max_ops=None, input=b"", **options):
    """The outcome has no op count if nothing was counting."""
    stdout, stderr, error, frames = io.BytesIO(), io.BytesIO(), None, ()
    options |= {"stdin": input, "stdout": stdout, "stderr": stderr}
    with VM(runcore=runcore, jit=JITS[jit], max_ops=max_ops, **options) as vm:
        if jit in ("jit", "blocking"):
            vm.machine.thread.vm.tiering.hot_after = HOT_AFTER
        try:
            vm.load(program)()
        except GuestError as thrown:
            error, frames = thrown.message.encode(errors="surrogateescape"), thrown.traceback
        except GuestExit as left:
            error = f"(exit {left.code})"
        except LimitError as stopped:
            error = OP_LIMIT if stopped.limit == "max_ops" else f"({stopped.limit})"
            frames = stopped.traceback
        ops = vm.ops if vm.machine.hooks.counts else None
        trace = [(frame.name, frame.line) for frame in frames]
    return Outcome(stdout.getvalue(), error, trace, ops, stderr.getvalue())
