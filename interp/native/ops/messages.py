"""Makes a runtime error's message, in the language's own words if it has a rule for them."""

from interp.lowering import U8, Ptr, Value, address, inline, libc, native
from interp.native.heap.values import FAIL
from interp.native.ops.classes import rule_of
from interp.native.ops.maps import is_map, map_get
from interp.native.ops.strings import bytes_of, is_string, length_of
from interp.native.ops.text import put, put_int, put_simple, put_text, take_text
from interp.native.state.code import Step
from interp.native.state.globals import Rule
from interp.native.state.thread import Thread


@native
def error_message(tc: Thread, step: Step) -> Value:
    messages = rule_of(step, Rule.MESSAGES) if step else FAIL
    if is_map(messages):
        key = fill_pattern(tc, False)
        own = key if key == FAIL else map_get(tc, messages, key)
        if own == FAIL or is_string(own):
            return own if own == FAIL else reword(tc, own)
    return fill_pattern(tc, True)


@native
def fill_pattern(tc: Thread, with_arguments: bool) -> Value:
    """Without them, it has `%1` and `%2` in their places."""
    pattern, number = Ptr[U8](address(tc.failure.message)), 0
    tc.text.used = 0
    while pattern[0]:
        if pattern[0] != ord("%"):
            put(tc.text, address(pattern), 1)
        else:
            pattern, number = pattern + 1, number + 1
            if with_arguments:
                put_argument(tc, number)
            else:
                put_text(tc.text, "%1" if number == 1 else "%2")
        pattern += 1
    return take_text(tc)


@inline
def reword(tc: Thread, own: Value) -> Value:
    text, at = bytes_of(tc, own), 0
    if not text:
        return FAIL
    tc.text.used = 0
    while at < length_of(own):
        number = text[at + 1] - ord("0") if at + 1 < length_of(own) else 0
        if text[at] == ord("%") and 1 <= number <= 2:
            put_argument(tc, number)
            at += 1
        else:
            put(tc.text, address(text + at), 1)
        at += 1
    return take_text(tc)


@native
def put_argument(tc: Thread, number: int) -> None:
    """As the VM's own pattern says that it is written, if that has it at all."""
    failure = tc.failure
    place, end = address(failure.message), address(failure.message) + libc.strlen(failure.message)
    for _ in range(number):
        place = libc.memchr(place, ord("%"), end - place) + 1
        if place == 1:
            return
    argument, form = failure.message_a if number == 1 else failure.message_b, Ptr[U8](place)[0]
    if form == ord("d"):
        put_int(tc, tc.text, argument)
    elif form == ord("s"):
        put_text(tc.text, str(argument))
    else:
        put_simple(tc, tc.text, Value(argument))
