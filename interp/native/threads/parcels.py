"""Packs and unpacks parcels. Both are the same deep copy, which keeps cycles and sharing.

Plain data is its own parcel. If it has code, its parcel is an Array of the copy and the sender's
*library*, which has a copy of each global that the code can reach. A receiver takes from that the
globals that it lacks. A sender packs each global and each class once, and all its parcels then
share that copy, which nothing changes. A class has one number in every thread, so one that comes
back, or comes twice, is the class that the receiver has already.

Allocating never collects, so addresses identify objects. A copy that fails has no effect.
"""

from interp.lowering import Ptr, Value, address, inline, libc, native
from interp.native.errors import error, halt, must_stop, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.locks import acquire, release
from interp.native.heap.memory import push_word
from interp.native.heap.objects import (
    HASH_SHIFT,
    LARGE,
    Bytes,
    Class,
    Closure,
    Kind,
    Pending,
    holds_references,
    is_kind,
    items_of,
    kind_of,
    object_at,
    size_in_words,
    words_of,
)
from interp.native.heap.state import Root
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED, from_small, is_pointer
from interp.native.ops.classes import class_of, table_of
from interp.native.ops.coroutines import is_coroutine
from interp.native.ops.lists import copy_values, new_array
from interp.native.ops.maps import give_identity, is_map, map_get, map_set, new_map
from interp.native.ops.shapes import shape_with_key
from interp.native.ops.strings import bytes_of, holder_of, length_of
from interp.native.ops.variables import set_global, target_of
from interp.native.ops.word_maps import clear, enter, look_up
from interp.native.state.code import Code
from interp.native.state.globals import Global, Mutability
from interp.native.state.thread import Thread
from interp.native.threads.twins import twin_code, twin_shape, twin_table
from interp.native.types import mask, type_of

IMMUTABLE = mask(Kind.STRING, Kind.WIDE_INT, Kind.BIG_INT)
UNCOPYABLE = "A coroutine can't go to another thread."
UNCOPYABLE_GLOBAL = "A coroutine can't go to another thread, which needs the global '%v'."

# During a copy, `tc.work` has the copies whose fields still lead to originals. `tc.text` has pairs
# to commit at the end: a global's number or minus a class's, and its copy.


@native
def pack(tc: Thread, value: Value) -> Value:
    sharing = tc.sharing
    sharing.needs_unpacking = False
    copy = copy_all(tc, value, False)
    if copy == FAIL or not sharing.needs_unpacking:
        return copy
    library, parcel = grown_library(tc), new_array(tc, 2, Ptr[Value](0), 0)
    if library == FAIL or parcel == FAIL:
        return FAIL
    sharing.library.value = library
    store(tc, items_of(parcel), copy)
    store(tc, items_of(parcel) + 1, library)
    return parcel if commit_classes(tc, sharing.packed_classes) else FAIL


@native
def unpack(tc: Thread, parcel: Value, is_only_taker: bool) -> Value:
    has_code = is_kind(parcel, Kind.ARRAY)
    if is_only_taker and not has_code:
        return parcel
    tc.sharing.from_library = items_of(parcel)[1] if has_code else NIL
    copy = copy_all(tc, items_of(parcel)[0] if has_code else parcel, True)
    if copy == FAIL:
        return FAIL
    pairs = Ptr[int](tc.text.data)
    for at in range(0, tc.text.used >> 3, 2):
        if pairs[at] >= 0:
            bind_global(tc, tc.sharing.globals[pairs[at]], Value(pairs[at + 1]))
    return copy if commit_classes(tc, tc.sharing.classes) else FAIL


@inline
def forget_library(tc: Thread) -> None:
    """The next parcel will have globals and classes as they are by then."""
    tc.sharing.library.value = tc.sharing.packed_classes.value = NIL


