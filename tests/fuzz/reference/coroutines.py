"""Coroutines. One runs on top of its resumer's frames, and a yield takes its own off again."""

from tests.fuzz.reference.values import Bound, Builtin, Closure, Coroutine, a_list, fail, need

NOT_A_COROUTINE = "Operand must be a coroutine."


class Yield(Exception):
    """No `try` sees it."""


def coroutine(function):
    if type(function) not in (Closure, Bound, Builtin):
        fail("A coroutine needs a function.")
    return Coroutine(function)


def status(value):
    return need(Coroutine, value, NOT_A_COROUTINE).status


def has_parameter(function):
    if type(function) is Builtin:
        return bool(function.tests)
    return function.method.sub.arity > 1 if type(function) is Bound else function.sub.arity > 0


def resume(run, resumed, value=None):
    if status(resumed) not in (b"new", b"suspended"):
        fail("Can't resume a coroutine that is %1.", resumed.status)
    is_new, floor, ending = resumed.status == b"new", len(run.frames), b"done"
    resumed.status = b"running"
    run.resumes.append(run.nesting)
    try:
        if is_new:
            return run.call(resumed.function, *[value] * has_parameter(resumed.function))
        run.frames += resumed.frames
        if resumed.frames and run.frames[-1].op_name == "tail_call":  # to the built-in `yield`
            run.frames.pop()
        if len(run.frames) == floor:
            return value
        run.give_back(value)
        return run.finish(floor)
    except Yield as yielded:
        resumed.frames, run.frames[floor:], ending = run.frames[floor:], [], b"suspended"
        return yielded.args[0]
    finally:
        resumed.status = ending
        run.resumes.pop()


def suspend(run, value=None):
    if not run.resumes:
        fail("Can only yield inside a coroutine.")
    if run.resumes[-1] != run.nesting:
        fail("Can't yield across a call from a built-in or from the host.")
    raise Yield(value)


def refill(run, items, source):
    """For a loop that has used up its items."""
    if not a_list(items) or type(source) is not Coroutine or source.status == b"done":
        return False
    value = resume(run, source)
    if source.status != b"done":
        items[:] = [value]
    return source.status != b"done"
