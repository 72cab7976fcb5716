"""`sort`: a stable merge sort whose comparison may be guest code, and so may move everything."""

from interp.bytecode import ops
from interp.lowering import Ptr, Value, native, pointer_to
from interp.native.builtins.arguments import expected
from interp.native.calls.calling import call_back, open_boundary
from interp.native.calls.polling import collect_or_halt
from interp.native.errors import halt, must_stop
from interp.native.heap.allocation import store
from interp.native.heap.objects import Builtin, List, items_of
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED, as_float, from_bool, is_falsy
from interp.native.ops.lists import is_list, list_items, new_array
from interp.native.ops.numbers import both_floats
from interp.native.ops.strings import length_of
from interp.native.registry import OP_FUNCTIONS, reentrant
from interp.native.state.thread import Thread

ITEMS, LESS, SOURCE, TARGET, ROW = range(5)  # the slots of the sort's frame
less_than = OP_FUNCTIONS[ops.LT].function


@reentrant("sort", fewest=1, most=2)
def sort(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    """Works on copies, so the list is untouched if a comparison throws."""
    if not is_list(slots[ITEMS]):
        return expected(tc, "sort", "a list and perhaps a function")
    slots[LESS] = slots[LESS] if count > 1 else UNDEFINED
    slots[SOURCE] = slots[TARGET] = NIL
    open_boundary(tc, tc.frame, slots, ROW)
    length = length_of(slots[ITEMS])
    for copy in range(SOURCE, TARGET + 1):
        array = new_array(tc, length, list_items(slots[ITEMS]), length)
        if array == FAIL:
            if collect_or_halt(tc, True) == FAIL:
                return FAIL
            array = new_array(tc, length, list_items(slots[ITEMS]), length)
            if array == FAIL:
                return FAIL
        slots[copy] = array
    width = 1
    while width < length:
        start = 0
        while start < length:
            middle, end = min(start + width, length), min(start + 2 * width, length)
            if merge(tc, slots, start, middle, end) == FAIL:
                return FAIL
            start = end
        slots[SOURCE], slots[TARGET] = slots[TARGET], slots[SOURCE]
        width *= 2
    items = List(slots[ITEMS] & PAYLOAD)
    store(tc, pointer_to(items.array), slots[SOURCE])
    items.extent = length
    return NIL


@native(collects=True)
def merge(tc: Thread, slots: Ptr[Value], start: int, middle: int, end: int) -> Value:
    left, right = start, middle
    for to in range(start, end):
        take_right = left == middle
        if left < middle and right < end:
            a, b = items_of(slots[SOURCE])[right], items_of(slots[SOURCE])[left]
            if slots[LESS] != UNDEFINED:
                slots[ROW], slots[ROW + 1], slots[ROW + 2] = slots[LESS], a, b
                verdict = call_back(tc, slots + ROW, 3)
            elif must_stop(tc):
                verdict = halt(tc, tc.interrupt)
            elif both_floats(a, b):
                verdict = from_bool(as_float(a) < as_float(b))
            else:
                verdict = less_than(tc, a, b)
            if verdict == FAIL:
                return FAIL
            take_right = not is_falsy(verdict)
        taken = items_of(slots[SOURCE])[right if take_right else left]
        store(tc, items_of(slots[TARGET]) + to, taken)
        left, right = left + int(not take_right), right + int(take_right)
    return NIL
