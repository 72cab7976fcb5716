"""The native half of freeing programs, units, shapes and constants: see `interp.embedding.reclaim`.

It runs just after a major collection, so every object in the heap is alive, and the other threads
are stopped. Objects and frames keep things. Caches, feedback and compiled code don't, and so are
cleared of what goes. `found` has the address of each thing that is kept, apart from shapes.
"""

from interp.lowering import Ptr, Value, address, inline, libc, native, size_of
from interp.native.gc.major import is_old
from interp.native.gc.roots import end_of_stack, safepoint_of
from interp.native.heap.allocation import SIZE_CLASSES, allocate_immortal, free_immortal
from interp.native.heap.objects import (
    Class,
    Closure,
    Coroutine,
    Kind,
    Object,
    Pending,
    Variety,
    holds_references,
    items_of,
    kind_of,
    size_in_words,
    words_of,
)
from interp.native.heap.state import COMPILED, NARROW_FRAME, PC_FLAGS
from interp.native.heap.values import PAYLOAD, UNDEFINED, is_pointer, is_symbol
from interp.native.ops.coroutines import frozen_words
from interp.native.ops.shapes import shape_with_key
from interp.native.ops.word_maps import clear, enter, look_up
from interp.native.state.classes import MEMBER_CACHE, Member, MethodTable, Shape
from interp.native.state.code import TYPE_BITS, Code, Step, StepKind
from interp.native.state.group import WordMap
from interp.native.state.thread import Thread
from interp.native.state.units import DeoptPoint, Unit
from interp.native.threads.waiting import newest_thread, next_thread
from interp.native.tiering.feedback import BY_SHAPE, SIGNATURES_SIZE, TARGETS_SIZE
from interp.native.tiering.tiers import retire, unit_of
from interp.native.types import Type


class Found(WordMap):
    is_partial: bool  # memory ran out, so nothing may be freed


@native
def keep(found: Found, at: int) -> None:
    if at and not enter(found, at, 1):
        found.is_partial = True


@inline
def is_kept(found: Found, at: int) -> bool:
    return look_up(found, at) != 0


@inline
def keep_value(tc: Thread, found: Found, value: Value) -> None:
    """It may be any word, as this doesn't follow it."""
    if (is_pointer(value) or is_symbol(value)) and not is_old(tc.heap, value & PAYLOAD):
        keep(found, value & PAYLOAD)


@inline
def keep_step(found: Found, step: Step) -> None:
    if step:
        keep(found, address(step.info.code))


@native
def keep_table(found: Found, first: MethodTable) -> None:
    while first and not is_kept(found, address(first)):
        table = first
        while table and not is_kept(found, address(table)):
            keep(found, address(table))
            keep(found, address(table.code))
            keep(found, table.name & PAYLOAD)
            table = table.parent
        first = first.successor


@native
def keep_shape(found: Found, shape: Shape) -> None:
    if not shape.is_marked:
        keep_table(found, shape.table)
    while shape and not shape.is_marked:
        keep(found, shape.name & PAYLOAD)
        shape.is_marked, shape = True, shape.parent


@native
def find_reachable(tc: Thread, found: Found) -> None:
    heap, group = tc.heap, tc.group
    if not heap.spare:
        heap.spare = Ptr[int](allocate_immortal(heap, 8 * SIZE_CLASSES))
    found.is_partial = not heap.spare
    for number in range(1, group.shape_count + 1):
        if is_in_use(group.shapes[number]):
            group.shapes[number].is_marked = False
    at, block = heap.old, heap.large
    while at < heap.old_top:
        find_in_object(tc, found, Object(at))
        at += 8 * size_in_words(Object(at))
    while block:
        find_in_object(tc, found, Object(address(block.data)))
        block = block.next
    each = newest_thread(tc)
    while each:
        find_in_thread(each, found)
        each = next_thread(each)


@inline
def is_in_use(shape: Shape) -> bool:
    return address(shape) & 1 == 0


@native
def find_in_object(tc: Thread, found: Found, thing: Object) -> None:
    kind = kind_of(thing)
    for word in range(1, size_in_words(thing) if holds_references(thing) else 0):
        keep_value(tc, found, words_of(thing)[word])
    if kind == Kind.INSTANCE:
        keep_shape(found, shape_with_key(tc, thing.extent))
    elif kind == Kind.CLOSURE:
        keep(found, Closure(address(thing)).sub)
    elif kind == Kind.CLASS:
        keep_table(found, MethodTable(Class(address(thing)).table))
    elif kind == Kind.PENDING:
        for at in range(thing.extent):
            keep_step(found, Step(Pending(address(thing)).steps[at]))
    elif thing.bits & 255 == Variety.COROUTINE:
        coroutine = Coroutine(address(thing))
        end = coroutine.used
        while end:
            keep_step(found, Step(items_of(coroutine.frames)[end - 1]))
            end -= frozen_words(Step(items_of(coroutine.frames)[end - 1]))


