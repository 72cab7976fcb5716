"""Lays a verified program out in native memory, for the interpreter."""

import ctypes

from interp.bytecode import ops, steps
from interp.bytecode.program import Program, Sub
from interp.bytecode.steps import NEVER_STOP, StepSpec, handler_name
from interp.bytecode.verifier import verify
from interp.lowering import address
from interp.lowering.types import packer, size_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.state.code import Step, StepHooks, StepInfo, StepKind

STEP_SIZE, INFO_SIZE = size_of(Step), size_of(StepInfo)
pack_step, pack_info = packer(Step), packer(StepInfo)
KINDS = {kind.name.lower(): kind for kind in StepKind}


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


def _handler(machine: Machine, step: StepSpec) -> int:
    name = step.op.name
    if step.op is ops.LOOP and machine.thread.vm.tiering.warm_after:
        name = "loop_counting"
    when = step.when if step.target >= 0 and step.falls_through else None
    try:
        return machine.library.addresses[handler_name(name, step.has_constant, when)]
    except KeyError:
        raise NotImplementedError(f"the op '{name}' has no function marked @op") from None


def _operand(
    machine: Machine, each: LoadedSub, step: StepSpec, loaded: dict[Sub, LoadedSub]
) -> int:
    op = step.op
    if step.has_constant:
        return machine.constant(step.inputs[-1][0])  # type: ignore[index]
    if op is ops.ENTER or op.operand is ops.SUB_NAME:
        return address(each.code if op is ops.ENTER else loaded[step.operand].code)
    if op.names_global:
        return address(machine.global_named(step.operand))
    if op.operand is ops.NAME or op.operand is ops.NAME_COUNT:
        return machine.constant(
            (step.operand if op.operand is ops.NAME else step.operand[0]).encode()
        )
    if op.operand is ops.CONSTANT:
        return machine.constant(step.operand)
    return step.operand if op.operand in (ops.CAPTURE, ops.COUNT) and not op.repeats else 0


def hook_flags(machine: Machine, each: LoadedSub) -> list[int]:
    """For each step, which hooks run before it."""
    hooks, flags, line, index = machine.hooks, [], None, -1
    named = steps.local_slots(each.sub)
    for step in each.steps:
        real = step.op is not ops.ENTER and step.index < len(each.sub.code) and not step.catches
        starts, here = real and step.first >= 0, each.position(step.index)
        is_ready = step.live & named == named  # it isn't clearing locals, before the first op
        flags.append(
            StepHooks.BLOCK * bool(hooks.block and starts)
            | StepHooks.LINE * bool(hooks.line and real and (starts or here != line))
            | StepHooks.OP * bool(hooks.op and real and step.index != index and is_ready)
            | StepHooks.CHECK * bool(hooks.check and step.op not in (*NEVER_STOP, ops.ENTER))
        )
        line = here if real else line
        index = step.index if flags[-1] & StepHooks.OP.value else index
    return flags


def _lay_out(machine: Machine, each: LoadedSub, loaded: dict[Sub, LoadedSub]) -> None:
    vm, hooks = machine.thread.vm, machine.hooks
    count, code_address, warm_after = len(each.steps), address(each.code), vm.tiering.warm_after
    infos = machine.allocate(count * INFO_SIZE)
    flags = hook_flags(machine, each) if hooks.watches_steps else [0] * count
    targets = {step.target for step in each.steps} | {step.catch for step in each.steps}
    packed_steps, packed_infos, watch, wrote = [], [], vm.watch, 0
    for number, step in enumerate(each.steps):
        op, slots = step.op, [source for source in step.inputs if isinstance(source, int)]
        observed = 0 if op is ops.MOVE or op.operand is ops.CAPTURE else len(slots)
        if op.takes_row:
            slots, observed = [slots[0] if slots else 0, len(slots)], int(op.is_call)
        elif step.catches:
            slots = [step.operand]
        a, b, c = (*slots, 0, 0, 0)[:3]
        handler, size = _handler(machine, step), 0 if op in NEVER_STOP else step.live.bit_length()
        follows = number not in targets and step.live & wrote != 0
        wrote = 1 << step.dst if step.dst >= 0 and op is not ops.MOVE else 0
        packed_steps.append(
            pack_step(
                info=infos + number * INFO_SIZE,
                handler=watch if flags[number] else handler,
                operand=_operand(machine, each, step, loaded),
                target=each.first + step.target * STEP_SIZE,
                unit=code_address if op is ops.RET else 0,  # as `callee`
                countdown=warm_after if op is ops.ENTER or op is ops.LOOP else 0,
                dst=max(step.dst, 0),
                a=a,
                b=b,
                c=c,
                inputs=observed,
                writes=step.dst >= 0,
            )
        )
        packed_infos.append(
            pack_info(
                live=machine.bitmap(step.live) if size else 0,
                size=size,
                kept=min(a, size),
                code=code_address,
                real_handler=handler,
                catch=each.first + step.catch * STEP_SIZE if step.catch >= 0 else 0,
                index=step.index,
                charge=step.charge,
                refund=step.refund,
                kind=KINDS.get(op.name, StepKind.OTHER),
                hooks=flags[number],
                follows=follows,
            )
        )
    ctypes.memmove(each.first, b"".join(packed_steps), count * STEP_SIZE)
    ctypes.memmove(infos, b"".join(packed_infos), count * INFO_SIZE)
    code, sub = each.code, each.sub
    code.steps, code.step_count = each.step(0), count
    code.start = each.step(0 if warm_after or hooks.needs_enter else 1)
    code.arity, code.size, code.captures = sub.arity, each.size, len(sub.captures)
    code.name, code.number = machine.constant(sub.name.encode()), each.number
    code.next, vm.codes = vm.codes, code
