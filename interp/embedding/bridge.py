"""Calls between Python and the guest, in both directions, and the errors that cross with them."""

import ctypes
from collections.abc import Callable, MutableMapping, Sequence
from functools import cache, partial
from operator import attrgetter
from types import FrameType
from typing import TYPE_CHECKING, Any

from interp.bytecode.program import BUILTIN, MAX_ARGUMENTS
from interp.embedding.claims import ClaimLock
from interp.embedding.console import Console
from interp.embedding.conversion import OUT_OF_MEMORY, Cell, Converter, Handle, decode
from interp.embedding.customs import Customs
from interp.embedding.languages import Languages
from interp.embedding.native_stack import thread_stack
from interp.embedding.stopping import Timer, heed_signals
from interp.errors import (
    Deadlock,
    GuestError,
    GuestExit,
    Interrupted,
    LimitError,
    RunError,
    TracebackLine,
    UsageError,
)
from interp.lowering import Value, address
from interp.lowering.types import offset_of
from interp.machine.addresses import shortage
from interp.machine.machine import BOUNDARIES, Machine
from interp.machine.natives import address_of, natives, with_gil
from interp.machine.signals import is_from_signal
from interp.machine.subs import LoadedSub
from interp.native.errors import STACK_OVERFLOW
from interp.native.heap.objects import Builtin
from interp.native.heap.state import STACK_SLOTS
from interp.native.heap.values import FAIL, NIL, PAYLOAD
from interp.native.state.code import Step
from interp.native.state.crossing import BUSY
from interp.native.state.thread import NO_LIMIT, Halt, Request, Status, Thread
from runcores import Runcore

if TYPE_CHECKING:
    from interp.embedding.jobs import Job
    from interp.embedding.threads import Threads

HALTS = (LimitError, Interrupted, GuestExit, Deadlock)  # a guest's `try` can't catch these
DEADLOCK = "Deadlock: every thread is blocked."
HOST_FUNCTION_BYTES = 1024  # a guess at what one keeps alive
DEEPLY_NESTED = 4 * BOUNDARIES  # a row past this may be under many host functions
SPARE_FRAMES = 80  # of Python's, so that no callback meets its recursion limit


class HostFunction:
    def __init__(
        self, function: Callable[..., Any], copies: bool, flushes: bool, entry: Any = None
    ) -> None:
        self.function, self.name = function, ""
        self.copies = copies  # its arguments' lists and maps
        self.flushes = flushes  # the guest's output first, in case the function prints too
        self.entry = entry  # native code that calls it if need be, in place of `leave_guest`
        self.value = NIL  # its built-in


class Thrown:
    """What a host function last threw into the guest."""

    def __init__(
        self, value: Handle, cause: BaseException | None, frames: Sequence[TracebackLine]
    ) -> None:
        self.value, self.cause = value, cause
        self.frames = frames  # those that it had already left