@native
def find_in_thread(tc: Thread, found: Found) -> None:
    """No stack map has the symbols, so every slot counts, whether or not it is live."""
    root, frame = tc.roots, tc.frame
    keep_value(tc, found, tc.task.name)
    while root:
        keep_value(tc, found, root.value)
        root = root.next
    is_compiled = frame >= tc.stack.first_frame and address(unit_of(frame)) != 0
    for slot in range(end_of_stack(tc) + (NARROW_FRAME if is_compiled else 0)):
        keep_value(tc, found, tc.stack.first_slot[slot])
    while frame >= tc.stack.first_frame:
        point = DeoptPoint(frame.pc & ~PC_FLAGS)
        if not frame.pc & COMPILED:
            keep_step(found, Step(address(point)))
        elif point.unit:
            keep(found, address(point.unit))  # the host then keeps all that it names
        frame -= safepoint_of(frame).inlined + 1


@native
def keep_every_table(tc: Thread, found: Found) -> None:
    keep_tree(found, tc.vm.tables)


@native
def keep_tree(found: Found, table: MethodTable) -> None:
    while table:
        keep_table(found, table)
        keep_tree(found, table.child)
        table = table.sibling


@native
def find_needed_shapes(tc: Thread, found: Found) -> None:
    """Besides those of instances: a kept table's first, and those that the JIT may know of."""
    for number in range(1, tc.group.shape_count + 1):
        shape = tc.group.shapes[number]
        if is_in_use(shape) and is_kept(found, address(shape.table)):
            if shape.is_pinned or not shape.parent or shape == shape.table.fresh:
                keep_shape(found, shape)


@native
def drop_units(tc: Thread, row: int, count: int) -> None:
    """Those in a row of addresses. None of them has a frame."""
    for at in range(count):
        Ptr[Unit](row)[at].start = 0
    unit, tc.vm.units = tc.vm.units, Unit(0)
    while unit:
        following = unit.next
        if unit.start:
            unit.next, tc.vm.units = tc.vm.units, unit
        elif not unit.dead:
            retire(tc, unit)
        unit = following


@native
def clear_caches(tc: Thread, found: Found) -> None:
    """Of each of this thread's subs that stays. The host has marked the others with no name."""
    code, tc.vm.codes = tc.vm.codes, Code(0)
    while code:
        following = code.next
        for at in range(code.step_count):
            clear_step(tc, found, code.steps + at, code.name == UNDEFINED)
        if code.name != UNDEFINED:
            code.next, tc.vm.codes = tc.vm.codes, code
        elif code.signatures:
            free_immortal(tc.heap, address(code.signatures), SIGNATURES_SIZE)
        code = following
    libc.memset(address(tc.members), 0, MEMBER_CACHE * size_of(Member))
    clear(tc.sharing.twins)
    tc.failure.retrying = Step(0)  # `tc.site` stays: only hooks read it, and they keep all code


@inline
def clear_step(tc: Thread, found: Found, step: Step, is_going: bool) -> None:
    kind, targets = step.info.kind, step.info.targets
    if is_going:
        if targets:
            free_immortal(tc.heap, address(targets), TARGETS_SIZE)
        return
    if BY_SHAPE >> kind & 1:
        step.shape_key = 0
    elif kind == StepKind.CALL or kind == StepKind.INVOKE_SUPER:
        step.callee, step.table = Code(0), 0
        step.builtin = UNDEFINED if kind == StepKind.CALL else step.builtin
    elif kind == StepKind.CLASS and not is_kept(found, step.first_table):
        step.first_table = 0
    count = 0
    for at in range(1, targets[0] + 1 if targets else 0):
        target, type = targets[at] >> TYPE_BITS, targets[at] & (1 << TYPE_BITS) - 1
        if type == Type.INSTANCE and target:
            target = address(Shape(target).table)
        if not target or is_kept(found, target):
            count += 1
            targets[count] = targets[at]
    if targets:
        targets[0] = count


@native
def free_shapes(tc: Thread) -> None:
    group = tc.group
    for number in range(1, group.shape_count + 1):
        shape = group.shapes[number]
        if is_in_use(shape) and shape.is_marked:
            child, shape.child = shape.child, Shape(0)
            while child:
                following = child.sibling
                if child.is_marked:
                    child.sibling, shape.child = shape.child, child
                child = following
    for number in range(group.shape_count, 0, -1):
        shape = group.shapes[number]
        if is_in_use(shape) and not shape.is_marked:
            group.shapes[number], group.spare_shape = Shape(2 * group.spare_shape + 1), number
            free_immortal(tc.heap, address(shape), size_of(Shape), size_of(Shape))


@native
def free_tables(tc: Thread, found: Found) -> None:
    tc.vm.tables = prune(tc, found, tc.vm.tables)


@native
def prune(tc: Thread, found: Found, table: MethodTable) -> MethodTable:
    """Of a row of siblings, and all under them. Gives the first that is left."""
    first, last = MethodTable(0), MethodTable(0)
    while table:
        following, table.child = table.sibling, prune(tc, found, table.child)
        if not is_kept(found, address(table)):
            free_immortal(tc.heap, address(table), size_of(MethodTable), size_of(MethodTable))
        else:
            if last:
                last.sibling = table
            first, last, table.sibling = first if first else table, table, MethodTable(0)
            table.describes = (
                table.describes if is_kept(found, address(table.describes)) else MethodTable(0)
            )
        table = following
    return first
