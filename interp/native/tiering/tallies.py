"""How often each thing came, for the specialization log. The JIT decides nothing by this.

Counting a step takes several times as long as running it. So a sub is counted exactly only at
first, and then in *bursts*, each from one of its ticks to the next. A burst also stands for those
that were passed over before it. The gaps vary, so that no pattern can keep in step with them.
"""

from interp.lowering import Value, address, inline, native
from interp.lowering.intrinsics import unsigned_shift
from interp.native.heap.objects import Bound, object_at
from interp.native.heap.state import Frame
from interp.native.heap.values import PAYLOAD
from interp.native.ops.classes import table_of
from interp.native.ops.shapes import shape_with_key
from interp.native.ops.strings import GOLDEN
from interp.native.ops.variables import code_of
from interp.native.state.code import (
    CALLS,
    COUNTED,
    SIGNATURE_WIDTH,
    TYPE_BITS,
    WATCH_FOREVER,
    Code,
    Step,
    StepKind,
)
from interp.native.state.log import BUCKET_BITS, MAX_TALLIES, RESULT, RUNS
from interp.native.state.thread import Thread
from interp.native.types import Type, type_of

EXACT_TICKS = 36  # enough to get hot. Then the usual gap between bursts is a third of the ticks...
LONGEST_GAP = 256  # ...up to this, or more in a sub that is long to go through


@inline
def identity(tc: Thread, value: Value) -> int:
    """Its shape, sub, method table or built-in, shifted to make room for its Type."""
    kind, target = type_of(value), 0
    if kind == Type.INSTANCE:
        target = address(shape_with_key(tc, object_at(value).extent))
    elif kind == Type.CLOSURE:
        target = address(code_of(value))
    elif kind == Type.BOUND:
        target = address(code_of(Bound(value & PAYLOAD).method))
    elif kind == Type.CLASS:
        target = address(table_of(value))
    elif kind == Type.BUILTIN:
        target = value & PAYLOAD
    return target << TYPE_BITS | kind


@native
def identify(tc: Thread, value: Value) -> int:
    return identity(tc, value)


@inline
def add(tc: Thread, site: int, what: int, weight: int) -> None:
    log = tc.log
    bucket = log.buckets + unsigned_shift((site + what * 3) * GOLDEN, 64 - BUCKET_BITS)
    tally = bucket[0]
    while tally and (tally.site != site or tally.what != what):
        tally = tally.next
    if not tally:
        if log.tally_count == MAX_TALLIES:
            log.dropped += 1
            return
        tally = log.tallies + log.tally_count
        tally.site, tally.what, tally.next = site, what, bucket[0]
        bucket[0] = tally
        log.tally_count += 1
    tally.count += weight


@native
def count_value(tc: Thread, step: Step, position: int, value: Value, weight: int) -> None:
    add(tc, address(step) + position, identity(tc, value), weight)


@native
def count_step(tc: Thread, frame: Frame, step: Step) -> None:
    slots, weight = frame.slots, step.info.code.weight
    if step.info.kind == StepKind.LOOP:
        add(tc, address(step) + RUNS, 0, weight)
    if CALLS >> step.info.kind & 1:
        for position in range(min(step.row_length, RESULT)):
            count_value(tc, step, position, slots[step.a + position], weight)
    else:
        for position in range(step.inputs):
            slot = step.a if position == 0 else step.b if position == 1 else step.c
            count_value(tc, step, position, slots[slot], weight)
    if step.info.follows:
        count_value(tc, step - 1, RESULT, slots[(step - 1).dst], weight)


@native
def count_call(tc: Thread, frame: Frame, code: Code) -> None:
    add(tc, address(code.steps) + RUNS, 0, code.weight)
    for position in range(min(code.arity, SIGNATURE_WIDTH)):
        count_value(tc, code.steps, position, frame.slots[position], code.weight)


@native
def set_weight(tc: Thread, code: Code, weight: int) -> None:
    """Once the weight is 0, each step takes its own handler back as it next runs."""
    if weight and not code.weight:
        for at in range(1, code.step_count):
            step = code.steps + at
            if step.inputs | step.info.follows != 0 or step.info.kind == StepKind.LOOP:
                step.handler = tc.vm.watch
    code.weight = weight
    code.steps.logs = code.steps.logs | COUNTED if weight else code.steps.logs & ~COUNTED


@native
def on_tick(tc: Thread, code: Code) -> None:
    code.ticks += 1
    code.passed_over += 1
    if code.passed_over < code.gap:
        code.is_sampled = True
        set_weight(tc, code, 0)
        return
    set_weight(tc, code, code.passed_over)
    usual = min(code.ticks // 3, LONGEST_GAP + code.step_count // 8)
    chance = unsigned_shift(code.ticks * code.ticks * GOLDEN, 48)
    is_exact = code.ticks < EXACT_TICKS or tc.vm.tiering.observations == WATCH_FOREVER
    code.passed_over, code.gap = 0, 0 if is_exact else 1 + usual // 2 + chance % (usual + 1)


@inline
def start_again(tc: Thread, code: Code) -> None:
    """A guard has failed. Compiled calls don't tick, so the last weight may be of long ago."""
    code.ticks, code.passed_over, code.gap = 0, 0, 0
    set_weight(tc, code, 1)
