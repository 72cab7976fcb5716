"""How often each thing came, for the specialization log. The JIT decides nothing by this.

Counting a step takes several times as long as running it. So a sub is counted exactly only at
first, and then in *bursts* of a few calls or turns. A burst also stands for those that were passed
over before it. The gaps vary, so that no pattern can keep in step with them.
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

# In calls and turns
EXACT, FEWER = 1100, 100  # the first is enough to get hot. A sub gets only the second...
PLENTY = 30_000  # ...once the thread has counted this many
BURST = 32
LONGEST_GAP = 8192  # or more, in a long sub. Until then the usual gap grows with the heat.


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
def set_weight(tc: Thread, code: Code, weight: int) -> None:
    """Once the weight is 0, each step takes its own handler back as it next runs."""
    if weight and not code.weight:
        for at in range(1, code.step_count):
            step = code.steps + at
            if step.inputs | step.info.follows != 0 or step.info.kind == StepKind.LOOP:
                step.handler = tc.vm.watch
    code.weight = weight
    code.steps.logs = code.steps.logs | COUNTED if weight else code.steps.logs & ~COUNTED


@inline
def count_run(tc: Thread, step: Step) -> None:
    """Of a call or a turn."""
    code = step.info.code
    add(tc, address(step) + RUNS, 0, code.weight)
    code.burst_left -= 1
    tc.log.counted += 1
    if tc.log.counted > PLENTY and code.weight == 1 and code.burst_left <= EXACT - FEWER:
        code.burst_left = 0


@inline
def end_if_spent(tc: Thread, code: Code) -> None:
    if code.burst_left <= 0:
        code.is_sampled = True
        set_weight(tc, code, 0)


@native
def count_step(tc: Thread, frame: Frame, step: Step) -> None:
    slots, weight = frame.slots, step.info.code.weight
    if CALLS >> step.info.kind & 1:
        for position in range(min(step.row_length, RESULT)):
            count_value(tc, step, position, slots[step.a + position], weight)
    else:
        for position in range(step.inputs):
            slot = step.a if position == 0 else step.b if position == 1 else step.c
            count_value(tc, step, position, slots[slot], weight)
    if step.info.follows:
        count_value(tc, step - 1, RESULT, slots[(step - 1).dst], weight)
    if step.info.kind == StepKind.LOOP:
        count_run(tc, step)
        end_if_spent(tc, step.info.code)


@native
def count_call(tc: Thread, frame: Frame, code: Code) -> None:
    end_if_spent(tc, code)
    if code.weight:
        count_run(tc, code.steps)
        for position in range(min(code.arity, SIGNATURE_WIDTH)):
            count_value(tc, code.steps, position, frame.slots[position], code.weight)


@native
def count_exactly(tc: Thread, code: Code) -> None:
    """The sub is warm, or has failed a guard."""
    code.burst_left = 1 << 62 if tc.vm.tiering.observations == WATCH_FOREVER else EXACT
    code.sampled_heat, code.passed_over, code.gap = EXACT, 0, 4 * BURST
    set_weight(tc, code, 1)


@native
def on_tick(tc: Thread, code: Code, heat: int) -> None:
    """`heat` is the calls or turns from one of an entry's ticks to the next."""
    if code.weight == 1:
        return
    code.passed_over += heat
    if code.passed_over >= code.gap and not code.weight:
        set_weight(tc, code, code.passed_over // BURST)
        code.sampled_heat += code.passed_over
        code.burst_left, code.passed_over = BURST, code.passed_over % BURST
        usual = min(code.sampled_heat // 3, LONGEST_GAP + 4 * code.step_count)
        code.gap = usual // 2 + unsigned_shift(code.sampled_heat * GOLDEN, 32) % usual
