"""The LLVM IR of the ops that no template can give."""

from collections.abc import Callable
from typing import Any, TypeVar

from interp.bytecode import ops
from interp.lowering.functions import KEEPS_NONE
from interp.lowering.types import offset_of
from interp.native.calls import compiled
from interp.native.heap.allocation import allocate_young
from interp.native.heap.objects import ROPE, Array, String, View
from interp.native.heap.values import FAIL, PAYLOAD, TRUE, Tag, tagged
from interp.native.ops.strings import VIEW_BIT, read_rope
from interp.native.registry import OP_FUNCTIONS
from interp.native.state.globals import Global
from interp.native.state.units import NO_GUARD, REGISTER_PARAMETERS, Link, Unit
from interp.native.tiering.tiers import box_regardless
from jit.codegen.emitter import Emitter, SharedExit
from jit.ir import ops as ir
from jit.ir.graph import AnyOp, Node, Op
from jit.ir.refs import UNIT_NAME, Ref, RefKind

STRESS_PERIOD = 37
SomeOp = TypeVar("SomeOp", bound=AnyOp)
Writer = Callable[
    [Emitter, Node, SomeOp], str | None
]  # gives the name of the result, if there is one
WRITERS: dict[object, Writer[Any]] = {}  # by op, or by class of op


def writes(key: SomeOp | type[SomeOp]) -> Callable[[Writer[SomeOp]], Writer[SomeOp]]:
    return lambda writer: WRITERS.setdefault(key, writer)


@writes(ir.CHECKED)
def checked(e: Emitter, node: Node, op: ir.Binary) -> str:
    return e.value(node.args[0])


@writes(ir.SAME)
def same(e: Emitter, node: Node, op: ir.Unary) -> str:
    return e.value(node.args[0])


@writes(ir.Parameter)
def parameter(e: Emitter, node: Node, op: ir.Parameter) -> str:
    return f"%p{op.number}"


# Guards


@writes(ir.Checkpoint)
def checkpoint(e: Emitter, node: Node, op: ir.Checkpoint) -> None:
    spilt = e.now.spilt.intersection(op.state.values)
    e.exits[op.state] = SharedExit(e.fresh("x"), dict(e.now.names), spilt, [])


@writes(ir.Guard)
def guard(e: Emitter, node: Node, op: ir.Guard) -> None:
    test, *actual = map(e.value, node.args)
    e.unless(test, e.way_out(node, op.number, *actual))


@writes(ir.STRESS)
def stress(e: Emitter, node: Node, op: ir.Nullary) -> str:
    count = _increment(e, e.thread("stress"))
    return e.let(f"icmp ne i64 {e.let(f'urem i64 {count}, {STRESS_PERIOD}')}, 0")


@writes(ir.OUTGROWN)
def outgrown(e: Emitter, node: Node, op: ir.Nullary) -> str:
    count = _increment(e, e.data(offset_of(Unit, "countdown")), -1)

    def ask() -> str:
        e.record_places(node.places)
        return e.runtime(compiled.outgrow, f"ptr {e.data(0)}")

    return e.let(f"icmp eq i64 {e.rarely(e.let(f'icmp eq i64 {count}, 0'), ask, '0')}, 1")


def _increment(e: Emitter, at: str, by: int = 1) -> str:
    count = e.let(f"add i64 {e.let(f'load i64, ptr {at}')}, {by}")
    e.put(f"store i64 {count}, ptr {at}")
    return count


# The heap


@writes(ir.Store)
def store(e: Emitter, node: Node, op: ir.Store) -> None:
    _write(e, e.offset(e.untagged(e.value(node.args[0])), op.word.offset), node.args[1], op.barrier)


@writes(ir.StoreItem)
def store_item(e: Emitter, node: Node, op: ir.StoreItem) -> None:
    array, index = map(e.value, node.args[:2])
    row = e.let(f"getelementptr i64, ptr {e.untagged(array)}, i64 {index}")
    _write(e, e.offset(row, offset_of(Array, "items")), node.args[2], op.barrier)


@writes(ir.StoreGlobal)
def store_global(e: Emitter, node: Node, op: ir.StoreGlobal) -> None:
    _write(e, e.offset(e.symbol(op.ref), offset_of(Global, "value")), node.args[0], False)


def _write(e: Emitter, slot: str, value: Node, barrier: bool) -> None:
    if barrier:
        young, size = (
            e.let(f"load i64, ptr {e.thread(field)}") for field in ("young", "young_size")
        )
        target = e.let(f"sub i64 {e.let(f'and i64 {e.value(value)}, {PAYLOAD}')}, {young}")
        holder = e.let(f"sub i64 {e.let(f'ptrtoint ptr {slot} to i64')}, {young}")
        is_young, is_old = (
            e.let(f"icmp ult i64 {target}, {size}"),
            e.let(f"icmp uge i64 {holder}, {size}"),
        )
        e.rarely(
            e.let(f"and i1 {is_young}, {is_old}"),
            lambda: e.runtime(compiled.remember_once, f"ptr {slot}"),
        )
    e.put(f"store {e.word(value)}, ptr {slot}")


