"""Runs LLVM on a unit. The specialiser has done the optimising, so this only generates code."""

from threading import Lock
from typing import Any

import llvmlite.binding as binding

from interp.native import llvm
from interp.runtime.hooks import Hooks

QUICK_FROM = 500  # lines of IR. A smaller unit compiles quickly enough with everything on.
HOOK_PASSES = llvm.passes("always_inliner", "instruction_combine", "simplify_cfg")
# Together these take 40% off the time, and add little to the code.
QUICK = {
    "fast-isel": True,
    "enable-misched": False,
    "x86-cmov-converter": False,
    "x86-machine-combiner": False,
}
SKIPPED = "cgp lsr machine-sink tail-duplicate early-taildup machine-cse postra-machine-licm"
SKIPPED += " postra-machine-sink mergeicmps partial-libcall-inlining constant-hoisting"
QUICK |= {f"disable-{name}": True for name in SKIPPED.split()}
KEEP_LINES = {"disable-machine-sink": True}  # an instruction that is sunk loses its line
_options_lock = Lock()  # LLVM's options belong to the process


def _set_options(options: dict[str, bool], on: bool) -> None:
    for name, value in options.items():
        if not name.startswith("x86") or binding.get_process_triple().startswith("x86"):
            binding.set_option("interp", f"-{name}={int(value == on)}")


def generate(text: str, hooks: Hooks, emit: str = "object") -> Any:
    passes = HOOK_PASSES if hooks.functions else None
    options = QUICK if text.count("\n") >= QUICK_FROM else KEEP_LINES if hooks.publishes else {}
    with _options_lock:
        _set_options(options, True)
        try:
            return llvm.compile_ir(text, passes, level=1, style=" ".join(options), emit=emit)
        finally:
            _set_options(options, False)
