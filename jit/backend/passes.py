"""Runs LLVM on a unit. The specialiser has done the optimising, so this only generates code."""

from typing import Any

from interp.lowering import llvm
from interp.native.state.hooks import Hooks
from jit.backend.line_table import SCOPE
from jit.ir.graph import Block
from jit.ir.ops import CallSub

QUICK_FROM = 170  # nodes. A smaller unit compiles quickly enough with everything on.
REPEATING_QUICK_FROM = 1000  # if it loops or calls itself, where the quick passes lose the most
HOOK_PASSES = ("AlwaysInliner", "SimplifyCFG")
SKIPPED = "cgp lsr machine-sink tail-duplicate early-taildup machine-cse postra-machine-licm"
SKIPPED += " postra-machine-sink mergeicmps partial-libcall-inlining constant-hoisting"
# Together these take 40% off the time, and add a tenth or more to the code's own.
QUICK = {"enable-misched=0", *(f"disable-{name}=1" for name in SKIPPED.split())}
if llvm.TRIPLE.startswith(b"x86"):
    # On AArch64, `fast-isel` calls a function that keeps no registers as if it were C's.
    QUICK |= {"fast-isel=1", "x86-cmov-converter=0", "x86-machine-combiner=0"}
LINES = {
    "pick-merged-source-locations=1",  # or an instruction that is moved would lose its line
    "experimental-debug-variable-locations=0",  # there are no variables to track
    "disable-auto-upgrade-debug-info=1",  # which would verify the module a second time
}


def wants_quick(blocks: list[Block]) -> bool:
    """Hooks don't count, so that a profile describes the code that would have run without them."""
    ops = [node.op for block in blocks for node in block.nodes if not node.op.is_hook]
    recurses = any(isinstance(op, CallSub) and not op.link for op in ops)
    repeats = recurses or any(block.loop for block in blocks)
    return len(ops) >= (REPEATING_QUICK_FROM if repeats else QUICK_FROM)


def generate(text: str, hooks: Hooks, quick: bool, emit: str = "object") -> Any:
    options = frozenset(QUICK if quick else ())
    options = options.union(LINES if SCOPE in text else ())
    return llvm.compile_ir(text, HOOK_PASSES if hooks.functions else (), 1, options, emit)