@writes(ir.Allocate)
def allocate(e: Emitter, node: Node, op: ir.Allocate) -> str:
    words = [e.word(arg) for arg in node.args]
    size, top, limit = 8 * len(words), e.thread("top"), e.thread("end")
    start = e.let(f"load i64, ptr {top}")
    after, end = e.let(f"add i64 {start}, {size}"), e.let(f"load i64, ptr {limit}")
    e.put(f"store i64 {after}, ptr {top}")  # undone if full, which saves a block

    def refill() -> str:
        e.put(f"store i64 {start}, ptr {top}")
        found = e.runtime(allocate_young, f"i64 {size}")
        e.unless(e.let(f"icmp ne i64 {found}, 0"), e.way_out(node))
        return found

    placed = e.rarely(e.let(f"icmp ugt i64 {after}, {end}"), refill, start)
    made = e.let(f"inttoptr i64 {placed} to ptr")
    for at, word in enumerate(words):
        e.put(f"store {word}, ptr {e.offset(made, 8 * at)}")
    result = e.let(f"or i64 {placed}, {tagged(0, op.tag)}")
    e.now.pointers[result] = made
    return result


@writes(ir.BOX_INT)
def box_int(e: Emitter, node: Node, op: ir.Unary) -> str:
    integer = e.value(node.args[0])
    small = e.let(f"or i64 {e.let(f'and i64 {integer}, {PAYLOAD}')}, {tagged(0, Tag.INT)}")
    kept = e.let(f"ashr i64 {e.let(f'shl i64 {integer}, {ir.TAG_BITS}')}, {ir.TAG_BITS}")
    return e.rarely(
        e.let(f"icmp ne i64 {kept}, {integer}"),
        lambda: e.runtime(box_regardless, f"i64 {integer}"),
        small,
    )


@writes(ir.LOAD_BYTE)
@writes(ir.LOAD_ANY_BYTE)
def load_byte(e: Emitter, node: Node, op: ir.Binary) -> str:
    """Reading a rope may flatten it. That can't fail, so it needs no exit and no poll."""
    string, index = map(e.value, node.args)
    header = e.untagged(string)
    bits = e.let(f"load i8, ptr {header}")

    def has(mask: int) -> str:
        return e.let(f"icmp ne i8 {e.let(f'and i8 {bits}, {mask}')}, 0")

    def in_rope() -> str:
        before = e.hooks.allocation and _allocated(e)
        place = e.runtime(read_rope, f"i64 {string}", f"i64 {index}")
        if before:
            grown = e.let(f"sub i64 {_allocated(e)}, {before}")
            e.call_hook("allocation", _own_step(e, node), f"i64 {grown}")
        return e.let(f"sub i64 {place}, {index}")

    # The two words after a string's header are always readable, whether or not it is a view.
    buffer, offset = (
        e.let(f"load i64, ptr {e.offset(header, offset_of(View, field))}")
        for field in ("buffer", "offset")
    )
    shared = e.let(f"add i64 {e.let(f'and i64 {buffer}, {PAYLOAD}')}, {offset}")
    own = e.let(f"ptrtoint ptr {e.offset(header, offset_of(String, 'data'))} to i64")
    start = e.let(f"select i1 {has(VIEW_BIT)}, i64 {shared}, i64 {own}")
    if op is ir.LOAD_ANY_BYTE:
        start = e.rarely(has(ROPE), in_rope, start)
    first = e.let(f"inttoptr i64 {start} to ptr")
    byte = e.let(f"load i8, ptr {e.let(f'getelementptr i8, ptr {first}, i64 {index}')}")
    return e.let(f"zext i8 {byte} to i64")


def _allocated(e: Emitter) -> str:
    total, end, top = (e.let(f"load i64, ptr {e.thread(it)}") for it in ("allocated", "end", "top"))
    return e.let(f"sub i64 {total}, {e.let(f'sub i64 {end}, {top}')}")


def _ask_if_equal(e: Emitter, node: Node) -> Callable[[], str]:
    operands = [f"i64 {e.value(arg)}" for arg in node.args[:2]]
    e.record_places(node.places)
    return lambda: e.runtime(OP_FUNCTIONS[ops.EQ].function, *operands)


@writes(ir.EQUAL)
def equal(e: Emitter, node: Node, op: ir.Binary) -> str:
    return e.let(f"icmp eq i64 {_ask_if_equal(e, node)()}, {TRUE}")


@writes(ir.EQUAL_IF)
def equal_if(e: Emitter, node: Node, op: Op[Node, Node, Node, Node]) -> str:
    ask, known = _ask_if_equal(e, node), e.word(node.args[3]).removeprefix("i64 ")
    return e.let(f"icmp eq i64 {e.rarely(e.value(node.args[2]), ask, known)}, {TRUE}")


# Counts and hooks


