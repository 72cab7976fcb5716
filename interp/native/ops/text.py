"""Values as text, for `print`, `str` and error messages."""

from interp.bytecode import ops
from interp.lowering import U8, Ptr, Value, address, inline, libc, native
from interp.native.errors import ask_host, halt, must_stop, no_memory
from interp.native.heap.memory import has_room
from interp.native.heap.objects import ROPE, Bound, Map, items_of, object_at
from interp.native.heap.state import Buffer
from interp.native.heap.values import FAIL, NIL, PAYLOAD, TRUE, UNDEFINED, as_float, name_of
from interp.native.numerals.writing import LONGEST_NUMERAL, write_double, write_integer
from interp.native.ops.big_arithmetic import room_to_write, write_big
from interp.native.ops.big_values import is_big
from interp.native.ops.classes import class_of, table_of
from interp.native.ops.lists import is_list, list_items
from interp.native.ops.maps import is_map
from interp.native.ops.numbers import as_int
from interp.native.ops.strings import copy_bytes, copy_text, length_of, new_string
from interp.native.ops.variables import code_of
from interp.native.registry import Effects, Writes, op
from interp.native.state.thread import Halt, Request, Thread
from interp.native.types import Type, type_of

OPEN = ROPE  # the flag of a list or a map that is being written, which shows a cycle
OVERFLOWED = -1  # Buffer.used, once something didn't fit


@native
def put(out: Buffer, data: int, length: int) -> None:
    if out.used != OVERFLOWED and has_room(out, length):
        copy_bytes(Ptr[U8](out.data + out.used), Ptr[U8](data), length)
        out.used += length
    else:
        out.used = OVERFLOWED


@inline
def put_text(out: Buffer, text: str) -> None:
    put(out, address(text), libc.strlen(text))


@native
def put_string(out: Buffer, string: Value) -> None:
    if out.used != OVERFLOWED and has_room(out, length_of(string)):
        copy_text(Ptr[U8](out.data + out.used), string)
        out.used += length_of(string)
    else:
        out.used = OVERFLOWED


@inline
def scratch_end(tc: Thread) -> Ptr[U8]:
    """Where a number's text can be written backwards from."""
    return Ptr[U8](address(tc.scratch)) + LONGEST_NUMERAL


@inline
def put_scratch(tc: Thread, out: Buffer, start: Ptr[U8]) -> None:
    put(out, address(start), address(scratch_end(tc)) - address(start))


@native
def put_int(tc: Thread, out: Buffer, integer: int) -> None:
    put_scratch(tc, out, write_integer(scratch_end(tc), integer))


@native
def put_big(tc: Thread, out: Buffer, big: Value) -> None:
    """The digits are made in the buffer's spare room. An interrupt leaves them out."""
    if out.used == OVERFLOWED or not has_room(out, room_to_write(big)):
        out.used = OVERFLOWED
        return
    end = out.data + out.used + room_to_write(big)
    start = address(write_big(tc, Ptr[U8](end), big))
    if start:
        put(out, start, end - start)
    else:
        put_text(out, "...")


@native
def put_simple(tc: Thread, out: Buffer, value: Value) -> None:
    kind = type_of(value)
    if kind == Type.STRING:
        put_string(out, value)
    elif kind == Type.SYMBOL:
        put_string(out, name_of(value))
    elif kind >= Type.CELL:
        put_text(out, "<")
        put_string(out, tc.vm.type_names[kind])
        put_text(out, ">")
    elif kind == Type.WHOLE or kind == Type.DOUBLE:
        put_scratch(tc, out, write_double(scratch_end(tc), as_float(value)))
    elif kind == Type.INTEGER or kind == Type.WIDE:
        put_int(tc, out, as_int(value))
    elif kind == Type.BIG:
        put_big(tc, out, value)
    elif kind == Type.NIL or kind == Type.BOOLEAN:
        put_text(out, "nil" if value == NIL else "true" if value == TRUE else "false")
    elif kind == Type.CLOSURE or kind == Type.BOUND:
        closure = Bound(value & PAYLOAD).method if kind == Type.BOUND else value
        put_text(out, "<fn ")
        put_string(out, code_of(closure).name)
        put_text(out, ">")
    elif kind == Type.CLASS:
        put_string(out, table_of(value).class_name)
    elif kind == Type.INSTANCE:
        put_string(out, table_of(class_of(value)).class_name)
        put_text(out, " instance")
    elif kind == Type.LIST or kind == Type.MAP:
        put_text(out, "[...]" if kind == Type.LIST else "{...}")
    else:
        put_text(out, "<native fn>")


@native
def put_value(tc: Thread, out: Buffer, value: Value) -> Value:
    """Write any value, or fail and write nothing. `tc.work` is the stack of open containers."""
    start, work = out.used, tc.work
    work.used = 0
    while value != FAIL:
        if not (is_list(value) or is_map(value)) or object_at(value).bits & OPEN:
            put_simple(tc, out, value)
        elif has_room(work, 24):
            put_text(out, "[" if is_list(value) else "{")
            object_at(value).bits |= OPEN
            place = Ptr[Value](work.data + work.used)
            place[0], place[1], place[2] = value, Value(0), Value(0)
            work.used += 24
        else:
            out.used = OVERFLOWED
        if out.used - start > tc.heap.limit or ((work.used or is_big(value)) and must_stop(tc)):
            out.used = OVERFLOWED
        value = next_item(out, work)
    if out.used != OVERFLOWED:
        return NIL
    out.used = start
    return halt(tc, tc.interrupt) if tc.interrupt else no_memory(tc)


@native
def next_item(out: Buffer, work: Buffer) -> Value:
    """Close the containers that are done, and give the next thing to write, or FAIL."""
    while work.used:
        place = Ptr[int](work.data + work.used - 24)  # the container, a position, a count written
        container, at = Value(place[0]), place[1]
        table, listing = Map(container & PAYLOAD), is_list(container)
        items = list_items(container) if listing else items_of(table.entries)
        end = length_of(container) if listing else 2 * table.used
        while at < end and items[at] == UNDEFINED:
            at += 2
        if at < end and out.used != OVERFLOWED:
            if place[2]:
                put_text(out, ", " if listing or at & 1 == 0 else ": ")
            place[1], place[2] = at + 1, 1
            return items[at]
        put_text(out, "]" if listing else "}")
        object_at(container).bits &= ~OPEN
        work.used -= 24
    return FAIL


@native
def take_text(tc: Thread) -> Value:
    """What `tc.text` holds, as a string."""
    return (
        no_memory(tc) if tc.text.used == OVERFLOWED else new_string(tc, tc.text.data, tc.text.used)
    )


@native
def write_output(tc: Thread, value: Value, ending: str) -> Value:
    start = tc.output.used
    if put_value(tc, tc.output, value) == FAIL:
        return FAIL
    put_text(tc.output, ending)
    if tc.output.used == OVERFLOWED:
        tc.output.used = start
        return no_memory(tc)
    if tc.output.used >= tc.flush_at and tc.group.workers:
        tc.frame_limit = 0  # the poll flushes, as no collection need wait for that
    elif tc.output.used >= tc.flush_at and ask_host(tc, Request.FLUSH) == FAIL:
        tc.interrupt, tc.frame_limit = Halt.HOST_FAILED, 0  # the text is gone, so this op is done
    return NIL


@op(ops.PRINT, Effects(Writes.OUTSIDE, allocates=False))
def print_line(tc: Thread, value: Value) -> Value:
    return write_output(tc, value, "\n")