@native
def copy_all(tc: Thread, value: Value, unpacks: bool) -> Value:
    sharing = tc.sharing
    tc.work.used = tc.text.used = 0
    sharing.global_name = NIL
    copy, at = copy_deeply(tc, value, unpacks), 0
    while copy != FAIL and at < tc.text.used >> 3:
        number = Ptr[int](tc.text.data)[at]
        if number >= 0:
            sharing.global_name = sharing.globals[number].name
            held = copy_deeply(tc, Ptr[Value](tc.text.data)[at + 1], unpacks)
            Ptr[Value](tc.text.data)[at + 1], copy = held, FAIL if held == FAIL else copy
        at += 2
    clear(sharing.copies)
    return copy


@native
def copy_deeply(tc: Thread, value: Value, unpacks: bool) -> Value:
    copy, work = copy_of(tc, value, unpacks), tc.work
    while copy != FAIL and work.used:
        work.used -= 8
        thing = object_at(Ptr[Value](work.data + work.used)[0])
        for word in range(1, size_in_words(thing)):
            if is_pointer(words_of(thing)[word]):
                field = copy_of(tc, words_of(thing)[word], unpacks)
                if field == FAIL:
                    return FAIL
                store(tc, words_of(thing) + word, field)
        if must_stop(tc):
            return halt(tc, tc.interrupt)
    return copy


@native
def copy_of(tc: Thread, value: Value, unpacks: bool) -> Value:
    """The same value if threads may share it, or else its copy, whose fields may be yet to do."""
    if not is_pointer(value) or IMMUTABLE >> kind_of(object_at(value)) & 1:
        return value
    kind, sharing = kind_of(object_at(value)), tc.sharing
    if kind == Kind.VIEW:
        return value if unpacks else sealed(tc, value)
    if is_coroutine(value):
        if sharing.is_lenient:
            return NIL
        name = sharing.global_name
        return error(tc, UNCOPYABLE if name == NIL else UNCOPYABLE_GLOBAL, name)
    is_shared = kind == Kind.BUILTIN or kind == Kind.OPAQUE
    if (is_shared or kind == Kind.CLASS) and not object_at(value).bits >> HASH_SHIFT:
        give_identity(tc, value)  # now, while only one thread has it
    known = value if is_shared else Value(look_up(sharing.copies, value))
    if not known and kind == Kind.CLASS:
        known = known_class(tc, value, unpacks)
    return known if known else new_copy(tc, value, unpacks)


@inline
def sealed(tc: Thread, view: Value) -> Value:
    """Once it is flat, and no join may use its buffer's spare room, nothing will change it."""
    if not bytes_of(tc, view):
        return FAIL
    raw = Bytes(holder_of(view) & PAYLOAD)
    if kind_of(raw) == Kind.BYTES and (raw.start != raw.extent or raw.end != 0):
        raw.start, raw.end = raw.extent, 0
    return view


@inline
def known_class(tc: Thread, owner: Value, unpacks: bool) -> Value:
    """Or else 0."""
    sharing, held = tc.sharing, Class(owner & PAYLOAD)
    sharing.needs_unpacking = True
    if not held.number:
        acquire(tc.group.lock)
        held.number = tc.group.classes = tc.group.classes + 1
        release(tc.group.lock)
    classes = sharing.classes.value if unpacks else sharing.packed_classes.value
    known = map_get(tc, classes, from_small(held.number)) if is_map(classes) else NIL
    if known != NIL and (unpacks or table_of(known) == table_of(owner)):
        return known
    return Value(0) if unpacks or add_class(tc, sharing.classes, owner) else FAIL