class Bridge:
    """A call in either direction takes about as long as ten of Python's, so each one counts."""

    def __init__(
        self,
        machine: Machine,
        console: Console,
        runcore: Runcore,
        owner: Callable[[], Any],
        customs: Customs,
    ) -> None:
        self.machine, self.console, self.runcore = machine, console, runcore
        self.owner_lock = ClaimLock(machine.thread)
        self.lock: Any = self.owner_lock  # it becomes a Claim, once there are other threads
        self.closed = False
        self.refusal: Callable[[str], BaseException] = UsageError  # exit and forks change it
        self.first = self  # of the VM's threads, which has the limits
        self.threads: Threads | None = None  # in the first, once there is a use for it
        self.away: Callable[..., Any] | None = None  # calls a host function, parked meanwhile
        self.max_ops: int | None = None
        self.budget = 0  # of ops, for the call or the slice that is running
        self.timer: Timer | None = None
        self.job: Job | None = None  # that has begun, and isn't done
        self.is_interrupted = False  # and no call has ended for that yet
        self.signal = 0  # the one that is stopping the guest
        self.languages = Languages(owner)
        self.row = 0  # the number of the slot at which the next call's row may start
        self.functions: MutableMapping[int, HostFunction] = {}  # by their built-ins' numbers
        self.cells: dict[str, Cell] = {}  # of the globals that the host has asked for
        self.wrapped: dict[Any, Value] = {}
        self._thrown: Thrown | None = None
        tc = self._tc = machine.thread
        stack = (ctypes.c_char * (8 * STACK_SLOTS)).from_address(address(tc.stack.first_slot))
        self.words: Any = memoryview(stack).cast("B").cast("q")
        self._interrupt, self._ops, self._max_ops = (
            Cell.from_address(address(tc) + offset_of(Thread, field))
            for field in ("interrupt", "ops", "max_ops")
        )
        # Threads share host functions, and not runcores. One that doesn't flush is a built-in.
        self.watched = cache(
            lambda it: runcore.around_host(it.name, it.function) if it.flushes else it.function
        )
        self.converter = Converter(self, owner, customs)
        self._enter = runcore.around_guest(with_gil(natives.enter_guest, tc))
        self.call_quickly = with_gil(natives.call_quickly, tc)
        self._is_watched = any(
            getattr(getattr(runcore, name), "__func__", None) is not getattr(Runcore, name)
            for name in ("start", "stop", "around_host", "around_guest")
        )
        machine.guarded |= {Bridge.serve.__code__, Console.flush.__code__}
        console.check = self.check
        machine.requests[Request.SIGNALLED] = partial(heed_signals, tc)
        machine.requests[Request.FLUSH] = self._flush

    def __enter__(self) -> None:
        """Claim the VM for this thread."""
        try:
            is_claimed = self.lock.acquire()
        except BaseException:  # a signal's handler runs as that returns
            if self.lock is self.owner_lock and self.lock.is_owned():
                self.lock.release()
            raise
        if not is_claimed:
            raise self.refusal("the VM is in use on another thread")
        if self.closed:
            self.lock.release()
            raise self.refusal("the VM is closed")

    # No Python runs, so no signal's handler can raise before the claim is given up.
    __exit__: Any = property(attrgetter("lock.release"))

    def end_call(self) -> None:
        """Give up the claim. If the next call needs no `_start`, it may take the short way."""
        is_limited = self.timer or self.max_ops is not None or self.is_interrupted
        if is_limited or self._is_watched or self.threads or self.away or self.closed:
            self.lock.release()
        else:
            self.lock.release(thread_stack.floor)

    def check_idle(self) -> None:
        if self.row == BUSY:
            if self.job and self.job.is_paused:
                raise UsageError("a job is paused: run `vm.job` to its end, or cancel it")
            raise UsageError("while the guest runs, only a host function may call or change it")

    def aside(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run the host's own code, which may block, call the guest or even close the VM."""
        result = self.away(function, arguments) if self.away else function(*arguments)
        if self.closed:
            raise self.refusal("the VM is closed")
        return result

    # From Python to the guest

    def call(self, callee: Cell, arguments: tuple[Any, ...]) -> Any:
        """The caller has claimed the VM."""
        row, converter = self.row, self.converter
        if row == BUSY or len(arguments) > MAX_ARGUMENTS:
            self.check_idle()
            raise TypeError(f"a call takes at most {MAX_ARGUMENTS} arguments")
        if trouble := converter.put(arguments, row + 1):
            converter.put_again(trouble, arguments, row + 1, "arguments[{}]")
        if converter.released:
            converter.clear_released()
        if row > DEEPLY_NESTED and not _has_frames(SPARE_FRAMES):
            raise GuestError(STACK_OVERFLOW)
        return self.finish(row, callee, len(arguments) + 1)

    def finish(self, row: int = 0, callee: Cell | None = None, length: int = 0) -> Any:
        """With no callee, `call_quickly` has run the guest already."""
        words, converter = self.words, self.converter
        ending: type | None = None
        try:
            if callee is None:
                self.row = BUSY
            else:
                if row == 0:
                    self._start()
                self.row, words[row] = BUSY, callee.value
                self._enter(row, length, thread_stack.floor)
            word = words[row]
            if word != FAIL:
                result = converter.to_host(word)
                if row or not self.threads or not (failure := self.threads.end_call()):
                    return result
            else:
                failure = self.failure()
                if self.threads and not row:
                    self.threads.end_failed_call(failure[0])
            error, subs = failure
            del failure
            if self.machine.escaped is error:
                self.machine.escaped = None
            ending = type(error)
        except BaseException as raised:  # a signal's handler may raise anywhere
            ending = Interrupted if isinstance(raised, Interrupted) else None
            if self.threads and not row:
                self.threads.end_failed_call(Interrupted(""))
            raise
        finally:
            self.row, escaped, self.machine.escaped = row, self.machine.escaped, None
            try:
                if row == 0:
                    self.runcore.stop()
            finally:
                try:
                    if self.console.waiting.value or self.away or ending:
                        self._flush_at_end(row, escaped, ending)
                finally:
                    if row == 0:
                        self._thrown, self._interrupt.value = None, 0
                        if self.timer:
                            self.timer.stop()
            if escaped:
                raise escaped
        self.languages.word(error, subs)  # only now, as a language may call the guest for this
        try:
            raise error
        finally:
            del error  # or its Python traceback would keep it, and the VM, until a collection

    def _start(self) -> None:
        self._interrupt.value = 0
        if self.signal or self.is_interrupted:
            self.machine.interrupt()
        self.runcore.start()
        if self.timer or self.max_ops is not None:
            self.renew_limits()

    def renew_limits(self) -> None:
        """Each outermost call gets them afresh, and so does each slice of a job."""
        if self.max_ops is not None:
            self.budget = self.job.budget if self.job else self.max_ops
            self._max_ops.value = min(self._ops.value + self.budget, NO_LIMIT - 1)
            if self.threads:
                self._tc.group.spare_ops = 0
        if self.timer:
            self.timer.start()

    def interrupt(self) -> None:
        self.is_interrupted = True
        self.machine.interrupt()  # what this writes to outlives `close`

    def check(self) -> None:
        """Raise if the guest has been told to stop."""
        if self.timer and self.timer.has_expired:
            raise self.halt_error(Halt.TIMED_OUT)
        if self._interrupt.value or self.is_interrupted or self.signal:
            raise self.halt_error(self._interrupt.value)

    def _flush_at_end(self, row: int, escaped: BaseException | None, ending: type | None) -> None:
        """Only a time limit, an interrupt or a signal gives up on a slow reader."""
        is_outermost = self.first is self and not row
        if is_outermost:
            is_urgent = escaped and is_from_signal(escaped)
            self._interrupt.value = Halt.INTERRUPTED if is_urgent else Halt.NONE
        try:
            self.console.flush(ends_line=not row)
        except (LimitError, Interrupted) as error:
            if not (ending or escaped):
                ending = type(error)
                raise
        finally:
            if is_outermost and ending is Interrupted:
                self.is_interrupted = False

    def failure(self) -> tuple[RunError, list[LoadedSub]]:
        """With the subs that it came through, innermost first."""
        from interp.embedding.throws import LOST_ESCAPE, read_throw, steps_left

        tc = self._tc
        throw = read_throw(tc.failure, tc.result) if tc.failure.status == Status.THROWING else None
        frames, subs = self.traceback(throw.steps if throw else steps_left(tc.failure))
        error: RunError
        if throw:
            value, converter = throw.value, self.converter
            message = LOST_ESCAPE if throw.is_escape else decode(converter.text(value))
            error = GuestError(converter.to_host(value), message)
            error.original = Handle(converter, value)
            if self._thrown and self._thrown.value._cell.value == value and not throw.is_escape:
                error.__cause__, frames = self._thrown.cause, [*self._thrown.frames, *frames]
            if throw.evidence and subs and self.languages.explains(subs[0]):
                from interp.embedding.explanations import explain  # which is slow to import

                if note := explain(self.machine, subs[0], throw.evidence):
                    error.add_note(note)
        elif isinstance(self.machine.escaped, RunError):
            error, frames = self.machine.escaped, [*self.machine.escaped.traceback, *frames]
        else:
            error = self.halt_error(tc.failure.halt)
        error.traceback = frames
        return error, subs

    def halt_error(self, reason: int) -> RunError:
        if reason == Halt.EXITED:
            return GuestExit(
                f"Exited with code {self._tc.failure.exit_code}.", self._tc.failure.exit_code
            )
        if reason == Halt.OUT_OF_OPS:
            return LimitError(f"Op limit of {self.first.budget} reached.", "max_ops")
        if reason == Halt.TIMED_OUT and self.timer:
            return LimitError(f"Time limit of {self.timer.seconds:g} s reached.", "timeout")
        if reason == Halt.OUT_OF_MEMORY:
            cause = f": {shortage()}." if self._tc.heap.is_refused else "."
            return LimitError(OUT_OF_MEMORY[:-1] + cause, "max_heap")
        if reason == Halt.DEADLOCKED:
            return Deadlock(DEADLOCK)
        return Interrupted("Interrupted.")

    def traceback(self, steps: list[int]) -> tuple[list[TracebackLine], list[LoadedSub]]:
        frames, subs = {}, {}
        for step in set(steps):  # a deep stack has few different ones
            each, index = self.machine.locate(Step(step))
            (file, line), sub, program = each.position(index), each.sub, each.program
            frame = TracebackLine(
                *(sub.name, file, line),
                is_main=sub is program.subs[0],
                is_imported=file != program.file,
                column=each.column(index),
                qualified_name=sub.qualified_name,
            )
            frames[step], subs[step] = self.languages.word_frame(frame, each), each
        shown = [step for step in steps if subs[step].sub.namespace != BUILTIN]  # as if native
        return [frames[step] for step in shown], [subs[step] for step in shown]

    # From the guest to Python

    def new_function(self, name: str, host: HostFunction, arity: int | None) -> Value:
        fewest, most = (0, MAX_ARGUMENTS) if arity is None else (arity, arity)
        entry = address_of(host.entry or natives.leave_guest)
        host.name = name
        if host.flushes:
            host.function = self.adapt(host.function)
        builtin = self.machine.new_builtin(name, entry, fewest, most, True)
        self.first.functions[Builtin(builtin & PAYLOAD).extent], host.value = host, builtin
        self.machine.count_code(HOST_FUNCTION_BYTES)
        return builtin

    def adapt(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not self.converter.customs.annotations:
            return function
        from interp.embedding.parameters import with_ints

        return with_ints(function)

    def wrap(self, function: Callable[..., Any]) -> Value:
        key = function if type(function).__hash__ is not None else id(function)
        if key not in self.wrapped:
            name = getattr(function, "__name__", "function")
            self.wrapped[key] = self.new_function(name, HostFunction(function, True, True), None)
        return self.wrapped[key]

    def serve(self, number: int, first: int, end: int) -> None:
        """Run a host function on a row of slots, and leave its result in the next."""
        try:
            try:
                self.row = first + BOUNDARIES
                host, converter = self.functions[number], self.converter
                function = self.watched(host) if self._is_watched else host.function
                arguments = converter.take_row(first, end, host.copies)
                if self.console.waiting.value and host.flushes:
                    self.console.flush(ends_line=False)
                result = self.away(function, arguments) if self.away else function(*arguments)
                if trouble := converter.put((result,), end):
                    self._put_result(trouble, result, end)
            except Exception as error:
                if (
                    isinstance(error, HALTS)
                    or error is self.console.failure
                    or is_from_signal(error)
                ):
                    raise
                self.words[end] = self._throw(error)
        except BaseException as error:
            self.words[end] = self._halt(error)
        finally:
            self.row = BUSY

    def _put_result(self, trouble: int, result: Any, at: int) -> None:
        if hasattr(type(result), "__await__"):
            from interp.embedding.awaiting import wait_for

            result = self.aside(wait_for, self, result)
            trouble = self.converter.put((result,), at)
        self.converter.put_again(trouble, (result,), at, "result")

    def _throw(self, error: Exception) -> Value:
        cause: BaseException | None = error
        frames: Sequence[TracebackLine] = ()
        thing: Any = f"{type(error).__name__}: {error}"
        if isinstance(error, GuestError):
            cause, frames, thing = error.__cause__, error.traceback, error.value
            if error.original:
                ours = error.original._converter is self.converter
                thing = error.original if ours else error.message
        tc, value = self._tc, self.converter.to_guest([thing])[0]
        self._thrown = Thrown(Handle(self.converter, value), cause, frames)
        tc.failure.status, tc.result, tc.failure.trace_length = Status.THROWING, value, 0
        tc.failure.message = None  # type: ignore[assignment]
        return FAIL

    def _halt(self, error: BaseException) -> Value:
        """Stop the guest, past all its `try`s, and raise the error where Python called it."""
        tc, self.machine.escaped = self._tc, self.machine.escaped or error
        tc.failure.status, tc.failure.halt = Status.HALTED, Halt.HOST_FAILED
        tc.failure.trace_length = 0
        if is_from_signal(error):  # so that no host function further out can swallow it
            self.machine.interrupt(Halt.HOST_FAILED)
        return FAIL

    def _flush(self, a: int, b: int) -> int:
        self.console.flush(ends_line=False)
        return NIL

    def is_guarded(self, frame: FrameType | None) -> bool:
        """Whether an exception raised in this frame would be caught before it left a callback."""
        while frame and frame.f_code is not Bridge.finish.__code__:
            if frame.f_code in self.machine.guarded:
                return True
            frame = frame.f_back
        return False


def _has_frames(count: int) -> bool:
    try:
        return count == 0 or _has_frames(count - 1)
    except RecursionError:
        return False
