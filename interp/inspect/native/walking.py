"""Finds the live objects, breadth first, and labels each reference with what holds it.

The graph is the guest's view: the arrays behind a list, a map, a class, an instance, a coroutine
or a channel count as part of it. Nothing is collected or moved, so this works on a full heap too.
"""

from interp.inspect.native.graph import EdgeType, Node, NodeType
from interp.inspect.native.origins import NOTE_SIZE, Note, origins_of
from interp.inspect.native.recording import (
    CLOSE,
    OPEN,
    QUOTE,
    Entry,
    Subject,
    Walk,
    add_node,
    asked,
    end_text,
    enqueue,
    grown,
    line_of,
    link,
    named,
    number_of,
    put_byte,
    put_clipped,
    put_number,
    refer,
    remember,
    set_number,
    worded,
)
from interp.lowering import Ptr, Value, address, inline, native, size_of
from interp.native.gc.roots import safepoint_of
from interp.native.heap.objects import (
    CAPACITY_BITS,
    MAX_CAPACITY,
    Bound,
    Branch,
    Cell,
    Channel,
    Class,
    Closure,
    Coroutine,
    Instance,
    Kind,
    List,
    Map,
    Outcome,
    Pending,
    Progress,
    Task,
    Variety,
    View,
    is_kind,
    is_variety,
    items_of,
    kind_of,
    object_at,
    size_in_words,
)
from interp.native.heap.state import COMPILED, PC_FLAGS, Frame, Mutator, Safepoint
from interp.native.heap.values import (
    NIL,
    PAYLOAD,
    UNDEFINED,
    Tag,
    as_float,
    as_small,
    has_tag,
    is_float,
    is_pointer,
)
from interp.native.ops.coroutines import frozen_words
from interp.native.ops.strings import is_rope, is_string
from interp.native.ops.tables import entry_at
from interp.native.ops.word_maps import look_up
from interp.native.state.classes import MethodTable
from interp.native.state.code import Code, Step
from interp.native.state.units import DeoptPoint
from interp.native.threads.channels import NEXT, PARCEL

# `Walk.known` has names and addresses for keys. These keep other sorts of key apart from them.
BY_STEP, BY_HEADER = 1 << 56, 2 << 56