@inline
def new_copy(tc: Thread, value: Value, unpacks: bool) -> Value:
    thing = object_at(value)
    words, kind = size_in_words(thing), kind_of(thing)
    made = allocate(tc, 8 * words, thing.bits & ~LARGE, thing.extent)
    if not made:
        return no_memory(tc)
    copy = Value(value & ~PAYLOAD | address(made))
    if holds_references(thing):
        copy_values(tc, words_of(made) + 1, words_of(thing) + 1, words - 1)
    else:
        libc.memmove(address(made) + 8, address(thing) + 8, 8 * words - 8)
    fits = enter(tc.sharing.copies, value, copy)
    fits = fits and (not holds_references(thing) or push_word(tc.work, copy))
    if kind == Kind.CLOSURE:
        tc.sharing.needs_unpacking, closure = True, Closure(address(made))
        fits = fits and note_globals(tc, Code(closure.sub), unpacks)
        closure.sub = address(twin_code(tc, Code(closure.sub))) if unpacks else closure.sub
    elif kind == Kind.CLASS:
        table = twin_table(tc, table_of(value)) if unpacks else table_of(value)
        fits = fits and address(table) != 0 and add_pair(tc, -Class(address(made)).number, copy)
        Class(address(made)).table = address(table if table else table_of(value))
    elif kind == Kind.INSTANCE and unpacks:
        owner = copy_of(tc, class_of(value), True)
        if owner == FAIL:
            return FAIL
        shape = twin_shape(tc, shape_with_key(tc, thing.extent), owner)
        fits, made.extent = fits and address(shape) != 0, shape.key if shape else thing.extent
    elif kind == Kind.PENDING and not unpacks and not tc.sharing.is_lenient:
        # An error's evidence is hidden from the guest, so it mustn't make a copy fail.
        if is_kind(Pending(address(made)).cause, Kind.ARRAY):
            Pending(address(made)).cause = NIL
    return copy if fits else no_memory(tc)


@inline
def add_pair(tc: Thread, number: int, value: Value) -> bool:
    return push_word(tc.text, number) and push_word(tc.text, value)


@inline
def in_library(library: Value, number: int) -> Value:
    has_place = is_pointer(library) and number < length_of(library)
    return items_of(library)[number] if has_place else UNDEFINED


@native
def note_globals(tc: Thread, code: Code, unpacks: bool) -> bool:
    """Those that the sub needs, which the one side has and the other lacks."""
    sharing = tc.sharing
    numbers = sharing.reads[code.number]
    for at in range(1, numbers[0] + 1):
        variable = sharing.globals[numbers[at]]
        packed = in_library(sharing.from_library if unpacks else sharing.library.value, numbers[at])
        source, target = (
            packed if unpacks else variable.value,
            variable.value if unpacks else packed,
        )
        if source != UNDEFINED and target == UNDEFINED:
            if not look_up(sharing.copies, address(variable)):
                if not (
                    enter(sharing.copies, address(variable), 1)
                    and add_pair(tc, numbers[at], source)
                ):
                    return False
    return True


@inline
def grown_library(tc: Thread) -> Value:
    """A new one if there is anything to add, since other threads may be reading the old."""
    old, pairs = tc.sharing.library.value, Ptr[int](tc.text.data)
    if not tc.text.used:
        return old if is_pointer(old) else NIL
    library = new_array(tc, tc.sharing.global_count, Ptr[Value](0), 0)
    if library != FAIL:
        for number in range(tc.sharing.global_count):
            store(tc, items_of(library) + number, in_library(old, number))
        for at in range(0, tc.text.used >> 3, 2):
            if pairs[at] >= 0:
                store(tc, items_of(library) + pairs[at], Value(pairs[at + 1]))
    return library


@native
def commit_classes(tc: Thread, classes: Root) -> bool:
    pairs = Ptr[Value](tc.text.data)
    for at in range(0, tc.text.used >> 3, 2):
        if pairs[at] < 0 and not add_class(tc, classes, pairs[at + 1]):
            return False
    return True


@native
def add_class(tc: Thread, classes: Root, owner: Value) -> bool:
    known = classes.value if is_map(classes.value) else new_map(tc)
    if known == FAIL:
        return False
    classes.value = known
    return map_set(tc, known, from_small(Class(owner & PAYLOAD).number), owner) != FAIL


@inline
def bind_global(tc: Thread, variable: Global, value: Value) -> None:
    """A worker's compiled code stays good if its next task's constants are like the last one's."""
    is_alike = variable.type == type_of(value) and variable.target == target_of(value)
    if is_alike and variable.table:  # it is a rule, and its stand-in's methods matter too
        is_alike = address(shape_with_key(tc, object_at(value).extent).table) == variable.table
    if variable.state == Mutability.CONSTANT and is_alike:
        variable.value = value
    else:
        set_global(tc, variable, value)
