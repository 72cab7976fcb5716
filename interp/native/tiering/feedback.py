"""What warm code has seen, for the JIT's worker to read.

A step keeps that in its StepInfo. If the JIT is to explain itself it also logs each new thing, so
the log grows with the program and not with its running time.

A step is watched for its first few executions. After that its handler is specialised to what it has
seen, and anything else takes a slow path, which looks. Looking costs as much as a call does, so
calls and slow paths that keep showing nothing new are only sampled. Feedback refers only to things
that never move or die.
"""

from interp.lowering import Ptr, Value, address, inline, libc, native, unlikely
from interp.lowering.intrinsics import acquire_fence, release_fence, unsigned_shift
from interp.native.errors import ask_host
from interp.native.heap.allocation import allocate_immortal
from interp.native.heap.objects import object_at
from interp.native.heap.state import Frame
from interp.native.heap.timing import now
from interp.native.heap.values import NIL
from interp.native.ops.classes import field_at, is_class, is_instance
from interp.native.ops.fields import holder_of_fields
from interp.native.ops.shapes import member_of, shape_with_key
from interp.native.ops.strings import GOLDEN
from interp.native.state.classes import A_FIELD, Shape
from interp.native.state.code import (
    CALLS,
    LOOKED_AT,
    MAX_TARGETS,
    SIGNATURE_WIDTH,
    TYPE_BITS,
    WATCH_FOREVER,
    Code,
    Step,
    StepKind,
    steps_in,
    types_seen,
)
from interp.native.state.log import LOG_BUFFER, LOG_SIZE, RESULT, Event
from interp.native.state.thread import Request, Thread
from interp.native.tiering.tallies import identify
from interp.native.types import Type, mask, type_of

BY_CALLEE = mask(StepKind.CALL, StepKind.TAIL_CALL, StepKind.CALL_LIST, StepKind.NEW)
BY_SHAPE = mask(StepKind.GET_FIELD, StepKind.SET_FIELD, StepKind.INVOKE)
MAX_SIGNATURES = 7
SIGNATURES_SIZE, TARGETS_SIZE = 8 * (MAX_SIGNATURES + 1), 8 * (MAX_TARGETS + 2)
DULL = 255  # samples of a slow path that find nothing new, after which they are spaced out


@native
def append(
    tc: Thread, frame: Frame, kind: Event, step: Step, position: int, type: int, detail: int
) -> bool:
    if tc.log.written - tc.log.read >= LOG_SIZE:
        tc.log.dropped += 1
        return False
    entry = tc.log.entries + tc.log.written % (LOG_SIZE)
    entry.step, entry.detail, entry.kind = step, detail, kind
    entry.position, entry.type = position, type
    # A call that wasn't looked at has whatever an earlier one left in its frame.
    is_known = step.info.kind == StepKind.ENTER or step.info.code.steps.logs & LOOKED_AT != 0
    activation = frame.activation if address(frame) != 0 and is_known else 0
    entry.activation, entry.signature = activation >> 8, activation
    entry.time = now(tc) if tc.log.tallies else 0
    release_fence()
    tc.log.written += 1
    if tc.log.written % LOG_BUFFER == 0:
        wake_worker(tc)
    return True


@inline
def note(
    tc: Thread, frame: Frame, kind: Event, step: Step, position: int, type: int, detail: int
) -> bool:
    """A step has seen something new. If that can't be logged yet, it must be seen again."""
    tc.log.news += 1
    return not tc.log.tallies or append(tc, frame, kind, step, position, type, detail)


@native
def wake_worker(tc: Thread) -> None:
    if tc.vm.tiering.wake_file:
        libc.write(tc.vm.tiering.wake_file, address("!"), 1)
    else:
        ask_host(tc, Request.WAKE_JIT)


@native
def warm_up(tc: Thread, code: Code) -> None:
    code.signatures = Ptr[int](allocate_immortal(tc.heap, SIGNATURES_SIZE))
    acquire_fence()  # the JIT's thread may have set `start` only now, and the count before that
    if code.signatures:
        for at in range(steps_in(code)):
            (code.steps + at).logs = LOOKED_AT
            watch_step(tc, code.steps + at, tc.vm.tiering.observations)


@inline
def watch_step(tc: Thread, step: Step, times: int) -> None:
    if step.info.kind != StepKind.ENTER:
        step.info.observations, step.handler = max(step.info.observations, times), tc.vm.watch


@inline
def has_seen_enough_calls(tc: Thread, code: Code) -> bool:
    known = code.signatures
    return tc.vm.tiering.observations != WATCH_FOREVER and address(known) != 0 and known[0] != 0


@inline
def observe_entry(tc: Thread, frame: Frame, code: Code) -> None:
    if not code.signatures:
        return
    signature = 0
    for index in range(min(code.arity, SIGNATURE_WIDTH)):
        signature |= type_of(frame.slots[index]) << TYPE_BITS * index
    known, number = code.signatures, 1
    while number <= known[0] and known[number] != signature:
        number += 1
    tc.log.activations += 1
    frame.activation = tc.log.activations << 8 | number
    if number > known[0]:
        log_entry(tc, frame, code, signature)