@native
def gather_origins(walk: Walk, tc: Mutator) -> None:
    row = origins_of(tc).claimed.row
    for index in range(row.used // NOTE_SIZE):
        note = Note(row.data) + index
        if not look_up(walk.known, note.word | BY_STEP):
            Ptr[int](grown(walk, walk.steps, 8))[0] = note.word
            remember(walk, walk.known, note.word | BY_STEP, walk.steps.used >> 3)
        set_number(walk, walk.origins, note.at, look_up(walk.known, note.word | BY_STEP))


@native
def refer_to_frames(walk: Walk, tc: Mutator) -> None:
    """From the top down."""
    frame, depth = tc.frame, 0
    while frame >= tc.stack.first_frame:
        subject = Subject.TOP_FRAME if frame == tc.frame else Subject.FRAME
        point = DeoptPoint(address(safepoint_of(frame)))
        if not frame.pc & COMPILED or point.size or point.steps:  # or else it is empty native code
            link(walk, EdgeType.ELEMENT, depth, enqueue(walk, subject, address(frame)))
            depth += 1
        frame -= point.inlined + 1


@native
def refer_to_strays(walk: Walk) -> None:
    """Those whose owner is dead, or was never allocated."""
    for index in range(walk.strays.used >> 3):
        array = Ptr[Value](walk.strays.data)[index]
        if not number_of(walk, walk.numbers, array & PAYLOAD):
            refer(walk, EdgeType.ELEMENT, index, array)


@native
def visit_queued(walk: Walk) -> None:
    while not walk.failed and walk.visited * size_of(Entry) < walk.queue.used:
        entry = Entry(walk.queue.data) + walk.visited
        walk.visited += 1
        if entry.subject == Subject.OBJECT:
            visit_object(walk, Value(entry.word))
        elif entry.subject == Subject.PART:
            part = Value(entry.word)
            add_node(walk, NodeType.ARRAY, entry.name, size_of_object(part), line_of(walk, part))
        elif entry.subject == Subject.FROZEN_FRAME:
            step = Ptr[Step](entry.word)[0]
            slots = Ptr[Value](entry.word) + -step.info.kept
            visit_frame(walk, address(step), step.info, slots, step.info.kept)
        else:
            frame = Frame(entry.word)
            point, pc = safepoint_of(frame), frame.pc & ~PC_FLAGS | frame.pc & COMPILED
            count = point.size if entry.subject == Subject.TOP_FRAME else point.kept
            visit_frame(walk, pc, point, (frame - point.inlined).slots, count)


@native
def visit_frame(walk: Walk, pc: int, point: Safepoint, slots: Ptr[Value], count: int) -> None:
    name = asked(walk, Subject.FRAME, pc, pc, 1 + point.size)
    for slot in range(count):
        if point.live[slot >> 6] >> (slot & 63) & 1:
            if is_kind(slots[slot], Kind.ARRAY) or is_kind(slots[slot], Kind.BYTES):
                Ptr[Value](grown(walk, walk.strays, 8))[0] = slots[slot]
            else:
                refer(walk, EdgeType.PROPERTY, name + 1 + slot, slots[slot])
    add_node(walk, NodeType.OBJECT, name, 0, 0)


@inline
def size_of_object(thing: Value) -> int:
    return 8 * size_in_words(object_at(thing))


@native
def own(walk: Walk, owner: Value, name: int, part: Value) -> int:
    """Gives the bytes to add to the owner's. A part from another line gets a node of its own."""
    if not is_pointer(part) or number_of(walk, walk.numbers, part & PAYLOAD):
        return 0
    set_number(walk, walk.numbers, part & PAYLOAD, walk.nodes.used // size_of(Node))
    if not line_of(walk, part) or line_of(walk, part) == line_of(walk, owner):
        return size_of_object(part)
    link(walk, EdgeType.INTERNAL, worded(walk, "storage"), enqueue(walk, Subject.PART, part, name))
    return 0


@native
def refer_by(walk: Walk, label: str, value: Value) -> None:
    if is_pointer(value):
        refer(walk, EdgeType.INTERNAL, worded(walk, label), value)


@inline
def refer_to_items(walk: Walk, array: Value, count: int) -> None:
    for index in range(count):
        if is_pointer(items_of(array)[index]):
            refer(walk, EdgeType.ELEMENT, index, items_of(array)[index])


@native
def visit_object(walk: Walk, value: Value) -> None:
    kind, at, extent = kind_of(object_at(value)), value & PAYLOAD, object_at(value).extent
    node, size = NodeType.OBJECT, size_of_object(value)
    if kind == Kind.INSTANCE:
        name = named(walk, walk.group.shapes[extent >> CAPACITY_BITS].table.class_name)
        size += visit_instance(walk, value, name)
    elif kind == Kind.STRING or kind == Kind.VIEW:
        node, name = NodeType.STRING, visit_string(walk, value)
    elif kind == Kind.LIST:
        name = worded(walk, "(list)")
        size += own(walk, value, name, List(at).array)
        refer_to_items(walk, List(at).array, extent)
    elif kind == Kind.MAP:
        name = worded(walk, "(map)")
        size += visit_map(walk, value, name)
    elif kind == Kind.CLOSURE:
        node, name = NodeType.CLOSURE, visit_closure(walk, Closure(at))
    elif kind == Kind.CLASS:
        name = class_name(walk, MethodTable(Class(at).table).class_name)
        size += visit_class(walk, value, name)
    elif is_variety(value, Variety.COROUTINE):
        name = worded(walk, "(coroutine)")
        size += visit_coroutine(walk, value, name)
    elif is_variety(value, Variety.CHANNEL):
        name = worded(walk, "(channel)")
        size += visit_channel(walk, value, name)
    else:
        name = worded(walk, visit_other(walk, value))
    add_node(walk, node, name, size, line_of(walk, value))


@inline
def visit_instance(walk: Walk, value: Value, name: int) -> int:
    instance, size = Instance(value & PAYLOAD), 0
    shape, owner = walk.group.shapes[instance.extent >> CAPACITY_BITS], instance.owner
    capacity, overflow = instance.extent & MAX_CAPACITY, items_of(owner)
    if is_kind(owner, Kind.ARRAY):
        size, owner = own(walk, value, name, owner), overflow[0]
    while shape.count:
        place = shape.count - 1
        held = instance.fields[place] if place < capacity else overflow[1 + place - capacity]
        if is_pointer(held):
            refer(walk, EdgeType.PROPERTY, named(walk, shape.name), held)
        shape = shape.parent
    refer_by(walk, "class", owner)
    return size


@inline
def visit_string(walk: Walk, string: Value) -> int:
    if is_rope(string):  # a Rope's tree lies where a Branch's left side does
        refer_by(walk, "part", Branch(string & PAYLOAD).left)
        refer_by(walk, "part", Branch(string & PAYLOAD).right)
    elif kind_of(object_at(string)) == Kind.VIEW:
        refer_by(walk, "buffer", View(string & PAYLOAD).buffer)
    put_clipped(walk, string)
    return end_text(walk)


@inline
def visit_map(walk: Walk, value: Value, name: int) -> int:
    table = Map(value & PAYLOAD)
    for index in range(table.used):
        key, held = items_of(table.entries)[2 * index], items_of(table.entries)[2 * index + 1]
        refer_by(walk, "key", key)
        if key != UNDEFINED and is_pointer(held):
            refer(walk, EdgeType.PROPERTY, key_label(walk, key), held)
    return own(walk, value, name, table.entries) + own(walk, value, name, table.index)


@native
def key_label(walk: Walk, key: Value) -> int:
    whole = as_small(key) if has_tag(key, Tag.INT) else -1
    if is_float(key) and 0.0 <= as_float(key) < 1e15 and float(int(as_float(key))) == as_float(key):
        whole = int(as_float(key))
    if whole < 0 and not is_string(key):
        return asked(walk, Subject.KEY, key, likeness(key), 1)
    put_byte(walk, OPEN)
    if whole < 0:
        put_byte(walk, QUOTE)
        put_clipped(walk, key)
        put_byte(walk, QUOTE)
    else:
        put_number(walk, whole)
    put_byte(walk, CLOSE)
    return end_text(walk)


@inline
def likeness(key: Value) -> int:
    """Keys that the host would describe in the same words share this. It is 0 if there is none."""
    if has_tag(key, Tag.INSTANCE):
        return BY_HEADER | object_at(key).extent << 8
    if has_tag(key, Tag.LIST) or is_kind(key, Kind.MAP):
        return BY_HEADER | kind_of(object_at(key))
    return 0


@inline
def visit_closure(walk: Walk, closure: Closure) -> int:
    labels = asked(walk, Subject.CAPTURES, closure.sub, closure.sub, closure.extent)
    for index in range(closure.extent):
        refer(walk, EdgeType.CONTEXT, labels + index, closure.captures[index])
    return named(walk, Code(closure.sub).name)


@inline
def class_name(walk: Walk, name: Value) -> int:
    return asked(walk, Subject.CLASS_NAME, name, name & PAYLOAD, 1)


@inline
def visit_class(walk: Walk, value: Value, name: int) -> int:
    owner = Class(value & PAYLOAD)
    for index in range(MethodTable(owner.table).count):
        label = named(walk, entry_at(MethodTable(owner.table), index).name)
        refer(walk, EdgeType.PROPERTY, label, items_of(owner.methods)[index])
    refer_by(walk, "fields", owner.stand_in)
    return own(walk, value, name, owner.methods)


@inline
def visit_coroutine(walk: Walk, value: Value, name: int) -> int:
    """Its frames go from the top down, as a thread's do."""
    coroutine = Coroutine(value & PAYLOAD)
    if coroutine.progress == Progress.NEW:
        refer_by(walk, "function", coroutine.frames)
        return 0
    end = coroutine.used
    for depth in range(coroutine.depth if coroutine.frames != NIL else 0):
        last = items_of(coroutine.frames) + (end - 1)
        link(walk, EdgeType.ELEMENT, depth, enqueue(walk, Subject.FROZEN_FRAME, address(last)))
        end -= frozen_words(Step(last[0]))
    return own(walk, value, name, coroutine.frames)


@inline
def visit_channel(walk: Walk, value: Value, name: int) -> int:
    """Its messages go from the oldest."""
    channel, size = Channel(value & PAYLOAD), 0
    message = channel.oldest
    for index in range(channel.sent - channel.taken):
        refer(walk, EdgeType.ELEMENT, index, items_of(message)[PARCEL])
        size, message = size + own(walk, value, name, message), items_of(message)[NEXT]
    return size + own(walk, value, name, channel.newest)


@inline
def visit_other(walk: Walk, value: Value) -> str:
    """Gives its name."""
    kind, at = kind_of(object_at(value)), value & PAYLOAD
    if kind == Kind.CELL:
        refer_by(walk, "value", Cell(at).value)
        return "(cell)"
    if kind == Kind.BOUND:
        refer_by(walk, "receiver", Bound(at).receiver)
        refer_by(walk, "method", Bound(at).method)
        return "(bound method)"
    if kind == Kind.OPAQUE:
        ending = "error" if Task(at).outcome == Outcome.THREW else "result"
        refer_by(walk, ending if Task(at).outcome else "arguments", Task(at).parcel)
        refer_by(walk, "earlier failure", Task(at).earlier)
        return "(thread)"
    if kind == Kind.PENDING:
        refer_by(walk, "tag", Pending(at).tag)
        refer_by(walk, "value", Pending(at).value)
        refer_by(walk, "cause", Pending(at).cause)
        return "(pending)"
    if kind == Kind.ARRAY:
        refer_to_items(walk, value, object_at(value).extent)
        return "(array)"
    if kind == Kind.BYTES:
        return "(string buffer)"
    return "(built-in)" if kind == Kind.BUILTIN else "(integer)"
