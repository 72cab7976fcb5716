"""Lays a verified program out in native memory, for the interpreter."""

import ctypes
from typing import Any

from interp.bytecode import ops, steps
from interp.bytecode.program import Program, Sub
from interp.bytecode.verifier import verify
from interp.lowering import address
from interp.lowering.types import packer, size_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.registry import MEANINGS, handler_name
from interp.native.state import thread
from interp.native.state.thread import Step, StepInfo

STEP = packer(Step, "info handler operand target cache key dst a b c inputs writes")
INFO = packer(
    StepInfo, "live size kept code real_handler catch index charge refund kind hooks follows"
)
KINDS = {
    "enter": thread.ENTER_STEP,
    "loop": thread.LOOP_STEP,
    "ret": thread.RET_STEP,
    "load_global": thread.GLOBAL_STEP,
    "get_field": thread.GET_FIELD_STEP,
    "set_field": thread.SET_FIELD_STEP,
    "invoke": thread.INVOKE_STEP,
    "call": thread.CALL_STEP,
    "tail_call": thread.TAIL_CALL_STEP,
    "invoke_super": thread.SUPER_STEP,
}
ROWS = {op.name for op in steps.TAKE_A_ROW}
CALLS = {op.name for op in steps.CALLS}
NEVER_STOP = ("move", "nop", "jump", "branch")  # so they need no reference map


def load(machine: Machine, program: Program) -> LoadedSub:
    """Verify and load a program, define its global subs, and give its main sub."""
    loaded: dict[Sub, LoadedSub] = {}
    for sub, flow in zip(program.subs, verify(program), strict=True):
        loaded[sub] = LoadedSub(
            program, sub, flow, len(machine.subs), not machine.hooks.op, machine.allocate
        )
        machine.subs.append(loaded[sub])
    for each in loaded.values():
        _lay_out(machine, each, loaded)
    for sub, each in loaded.items():
        if sub.is_global:
            machine.set_global(sub.name, machine.closure_of(each))
    return loaded[program.subs[0]]


def _handler(step: steps.Step, counting_heat: bool) -> str:
    name, constant = step.name, bool(step.inputs) and isinstance(step.inputs[-1], tuple)
    when = step.when if step.target >= 0 and name not in ("jump", "loop") else None
    if name in MEANINGS:
        return "interp.native.interpreter.handlers." + handler_name(name, constant, when)
    if name in ("tail_call", "invoke_super"):
        name = "call_slowly"
    elif name == "loop" and counting_heat:
        name = "loop_counting"
    return "interp.native.interpreter.control." + handler_name(name, constant, when)


def _operand(machine: Machine, each: LoadedSub, step: steps.Step, loaded: Any) -> int:
    if step.inputs and isinstance(step.inputs[-1], tuple):
        return machine.constant(step.inputs[-1][0])
    op = ops.OPS.get(step.name)
    if op is None:
        return address(each.code) if step.name == "enter" else 0
    if step.name.endswith("_global"):
        return address(machine.global_named(step.operand))
    if op.operand is ops.NAME or op.operand is ops.NAME_COUNT:
        name = step.operand if op.operand is ops.NAME else step.operand[0]
        return machine.constant(name.encode())
    if op.operand is ops.SUB_NAME:
        return address(loaded[step.operand].code)
    return int(step.operand) if op.operand is ops.CAPTURE else 0


def hook_flags(machine: Machine, each: LoadedSub) -> list[int]:
    """For each step, which hooks run before it."""
    hooks, flags, line, index = machine.hooks, [], None, -1
    for step in each.steps:
        real = step.name != "enter" and step.index < len(each.sub.code)
        real = real and not (step.name in ("jump", "loop") and step.operand is not None)
        starts, here = real and step.first >= 0, each.position(step.index)
        flags.append(
            thread.BLOCK_HOOK * bool(hooks.block and starts)
            | thread.LINE_HOOK * bool(hooks.line and real and (starts or here != line))
            | thread.OP_HOOK
            * bool(hooks.op and real and step.index != index and _is_ready(each, step))
            | thread.CHECK_HOOK * bool(hooks.check and step.name not in (*NEVER_STOP, "enter"))
        )
        line = here if real else line
        index = step.index if flags[-1] & thread.OP_HOOK else index
    return flags


def _is_ready(each: LoadedSub, step: steps.Step) -> bool:
    """False for the steps that only clear locals, before the first op."""
    named = (1 << len(each.sub.locals) + 1) - 1 & ~(1 << each.sub.arity)
    return step.live & named == named


def _lay_out(machine: Machine, each: LoadedSub, loaded: dict[Sub, LoadedSub]) -> None:
    tc, hooks, addresses = machine.thread, machine.hooks, machine.library.addresses
    count, code_address, warm_after = len(each.steps), address(each.code), tc.warm_after
    infos = machine.allocate(count * size_of(StepInfo))
    flags = hook_flags(machine, each) if hooks.watches_steps else [0] * count
    targets = {step.target for step in each.steps} | {step.catch for step in each.steps}
    packed_steps, packed_infos, watch, wrote = [], [], tc.watch, 0
    for number, step in enumerate(each.steps):
        name, slots = step.name, [source for source in step.inputs if isinstance(source, int)]
        observed = 0 if name in ("move", "load_capture") else len(slots)
        if name in ROWS:
            slots, observed = [slots[0] if slots else 0, len(slots)], int(name in CALLS)
        elif name in ("jump", "loop") and step.operand is not None:
            slots = [step.operand]
        a, b, c = (*slots, 0, 0, 0)[:3]
        handler = addresses[_handler(step, bool(warm_after))]
        size = 0 if name in NEVER_STOP else step.live.bit_length()
        follows = number not in targets and step.live & wrote != 0
        wrote = 1 << step.dst if step.dst >= 0 and name != "move" else 0
        packed_steps.append(
            STEP.pack(
                infos + number * INFO.size,
                watch if flags[number] else handler,
                _operand(machine, each, step, loaded),
                each.first + step.target * STEP.size,
                code_address if name == "ret" else 0,
                warm_after if name in ("enter", "loop") else 0,
                *(max(step.dst, 0), a, b, c, observed, step.dst >= 0),
            )
        )
        packed_infos.append(
            INFO.pack(
                *(machine.bitmap(step.live) if size else 0, size, min(a, size), code_address),
                *(handler, each.first + step.catch * STEP.size if step.catch >= 0 else 0),
                *(step.index, step.charge, step.refund, KINDS.get(name, 0), flags[number], follows),
            )
        )
    ctypes.memmove(each.first, b"".join(packed_steps), count * STEP.size)
    ctypes.memmove(infos, b"".join(packed_infos), count * INFO.size)
    code, sub = each.code, each.sub
    code.steps, code.step_count = each.step(0), count
    code.start = each.step(0 if warm_after or hooks.needs_enter else 1)
    code.arity, code.size, code.captures = sub.arity, each.size, len(sub.captures)
    code.name, code.number = machine.constant(sub.name.encode()), each.number
    code.next, tc.codes = tc.codes, code