@writes(ir.CountArrivals)
def count_arrivals(e: Emitter, node: Node, op: ir.CountArrivals) -> None:
    counter = e.tables.add(bytes(8))
    e.tables.arrivals[counter] = op.steps
    _increment(e, e.data(counter))


@writes(ir.CountForLog)
def count_for_log(e: Emitter, node: Node, op: ir.CountForLog) -> None:
    sub, turns = node.places[-1].sub, e.tables.turns
    if op.is_turn and sub not in turns:
        turns[sub] = e.tables.add(bytes(8))
    _increment(e, e.data(turns[sub] if op.is_turn else offset_of(Unit, "runs")))


@writes(ir.InlinedCallsHook)
def inlined_calls_hook(e: Emitter, node: Node, op: ir.InlinedCallsHook) -> None:
    e.call_hook("inlined_calls", f"ptr {e.data(e.tables.add_deferred(op.group))}")


@writes(ir.Hook)
def hook(e: Emitter, node: Node, op: ir.Hook) -> None:
    pointers = f"ptr {e.header(len(node.places) - 1)}", f"ptr {e.symbol(op.ref)}"
    e.call_hook(op.hook, *pointers, *(f"i64 {each}" for each in op.numbers))


@writes(ir.ALLOCATION_HOOK)
def allocation_hook(e: Emitter, node: Node, op: ir.Unary) -> None:
    e.call_hook("allocation", _own_step(e, node), f"i64 {e.value(node.args[0])}")


def _own_step(e: Emitter, node: Node) -> str:
    return f"ptr {e.symbol(Ref(RefKind.STEP, node.places[-1]))}"


# Calls


def _row(e: Emitter, nodes: tuple[Node, ...], first: int = 0) -> str:
    """Put values just past the frame, where a callee's would start."""
    for at, node in enumerate(nodes):
        e.save(node, e.spills.size + first + at)
    return f"ptr {e.slot(e.spills.size)}"


@writes(ir.CallRuntime)
def call_runtime(e: Emitter, node: Node, op: ir.CallRuntime) -> str:
    arguments = [f"i64 {e.value(arg)}" for arg in node.args[: op.row_from]]
    if op.row_from is not None:
        arguments.append(_row(e, node.args[op.row_from :]))
    e.record_places(node.places, op.is_builtin)
    result = e.runtime(op.function, *arguments)
    if op.guard is not None:
        e.unless(e.let(f"icmp ne i64 {result}, {FAIL}"), e.way_out(node, op.guard))
    return result


def _wait(e: Emitter, node: Node, op: ir.Safepoint, call: Callable[[], str]) -> str:
    """Make a call at a safepoint."""
    across, slots, depth = e.spills.across[node], e.spills.slots, len(node.places) - 1
    e.spill(across)
    references = sum(1 << slots[each] for each in across if each.moves)
    guards = op.guard, NO_GUARD if op.catch_guard is None else op.catch_guard
    e.stop_at(e.tables.add_point(node.places, node.exit, slots, references, *guards), depth)
    result = verdict = call()
    e.now.names, e.now.pointers = {}, {}
    if op.catch_guard is None:
        failed = e.let(f"icmp eq i64 {result}, {FAIL}")
        verdict = e.rarely(failed, lambda: e.runtime(compiled.can_catch, _top(e, node)), result)
    e.failed_calls.add(depth)
    e.unless(e.let(f"icmp ne i64 {verdict}, {FAIL}"), f"failed{depth}")
    return result


def _top(e: Emitter, node: Node) -> str:
    return f"ptr {e.header(len(node.places) - 1)}"


@writes(ir.POLL)
def poll(e: Emitter, node: Node, op: ir.Safepoint) -> None:
    _wait(e, node, op, lambda: e.runtime(compiled.poll_compiled, _top(e, node)))


@writes(ir.CallAny)
def call_any(e: Emitter, node: Node, op: ir.CallAny) -> str:
    step = f"i64 ptrtoint ({_own_step(e, node)} to i64)"
    arguments = _row(e, node.args), step, f"i64 {len(node.args)}", "i64 poison"
    return _wait(e, node, op, lambda: e.runtime(op.function, _top(e, node), *arguments))


@writes(ir.CallSub)
def call_sub(e: Emitter, node: Node, op: ir.CallSub) -> str:
    count = len(op.takes)
    registers = [e.value(arg) for arg in node.args[:count]] + ["poison"] * (
        REGISTER_PARAMETERS - count
    )
    slots = _row(e, node.args[count:], count)

    def call() -> str:
        frame, target = e.header(len(node.places)), f"@{UNIT_NAME}"
        if op.link:
            e.put(f"store ptr {e.symbol(op.link)}, ptr {frame}")
            target = e.let(f"load ptr, ptr {e.offset(e.symbol(op.link), offset_of(Link, 'body'))}")
        words = ", ".join(f"i64 {each}" for each in registers)
        return e.let(f"call {KEEPS_NONE} i64 {target}(ptr @thread, ptr {frame}, {slots}, {words})")

    return _wait(e, node, op, call)