@native
def log_entry(tc: Thread, frame: Frame, code: Code, signature: int) -> None:
    """New argument types. Past the last signature, only a parameter's new type is logged."""
    known, info = code.signatures, code.steps.info
    recorded = known[0] < MAX_SIGNATURES
    if recorded:
        if not note(tc, frame, Event.ENTRY, code.steps, 0, 0, signature):
            return
        known[0] += 1
        known[known[0]], info.reached = signature, 1
    for index in range(min(code.arity, SIGNATURE_WIDTH)):
        kind, seen = signature >> TYPE_BITS * index & (1 << TYPE_BITS) - 1, types_seen(info)
        is_new = index <= RESULT and not seen[index] >> kind & 1
        if recorded or is_new:
            what = identify(tc, frame.slots[index])
            append(tc, frame, Event.PARAMETER, code.steps, index, kind, what)
        if is_new:
            seen[index] |= 1 << kind


@inline
def observe_type(tc: Thread, frame: Frame, step: Step, position: int, value: Value) -> None:
    kind, seen = type_of(value), types_seen(step.info)
    if not seen[position] >> kind & 1:
        record = Event.RETURN if step.info.kind == StepKind.RET else Event.TYPE
        if note(tc, frame, record, step, position, kind, identify(tc, value)):
            seen[position] |= 1 << kind


@native
def observe_target(
    tc: Thread, frame: Frame, step: Step, kind: Event, type: int, target: int
) -> None:
    info = step.info
    if not info.targets:
        row = Ptr[int](allocate_immortal(tc.heap, TARGETS_SIZE))
        release_fence()  # memory that is used again has only just been cleared
        info.targets = row
    known = info.targets
    if known and known[0] <= MAX_TARGETS:
        for index in range(1, known[0] + 1):
            if known[index] == target << TYPE_BITS | type:
                return
        if note(tc, frame, kind, step, 0, type, target):
            known[known[0] + 1] = target << TYPE_BITS | type
            if type == Type.INSTANCE and target:
                Shape(target).is_pinned = True
            release_fence()
            known[0] += 1


@native
def observe_callee(tc: Thread, frame: Frame, step: Step, callee: Value) -> None:
    what = identify(tc, callee)
    observe_target(tc, frame, step, Event.INVOKE, what % (1 << TYPE_BITS), what >> TYPE_BITS)


@native
def observe(tc: Thread, frame: Frame, step: Step) -> None:
    """Log whatever is new about the inputs of a step that is about to run."""
    slots, kind = frame.slots, step.info.kind
    if CALLS >> kind & 1:
        for position in range(1, min(step.row_length, RESULT)):
            observe_type(tc, frame, step, position, slots[step.a + position])
    elif step.inputs > 1:
        observe_type(tc, frame, step, 1, slots[step.b])
        if step.inputs > 2:
            observe_type(tc, frame, step, 2, slots[step.c])
    if step.inputs == 0:
        return
    first = slots[step.a]
    observe_type(tc, frame, step, 0, first)
    if kind == StepKind.INVOKE_SUPER:
        if is_class(slots[step.a + step.row_length - 1]):
            observe_callee(tc, frame, step, slots[step.a + step.row_length - 1])
    elif BY_CALLEE >> kind & 1:
        observe_callee(tc, frame, step, first)
    elif BY_SHAPE >> kind & 1 and holder_of_fields(first) != NIL:
        first = holder_of_fields(first)
        key = object_at(first).extent
        observe_target(
            tc, frame, step, Event.SHAPE, Type.INSTANCE, address(shape_with_key(tc, key))
        )
        if kind == StepKind.INVOKE:
            member = member_of(tc, key, step.operand)
            if member.index == A_FIELD and not is_instance(field_at(first, member.place)[0]):
                observe_callee(tc, frame, step, field_at(first, member.place)[0])


@inline
def observe_slow_path(tc: Thread, frame: Frame, step: Step) -> None:
    """For a slow path that a step may take every time. `logs` counts down to the next look."""
    if step.logs:
        step.logs -= 1
        if step.logs == 0:
            sample_slow_path(tc, frame, step)


@inline
def skips_look(step: Step) -> bool:
    """For a fast path that suits any shape or callee. If this is false, it takes the slow one."""
    if unlikely(step.logs != 0):
        if step.logs == 1:
            return False
        step.logs -= 1
    return True


@native
def sample_slow_path(tc: Thread, frame: Frame, step: Step) -> None:
    info, news = step.info, tc.log.news
    observe(tc, frame, step)
    tc.log.samples += 1
    info.dull_samples = min(info.dull_samples + 1, DULL) if tc.log.news == news else 0
    is_known = info.dull_samples == DULL and tc.vm.tiering.observations != WATCH_FOREVER
    # The gap varies, so that no loop can keep in step with it and hide a case for good.
    step.logs = 16 + unsigned_shift(tc.log.samples * GOLDEN, 60) if is_known else 1


@native
def observe_watched(tc: Thread, frame: Frame, step: Step) -> None:
    info = step.info
    if not info.reached:
        info.reached = int(note(tc, frame, Event.REACH, step, 0, 0, 0))
        if info.kind == StepKind.LOAD_GLOBAL and step.variable.state:
            variable = step.variable
            note(tc, frame, Event.STATIC, step, variable.state, variable.type, address(variable))
    observe(tc, frame, step)
    if info.follows:
        observe_type(tc, frame, step - 1, RESULT, frame.slots[(step - 1).dst])
    if info.reached and info.observations != WATCH_FOREVER:
        info.observations -= 1


@native
def observe_loop(tc: Thread, frame: Frame, step: Step) -> None:
    """A loop is hot, or what follows a call is: log each live slot's type, as its parameters."""
    size = step.info.size if step.info.kind == StepKind.LOOP else step.info.kept
    for slot in range(min(size, 256)):
        if step.info.live[slot >> 6] >> (slot & 63) & 1:
            value = frame.slots[slot]
            append(tc, frame, Event.PARAMETER, step, slot, type_of(value), identify(tc, value))
